/* From merged settings to the matchers and values that decisions use. */
#pragma once

#include "policy/settings.h"

/* Checks that every pattern of one file compiles, even those that a later file will replace. */
ASB_MUST_CHECK int asb_compile_check(const struct asb_settings *layer,
                                     const struct asb_policy_request *request,
                                     struct asb_error *error);

/* Fills `policy` from its settings. It reads the links that host patterns pass through. */
ASB_MUST_CHECK int asb_compile(struct asb_policy *policy, const struct asb_policy_request *request,
                               struct asb_error *error);
