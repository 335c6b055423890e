/* The closing lines of a run. */
#pragma once

#include "ledger/facts.h"
#include "report/digest.h"

struct asb_summary {
    const struct asb_run_facts *run; /* as sealed */
    const struct asb_changes *changes;
    const struct asb_digest *digest;
    const char *receipt; /* the path to mention, or NULL */
    const char *prefix;  /* starts each line, such as "agent-sandbox: "; may be NULL */
    bool unfolded;       /* list every finding, not just the gravest few */
};

/* Appends whole lines that are safe on a terminal, or nothing if there is nothing to say. */
void asb_summary_render(const struct asb_summary *summary, struct asb_buffer *out);
