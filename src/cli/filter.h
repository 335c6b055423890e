/* What the verbs that only filter text share. */
#pragma once

#include "cli/policy_context.h"
#include "scan/scrub.h"

/*
 * Loads the policy `file`, or the workspace's, into a zeroed context, and makes its scrubber. The
 * current folder need not be one where a command may run.
 */
ASB_MUST_CHECK int asb_filter_open(struct asb_policy_context *context, const char *file,
                                   struct asb_scrubber **scrubber, struct asb_error *error);
