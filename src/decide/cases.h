#pragma once

#include "decide/decide.h"

/*
 * Decides each of the policy's `tests`, as in enforce mode and with a history of its own. Adds a
 * "FILE:LINE: ..." line to `failures` for each that gets another answer, and returns how many ran.
 * It fails with -EINVAL if a test does not describe an action.
 */
ASB_MUST_CHECK int asb_cases_run(const struct asb_policy *policy, struct asb_list *failures,
                                 struct asb_error *error);
