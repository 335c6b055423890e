/* Turns a file as editors save it into the UTF-8 YAML that libyaml reads. Lines keep their numbers.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Appends `bytes` as UTF-8 with no byte order mark and with LF line ends. It takes UTF-8, UTF-16
 * and UTF-32, and respells the little of JSON that libyaml refuses. `name` is for messages.
 */
ASB_MUST_CHECK int asb_encoding_normalise(const struct asb_buffer *bytes, const char *name,
                                          struct asb_buffer *out, struct asb_error *error);
