/*
 * What a tool returned, on its way to the model: one JSON value, of which only the strings are ever
 * changed, so that it keeps the shape that its agent expects.
 */
#pragma once

#include "screen/screen.h"

/* Set the first three members of a zeroed one, and fill `json`. */
struct asb_tool_result {
    struct asb_screen *screen;
    const struct asb_scrubber *scrubber; /* NULL to leave secrets in */
    const struct asb_enforcer *enforcer;
    struct asb_buffer json;

    bool changed;
    struct asb_delivery delivery; /* without its text, which is in `json` */
};

/*
 * Scrubs it, rates it, records any signal and applies the policy's response. It blocks as
 * asb_screen_finish() does. `source` names the tool. On failure nothing of it may be handed on.
 */
ASB_MUST_CHECK int asb_tool_result_screen(struct asb_tool_result *result, const char *source,
                                          struct asb_error *error);

/* Appends `json` with its longest string replaced by `notice`, and the others emptied. */
void asb_tool_result_withhold(const char *json, size_t length, const char *notice,
                              struct asb_buffer *out);
