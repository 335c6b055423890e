#include "wire/hello.h"

#include "wire/cursor.h"

#include <errno.h>
#include <string.h>

enum {
    RECORD_HEADER = 5,
    RECORD_MAX = 1 << 14,
    RECORD_HANDSHAKE = 22,
    MESSAGE_HEADER = 4,
    MESSAGE_CLIENT_HELLO = 1,
    RANDOM_SIZE = 32,
    SESSION_MAX = 32,
    EXTENSIONS_MAX = 128,
    SERVER_NAME = 0,
};

static int refuse(struct asb_error *error, const char *what)
{
    return asb_fail(error, EPROTO, "the TLS ClientHello %s", what);
}

static int read_server_name(struct asb_cursor data, struct asb_hello *hello,
                            struct asb_error *error)
{
    struct asb_cursor list = asb_cursor_vector(&data, 2);
    uint32_t kind = asb_cursor_number(&list, 1);
    struct asb_cursor name = asb_cursor_vector(&list, 2);

    if (kind != 0 || !asb_cursor_spent(&list) || !asb_cursor_spent(&data))
        return refuse(error, "does not name exactly one server");
    int result = asb_host_parse((const char *)name.at, name.left, &hello->server_name, error);
    return result < 0 ? asb_fail_within(error, result, "the TLS server name") : 0;
}

static int read_extensions(struct asb_cursor list, struct asb_hello *hello, struct asb_error *error)
{
    uint16_t seen[EXTENSIONS_MAX];
    int result = 0;

    for (size_t count = 0; result == 0 && list.left > 0; count++) {
        uint16_t type = (uint16_t)asb_cursor_number(&list, 2);
        struct asb_cursor data = asb_cursor_vector(&list, 2);

        if (list.failed)
            return refuse(error, "has a malformed extension");
        if (count == EXTENSIONS_MAX)
            return refuse(error, "has more than 128 extensions");
        for (size_t i = 0; i < count; i++)
            if (seen[i] == type)
                return refuse(error, "repeats an extension");
        seen[count] = type;
        if (type == SERVER_NAME)
            result = read_server_name(data, hello, error);
    }
    return result;
}

static int read_message(struct asb_cursor message, struct asb_hello *hello, struct asb_error *error)
{
    uint32_t version = asb_cursor_number(&message, 2);

    asb_cursor_take(&message, RANDOM_SIZE);
    struct asb_cursor session = asb_cursor_vector(&message, 1);
    struct asb_cursor ciphers = asb_cursor_vector(&message, 2);
    struct asb_cursor compressions = asb_cursor_vector(&message, 1);
    struct asb_cursor extensions = {0};
    if (message.left > 0)
        extensions = asb_cursor_vector(&message, 2);

    if (!asb_cursor_spent(&message) || version >> 8 != 3 || session.left > SESSION_MAX ||
        ciphers.left == 0 || ciphers.left % 2 != 0 || compressions.left == 0)
        return refuse(error, "is malformed");
    return read_extensions(extensions, hello, error);
}

/* Joins records until they hold one whole message. Returns as asb_hello_read() does. */
static ssize_t join_records(struct asb_cursor input, uint8_t *joined, struct asb_cursor *message,
                            struct asb_error *error)
{
    const uint8_t *start = input.at;
    size_t length = 0;

    while (input.left >= RECORD_HEADER) {
        uint32_t type = asb_cursor_number(&input, 1);
        uint32_t version = asb_cursor_number(&input, 2);
        uint32_t size = asb_cursor_number(&input, 2);

        if (type != RECORD_HANDSHAKE || version >> 8 != 3 || size == 0 || size > RECORD_MAX)
            return refuse(error, "is not in well-formed handshake records");
        struct asb_cursor record = asb_cursor_take(&input, size);
        if (record.failed)
            break;
        memcpy(joined + length, record.at, size);
        length += size;

        struct asb_cursor whole = {.at = joined, .left = length};
        if (asb_cursor_number(&whole, 1) != MESSAGE_CLIENT_HELLO)
            return refuse(error, "is not the first message");
        *message = asb_cursor_vector(&whole, MESSAGE_HEADER - 1);
        if (whole.left > 0)
            return refuse(error, "shares its record with another message");
        if (!whole.failed)
            return input.at - start;
    }
    return 0;
}

ssize_t asb_hello_read(const void *bytes, size_t length, struct asb_hello *hello,
                       struct asb_error *error)
{
    struct asb_cursor input = {.at = bytes,
                               .left = length < ASB_HELLO_MAX ? length : ASB_HELLO_MAX};
    struct asb_cursor message = {0};
    uint8_t joined[ASB_HELLO_MAX];
    ssize_t size = join_records(input, joined, &message, error);

    *hello = (struct asb_hello){0};
    if (size == 0 && length >= ASB_HELLO_MAX)
        return refuse(error, "is larger than 32 KiB");
    if (size <= 0)
        return size;
    int result = read_message(message, hello, error);
    return result < 0 ? result : size;
}
