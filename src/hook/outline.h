/*
 * Where the values of a JSON text lie, so that one can be taken out or put in and every other byte
 * kept. A library would round numbers and drop comments. The text must have been checked.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

/* Bytes [start, end) of the text. A zeroed one stands for a value that is not there. */
struct asb_piece {
    const char *start;
    const char *end;
    const char *name; /* a member's, from its opening quote; else NULL */
};

/*
 * Fails unless the text is one JSON object in which no name is repeated. `plain` gets a copy of the
 * same length for the functions below, with spaces for a BOM and for any comments, if those are
 * allowed. Half of a surrogate pair, as JavaScript leaves when it cuts text short, becomes U+FFFD.
 */
ASB_MUST_CHECK int asb_outline_check(const struct asb_buffer *text, bool comments,
                                     struct asb_buffer *plain, struct asb_piece *root,
                                     struct asb_error *error);

/* Moves a zeroed *item to the first value in an object or array, and then on. False at the end. */
bool asb_outline_next(struct asb_piece container, struct asb_piece *item);

struct asb_piece asb_outline_member(struct asb_piece object, const char *name);

/* Whether the value starts with this byte, such as '{'. */
bool asb_outline_is(struct asb_piece value, char first);

/* A string's text, for the caller to free. NULL for another value, or if it holds a NUL. */
ASB_MUST_CHECK char *asb_outline_text(struct asb_piece value);
