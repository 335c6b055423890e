/* Which of a policy's grants some runs would have used, had they run under it. */
#pragma once

#include "ledger/record.h"
#include "policy/policy.h"

enum asb_grant_use {
    ASB_GRANT_UNUSED,
    ASB_GRANT_USED,
    ASB_GRANT_UNKNOWN, /* runs leave no record of it */
};

/* An entry of an allow list, or an exception in a deny list. Strings last as long as the policy. */
struct asb_policy_grant {
    const char *key;
    const char *text;
    struct asb_origin origin;
    enum asb_grant_use use;
};

/* A zeroed one is ready. */
struct asb_policy_grants {
    struct asb_policy_grant *items;
    size_t count;
};

/*
 * Lists the grants of `policy`, which `request` loaded, leaving out those of the default policy. It
 * replays the runs in constant memory, and fails with -EBADMSG if one was altered.
 */
ASB_MUST_CHECK int asb_policy_grants_survey(const struct asb_policy *policy,
                                            const struct asb_policy_request *request,
                                            struct asb_record *runs, size_t run_count,
                                            struct asb_policy_grants *grants,
                                            struct asb_error *error);

void asb_policy_grants_release(struct asb_policy_grants *grants);
