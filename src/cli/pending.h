#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "base/state.h"

#include <jansson.h>

/*
 * Appends to `held` an object for each action that waits in a live run; only for the request
 * `wanted`, unless that is NULL. A run that does not answer is named on stderr and passed over.
 */
ASB_MUST_CHECK int asb_pending_gather(const struct asb_state *state, const char *wanted,
                                      json_t *held, struct asb_error *error);

/* The action's target and then its particulars, as the very bytes that the keeper holds. */
ASB_MUST_CHECK int asb_pending_words(const json_t *action, struct asb_list *words);

/* Appends lines that describe one, harmless to a terminal. */
void asb_pending_describe(struct asb_buffer *out, const json_t *action);

/* A string member, or NULL. */
static inline const char *asb_pending_text(const json_t *action, const char *name)
{
    return json_string_value(json_object_get(action, name));
}
