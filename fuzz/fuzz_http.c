/* A libFuzzer target for HTTP messages: how they are split, or writing them again, changes nothing.
 */
#include "wire/body.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes the head again, then the content. Returns the bytes taken, or -1 if they were refused. */
static ssize_t pass_on(struct asb_buffer *out, const char *answered, const char *bytes,
                       size_t length, size_t most)
{
    ASB_AUTO(asb_http_release) struct asb_http_head head = {0};
    struct asb_body body;
    struct asb_body_piece piece;
    struct asb_error error;
    size_t at = 0;

    for (ssize_t taken; !head.complete; at += (size_t)taken) {
        size_t size = length - at < most ? length - at : most;

        taken = answered ? asb_http_read_response(&head, answered, bytes + at, size, &error)
                         : asb_http_read_request(&head, bytes + at, size, &error);
        if (taken <= 0)
            return -1;
    }
    if (answered)
        asb_http_write_response(out, &head);
    else
        asb_http_write_request(out, &head, head.target, "a");
    asb_http_write_end(out, &head, head.framing);
    asb_body_start(&body, &head);
    for (ssize_t taken; at < length && !body.complete; at += (size_t)taken) {
        taken = asb_body_read(&body, bytes + at, length - at < most ? length - at : most, &piece,
                              &error);
        if (taken < 0)
            return -1;
        asb_buffer_add(out, piece.data, piece.length);
    }
    return (ssize_t)at;
}

static void check(const char *answered, const char *bytes, size_t length)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer whole = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer other = {0};
    ssize_t taken = pass_on(&whole, answered, bytes, length, SIZE_MAX);

    if (taken != pass_on(&other, answered, bytes, length, 1 + length % 5) ||
        asb_buffer_status(&whole) < 0 || whole.length != other.length)
        abort();
    if (whole.length == 0)
        return;
    if (memcmp(whole.data, other.data, whole.length) != 0)
        abort();

    /* Status 101 needs fields that are the caller's to write, and a long head may pass a limit. */
    size_t head_length = (size_t)(strstr(whole.data, "\r\n\r\n") + 4 - whole.data);
    if (strncmp(whole.data, "HTTP/1.1 101", 12) == 0 || head_length > 4 * ASB_HTTP_FIELDS_MAX)
        return;
    asb_buffer_truncate(&other, 0);
    if (pass_on(&other, answered, whole.data, head_length, SIZE_MAX) != (ssize_t)head_length ||
        other.length != head_length || memcmp(whole.data, other.data, head_length) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const answered[] = {NULL, "GET", "HEAD", "CONNECT"};

    for (size_t i = 0; i < ASB_COUNT(answered); i++)
        check(answered[i], (const char *)data, size);
    return 0;
}
