/* The policy of a sub-agent: its parent's, narrowed by what the sandbox has sent. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"

/* None of it is trusted, and any member may be NULL. */
struct asb_policy_wish {
    const struct asb_buffer *bytes;
    const char *name; /* of their file, for messages */
    const char *mode;
    const char *fail_on;
};

/*
 * It reads no file, and `parent` must outlast the result. Allow lists may come out wider than the
 * parent's, so the parent must still have its say on each action.
 */
ASB_MUST_CHECK int asb_policy_derive(const struct asb_policy *parent,
                                     const struct asb_policy_wish *wish, struct asb_policy **policy,
                                     struct asb_error *error);
