/*
 * The error convention: a function that can fail returns a negative errno. If a person may need to
 * read why, it also fills a struct asb_error. Only the command line prints one.
 */
#pragma once

#include "base/attributes.h"

struct asb_error {
    /* May quote hostile bytes: print it through asb_text_printable(). */
    char message[1024];
};

/* Sets the message and returns -code. */
ASB_PRINTF(3, 4) int asb_fail(struct asb_error *error, int code, const char *format, ...);

/* As asb_fail(), with ": " and the system's words for `code` (of either sign) appended. */
ASB_PRINTF(3, 4) int asb_fail_system(struct asb_error *error, int code, const char *format, ...);

/* Puts context and ": " before the message, and returns `result`. */
ASB_PRINTF(3, 4) int asb_fail_within(struct asb_error *error, int result, const char *format, ...);
