/* The JSON Canonicalization Scheme, RFC 8785. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Every JSON reader holds integers up to this one exactly. */
#define ASB_JSON_MAX_INTEGER ((INT64_C(1) << 53) - 1)

enum asb_json_numbers {
    ASB_JSON_ANY_NUMBER,
    ASB_JSON_INTEGERS_ONLY, /* -EDOM for a fraction, an exponent or an integer past the maximum */
};

/* Appends the canonical form. It recurses, so bound the depth of what is parsed. */
ASB_MUST_CHECK int asb_canonical_json(struct asb_buffer *out, json_t *value,
                                      enum asb_json_numbers numbers);
