/* What `policy learn` and `policy unused` share: the runs that they are given. */
#pragma once

#include "ledger/record.h"
#include "policy/policy.h"

#define ASB_POLICY_RUNS_MAX 256

/* `request` points into the other members, so it must stay where it is. Start with a zeroed one. */
struct asb_policy_runs {
    struct asb_record *records;
    size_t count;
    struct asb_policy_request request; /* for the first run's workspace */
    struct asb_policy *policy;
    struct asb_list doubts; /* completed by asb_policy_runs_conclude() */

    bool *trusted;
    char home[PATH_MAX];
};

/*
 * Opens the runs that `names` mean, which end with NULL, and their sub-agents', and then loads
 * `file`, or the default policy if that is NULL. `key` names the one public key to trust, or is
 * NULL for the user's own.
 */
ASB_MUST_CHECK int asb_policy_runs_open(struct asb_policy_runs *runs, char *const *names,
                                        const char *key, const char *file, struct asb_error *error);

/* Once they were read, says which are incomplete or by an unknown signer. Returns the exit code. */
int asb_policy_runs_conclude(struct asb_policy_runs *runs);

/* Adds the member "runs" to an open JSON object. */
void asb_policy_runs_json(struct asb_buffer *out, const struct asb_policy_runs *runs);

/* Says the error's message, and returns the exit code for `result`. */
int asb_policy_runs_fail(const struct asb_error *error, int result);

void asb_policy_runs_release(struct asb_policy_runs *runs);
