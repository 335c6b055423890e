/* What the verbs that load a policy, and run nothing, share. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"
#include "run/survey.h"

/* `request` points into the other members, so it must stay where it is. */
struct asb_policy_context {
    struct asb_place place;
    struct asb_state state;
    struct asb_policy_request request;
    struct asb_policy *policy;
};

/* Prepares a zeroed context's request for `file`, which may be NULL as `root` may. */
ASB_MUST_CHECK int asb_policy_context_open(struct asb_policy_context *context, const char *root,
                                           const char *file, struct asb_error *error);

/* Adds the state folder, which holds the pins, to the request. */
ASB_MUST_CHECK int asb_policy_context_use_state(struct asb_policy_context *context,
                                                struct asb_error *error);

/* Loads the policy that the request names, and prints its notices. */
ASB_MUST_CHECK int asb_policy_context_load(struct asb_policy_context *context,
                                           struct asb_error *error);

/* Does the last two, and surveys the host as a run would. */
ASB_MUST_CHECK int asb_policy_context_survey(struct asb_policy_context *context,
                                             struct asb_survey *survey, struct asb_error *error);

void asb_policy_context_release(struct asb_policy_context *context);

/* The exit code for a result of asb_policy_load(). */
int asb_policy_exit_code(int result);

/* Appends `,"key":` and a JSON string, or an array of them. */
void asb_policy_json_text(struct asb_buffer *out, const char *key, const char *text);
void asb_policy_json_list(struct asb_buffer *out, const char *key, const struct asb_list *list);
