/*
 * A growing, bounded byte string, wiped on release. Failure is sticky: append freely, then ask
 * asb_buffer_status() once. A zeroed buffer is empty and ready.
 */
#pragma once

#include "base/attributes.h"

#include <stddef.h>

#define ASB_BUFFER_DEFAULT_LIMIT ((size_t)256 << 20)

struct asb_buffer {
    char *data; /* NUL-terminated once anything was added */
    size_t length;
    size_t capacity;
    size_t limit; /* 0 means ASB_BUFFER_DEFAULT_LIMIT */
    int status;   /* 0, -ENOMEM, or -EFBIG past the limit */
};

void asb_buffer_add(struct asb_buffer *buffer, const void *bytes, size_t length);
void asb_buffer_add_byte(struct asb_buffer *buffer, char byte);
void asb_buffer_add_text(struct asb_buffer *buffer, const char *text);
ASB_PRINTF(2, 3) void asb_buffer_format(struct asb_buffer *buffer, const char *format, ...);

/* Returns room for `length` more bytes, or NULL. Follow with asb_buffer_commit(). */
ASB_MUST_CHECK char *asb_buffer_reserve(struct asb_buffer *buffer, size_t length);
void asb_buffer_commit(struct asb_buffer *buffer, size_t length);

/* Cuts the contents to `length`. Cutting to 0 also forgets a failure. */
void asb_buffer_truncate(struct asb_buffer *buffer, size_t length);

/* The contents as a C string; never NULL. */
const char *asb_buffer_text(const struct asb_buffer *buffer);

ASB_MUST_CHECK int asb_buffer_status(const struct asb_buffer *buffer);
void asb_buffer_release(struct asb_buffer *buffer);
