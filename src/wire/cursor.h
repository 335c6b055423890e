/* Reading binary formats within bounds. Failure is sticky: read freely, then look at `failed`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct asb_cursor {
    const uint8_t *at;
    size_t left;
    bool failed; /* and then nothing is left */
};

/* Splits off the next `length` bytes. */
static inline struct asb_cursor asb_cursor_take(struct asb_cursor *cursor, size_t length)
{
    if (cursor->failed || length > cursor->left) {
        *cursor = (struct asb_cursor){.at = cursor->at, .failed = true};
        return *cursor;
    }
    cursor->at += length;
    cursor->left -= length;
    return (struct asb_cursor){.at = cursor->at - length, .left = length};
}

/* A number of `size` bytes, the highest first; 0 after a failure. */
static inline uint32_t asb_cursor_number(struct asb_cursor *cursor, size_t size)
{
    struct asb_cursor bytes = asb_cursor_take(cursor, size);
    uint32_t number = 0;

    for (size_t i = 0; i < bytes.left; i++)
        number = number << 8 | bytes.at[i];
    return number;
}

/* Splits off bytes that follow their own length, itself of `size` bytes. */
static inline struct asb_cursor asb_cursor_vector(struct asb_cursor *cursor, size_t size)
{
    return asb_cursor_take(cursor, asb_cursor_number(cursor, size));
}

/* Whether all was read, and no more. */
static inline bool asb_cursor_spent(const struct asb_cursor *cursor)
{
    return !cursor->failed && cursor->left == 0;
}
