/* Entries that are valid, but probably do not do what their author meant. */
#pragma once

#include "policy/policy.h"

/* Adds a "FILE:LINE: ..." line for each. `request` is the one that `policy` was loaded with. */
ASB_MUST_CHECK int asb_policy_advise(const struct asb_policy *policy,
                                     const struct asb_policy_request *request,
                                     struct asb_list *warnings);
