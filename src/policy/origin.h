#pragma once

#include "base/error.h"

/* Where a value was written. `file` is a path, a built-in profile's name, or "--flag". */
struct asb_origin {
    const char *file;
    unsigned line; /* from 1; 0 for a flag */
};

/* Sets the message to "FILE:LINE: " and the cause, and returns -EINVAL. */
ASB_PRINTF(3, 4)
int asb_fail_at(struct asb_error *error, struct asb_origin origin, const char *format, ...);

/* Puts "FILE:LINE: " and the entry `text` before the message, and returns `result`. */
int asb_fail_in_entry(struct asb_error *error, int result, struct asb_origin origin,
                      const char *text);

/* Puts "FILE:LINE: " before the message, and returns `result`. */
int asb_fail_from(struct asb_error *error, int result, struct asb_origin origin);
