/* Which rule refused an action, and how to allow it. All that is appended is safe on a terminal. */
#pragma once

#include "ledger/facts.h"
#include "report/digest.h"

/*
 * How to allow a target of the group, or why one cannot. With no target it is about the first, or
 * about several where one remedy covers them. Appends nothing for an unknown rule.
 */
void asb_advice_add(struct asb_buffer *out, const struct asb_refusals *group,
                    const struct asb_refused_target *target, const struct asb_run_facts *run);

/* Such as: denied_paths "*.pem" (policy.yaml:7); and then the advice. */
void asb_advice_add_with_rule(struct asb_buffer *out, const struct asb_refusals *group,
                              const struct asb_refused_target *target,
                              const struct asb_run_facts *run);
