/* A running sandbox's policy, with the network rules that its files now hold. */
#pragma once

#include "policy/policy.h"

/*
 * Loads `request` again, and gives a new policy: `running` with the fresh `allow_network`,
 * `network` and `packages`. `running` must outlast it. Its notices name the changes that only a new
 * run can take up. If the hashes are equal, nothing changed. It fails as asb_policy_load() does,
 * and with -ESTALE if a trusted workspace file has changed and was not trusted again; with
 * -EPERM if it now extends a file that `running` did not.
 */
ASB_MUST_CHECK int asb_policy_reload(const struct asb_policy *running,
                                     const struct asb_policy_request *request,
                                     struct asb_policy **policy, struct asb_error *error);
