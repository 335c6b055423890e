#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Not realloc(), which would leave an unwiped copy behind. */
static int grow(struct asb_buffer *buffer, size_t needed)
{
    size_t capacity = buffer->capacity ? buffer->capacity * 2 : 256;

    if (capacity < needed)
        capacity = needed;
    char *data = malloc(capacity);
    if (!data)
        return -ENOMEM;
    if (buffer->data) {
        memcpy(data, buffer->data, buffer->length);
        explicit_bzero(buffer->data, buffer->length);
        free(buffer->data);
    }
    data[buffer->length] = '\0';
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

char *asb_buffer_reserve(struct asb_buffer *buffer, size_t length)
{
    size_t limit = buffer->limit ? buffer->limit : ASB_BUFFER_DEFAULT_LIMIT;

    if (buffer->status == 0 && length > limit - buffer->length)
        buffer->status = -EFBIG;
    if (buffer->status == 0 && buffer->length + length >= buffer->capacity)
        buffer->status = grow(buffer, buffer->length + length + 1);
    return buffer->status == 0 ? buffer->data + buffer->length : NULL;
}

void asb_buffer_commit(struct asb_buffer *buffer, size_t length)
{
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void asb_buffer_add(struct asb_buffer *buffer, const void *bytes, size_t length)
{
    char *room = asb_buffer_reserve(buffer, length);

    if (!room || length == 0)
        return;
    memcpy(room, bytes, length);
    asb_buffer_commit(buffer, length);
}

void asb_buffer_add_byte(struct asb_buffer *buffer, char byte)
{
    asb_buffer_add(buffer, &byte, 1);
}

void asb_buffer_add_text(struct asb_buffer *buffer, const char *text)
{
    asb_buffer_add(buffer, text, strlen(text));
}

void asb_buffer_format(struct asb_buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    /* A negative length becomes a size past every limit. */
    char *room = asb_buffer_reserve(buffer, (size_t)length);
    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)length + 1, format, arguments);
    va_end(arguments);
    asb_buffer_commit(buffer, (size_t)length);
}

void asb_buffer_truncate(struct asb_buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        explicit_bzero(buffer->data + length, buffer->length - length);
        buffer->length = length;
    }
    if (length == 0)
        buffer->status = 0;
}

const char *asb_buffer_text(const struct asb_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

int asb_buffer_status(const struct asb_buffer *buffer)
{
    return buffer->status;
}

void asb_buffer_release(struct asb_buffer *buffer)
{
    asb_buffer_truncate(buffer, 0);
    free(buffer->data);
    *buffer = (struct asb_buffer){.limit = buffer->limit};
}
