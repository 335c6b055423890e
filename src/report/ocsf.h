/* Shared by the two halves of the OCSF export: what every event has, and what each class adds. */
#pragma once

#include "base/output.h"
#include "ledger/event.h"
#include "ledger/facts.h"

#define ASB_OCSF_PRODUCT "{\"name\":\"agent-sandbox\",\"version\":\"" ASB_VERSION "\"}"

struct asb_ocsf {
    const struct asb_run_facts *run;
    struct asb_output output;
    struct asb_buffer scratch;
};

/* Appends the members that name the event's class and activity, and those of that class. */
void asb_ocsf_add_class(struct asb_ocsf *exporter, const struct asb_event *event);

/* Appends a member that names the run's event number `index`. */
void asb_ocsf_add_uid(struct asb_ocsf *exporter, const char *name, uint64_t index);

/* Leaves the object open. */
void asb_ocsf_open_process(struct asb_ocsf *exporter, const char *name, int32_t jail, int32_t pid);
