/*
 * The top of a JSON object of any size, as it streams by. Every member is kept, but a value that is
 * an object, a list or a long string becomes "". What those hold need not be valid.
 */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* A zeroed one is ready. Release its text. */
struct asb_skim {
    struct asb_buffer text;
    size_t depth;
    size_t opening; /* of the string that is being kept: the length of `text` with its quote */
    bool quoted;
    bool escaped;
    bool dropped; /* that string was too long */
};

void asb_skim_add(struct asb_skim *skim, const char *bytes, size_t length);
