/* The arguments of a call to a tool or an app. */
#pragma once

#include "base/error.h"

#include <stddef.h>

#define ASB_ARGS_BYTES_MAX ((size_t)64 << 10)

struct asb_args {
    struct json_t *value;
    char sha256[65]; /* hex, of the RFC 8785 form */
};

/*
 * Takes one JSON object. -EINVAL for what two readers could take differently: a repeated name (in
 * any case), a NUL, or a number that a double does not hold.
 */
ASB_MUST_CHECK int asb_args_parse(struct asb_args *args, const char *text, size_t length,
                                  struct asb_error *error);

void asb_args_release(struct asb_args *args);
