/* Watching a run's actions for anomalies. docs/rules.md says what each kind counts. */
#pragma once

#include "decide/history.h"
#include "policy/anomalies.h"

/* What one action adds to each kind of anomaly. */
struct asb_signs {
    unsigned kinds;   /* a bit for each that counts it, unusual paths aside */
    unsigned oddness; /* of its path, from 0 to 100 */
    bool repeats;     /* it counts each time, and not once for its target */
    uint64_t tag;     /* of the target; never 0 */
};

struct asb_signs asb_signs_of(const struct asb_context *context, const struct asb_action *action,
                              const struct asb_decision *decision);

/* Counts the action in the context's history. If that raises the anomaly, it fills `alert`. */
bool asb_anomaly_note(const struct asb_context *context, enum asb_anomaly_kind kind,
                      const struct asb_signs *signs, int64_t time, struct asb_alert *alert);
