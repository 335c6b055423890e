/* The `anomalies` key. docs/rules.md says what each kind counts. */
#pragma once

#include "policy/actions.h"
#include "policy/settings.h"

enum asb_anomaly_kind {
    ASB_ANOMALY_RAPID_FILES,
    ASB_ANOMALY_UNUSUAL_PATHS,
    ASB_ANOMALY_NETWORK_BURST,
    ASB_ANOMALY_PRIVILEGE,
    ASB_ANOMALY_COUNT,
};

struct asb_anomaly {
    const char *key;    /* such as "anomalies.network_burst" */
    uint64_t threshold; /* 0 if it is off */
    uint64_t seconds;
    unsigned sensitivity; /* of unusual paths, from 0 to 100 */
    enum asb_response respond;
    struct asb_origin origin;
};

/* Fills in every kind: as `setting` says, or else by default. */
ASB_MUST_CHECK int asb_anomalies_read(const struct asb_setting *setting,
                                      struct asb_anomaly anomalies[ASB_ANOMALY_COUNT],
                                      struct asb_error *error);

/* For the table of keys. */
int asb_anomaly_check(const struct asb_entry *entry, struct asb_error *error);
bool asb_anomaly_widens(const struct asb_settings *merged, const struct asb_entry *entry);
