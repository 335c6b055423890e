/* How to allow what the network's rules, a grant, a plan or a person refused. */
#pragma once

#include "report/digest.h"

/*
 * Appends advice for `count` targets of the group, as far as one piece of advice can cover more
 * than the first; or nothing, if there is none for the group's rule.
 */
void asb_remedies_add(struct asb_buffer *out, const struct asb_refusals *group,
                      const struct asb_refused_target *targets, size_t count);
