/* One call of a hook: from the agent's event, by way of a keeper, to the answer. */
#pragma once

#include "hook/conversation.h"

#define ASB_HOOK_INPUT_MAX (4 * ASB_TOOL_REQUEST_BYTES_MAX)

struct asb_hook {
    const struct asb_agent *agent;
    struct asb_conversation conversation; /* with its request, options and idle time set */
    bool inside;                          /* a sandbox, whose own keeper is to be asked */
    int64_t deadline;                     /* on CLOCK_MONOTONIC */
    int64_t wait_ms;                      /* for a person's approval */
};

/*
 * Appends what to print. On failure there is nothing to print, and the agent must be told to block
 * in the way that they all know.
 */
ASB_MUST_CHECK int asb_hook_answer(struct asb_hook *hook, const struct asb_buffer *input,
                                   struct asb_buffer *out, struct asb_error *error);

/*
 * For an event that `error` kept from being answered, of which `input` need hold only the skim. If
 * it has a tool's result, this appends what withholds that, and returns true.
 */
bool asb_hook_withhold(const struct asb_agent *agent, const struct asb_buffer *input,
                       const struct asb_error *error, struct asb_buffer *out);
