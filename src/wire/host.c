#include "wire/host.h"

#include "wire/syntax.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>

enum {
    LABEL_MAX = 63,
};

static int read_ipv6(const char *text, size_t length, struct asb_host *host,
                     struct asb_error *error)
{
    char copy[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;

    if (length < sizeof(copy) && !memchr(text, '\0', length))
        memcpy(copy, text, length);
    if (inet_pton(AF_INET6, copy, &address) != 1)
        return asb_fail(error, EINVAL, "the host is neither a name nor an IPv6 address");
    if (IN6_IS_ADDR_V4MAPPED(&address)) {
        host->family = AF_INET;
        memcpy(host->address, address.s6_addr + 12, 4);
    } else {
        host->family = AF_INET6;
        memcpy(host->address, address.s6_addr, 16);
    }
    inet_ntop(host->family, host->address, host->text, sizeof(host->text));
    return 0;
}

/* The URL Standard's test of a last label: no top-level domain is decimal or 0x-hexadecimal. */
static bool is_number(const char *label)
{
    if (label[0] == '0' && label[1] == 'x')
        return !label[2 + strspn(label + 2, "0123456789abcdef")];
    return !label[strspn(label, "0123456789")];
}

static int read_name(const char *text, size_t length, struct asb_host *host,
                     struct asb_error *error)
{
    size_t label = 0;

    if (length >= sizeof(host->text))
        return asb_fail(error, EINVAL, "the host's name is longer than 253 bytes");
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];

        if (byte == '.' && (i == label || i + 1 == length))
            return asb_fail(error, EINVAL, "the host's name has an empty label");
        if (byte == '.')
            label = i + 1;
        else if ((unsigned char)byte >= 0x80)
            return asb_fail(error, EINVAL, "the host's name is not ASCII; use its xn-- form");
        else if (!asb_syntax_letter(byte) && !asb_syntax_digit(byte) && byte != '-' && byte != '_')
            return asb_fail(error, EINVAL, "the host's name holds the byte 0x%02x", byte);
        else if (i - label >= LABEL_MAX)
            return asb_fail(error, EINVAL, "the host's name has a label longer than 63 bytes");
        host->text[i] = asb_syntax_letter(byte) ? (char)(byte | 0x20) : byte;
    }
    if (!is_number(host->text + label))
        return 0;
    /* Unlike inet_aton(), this takes only four decimal parts with no leading zeros. */
    if (inet_pton(AF_INET, host->text, host->address) != 1)
        return asb_fail(error, EINVAL, "the host is a number, but not four plain decimal parts");
    host->family = AF_INET;
    return 0;
}

static int read_host(const char *text, size_t length, struct asb_host *host,
                     struct asb_error *error)
{
    if (length > 0 && text[length - 1] == '.' && !memchr(text, ':', length))
        length--;
    if (length == 0)
        return asb_fail(error, EINVAL, "the host is empty");
    if (!memchr(text, ':', length))
        return read_name(text, length, host, error);
    if (text[0] == '[' && text[length - 1] == ']')
        return read_ipv6(text + 1, length - 2, host, error);
    return read_ipv6(text, length, host, error);
}

int asb_host_parse(const char *text, size_t length, struct asb_host *host, struct asb_error *error)
{
    struct asb_host read = {.family = AF_UNSPEC};
    int result = read_host(text, length, &read, error);

    *host = result == 0 ? read : (struct asb_host){0};
    return result;
}

static int read_port(const char *text, size_t length, uint16_t *port, struct asb_error *error)
{
    unsigned number = 0;
    size_t i = 0;

    for (; i < length && i < 5 && asb_syntax_digit(text[i]); i++)
        number = number * 10 + (unsigned)(text[i] - '0');
    if (i < length || number == 0 || number > UINT16_MAX)
        return asb_fail(error, EINVAL, "the port is not a number from 1 to 65535");
    *port = (uint16_t)number;
    return 0;
}

int asb_authority_parse(const char *text, size_t length, struct asb_host *host, uint16_t *port,
                        struct asb_error *error)
{
    const char *end = text + length;
    const char *bracket = length > 0 && text[0] == '[' ? memchr(text, ']', length) : NULL;
    const char *from = bracket ? bracket : text;
    const char *colon = memchr(from, ':', (size_t)(end - from));

    *host = (struct asb_host){0};
    *port = 0;
    if (memchr(text, '@', length))
        return asb_fail(error, EINVAL, "a user name comes before the host");
    if (colon && read_port(colon + 1, (size_t)(end - colon - 1), port, error) < 0)
        return -EINVAL;
    return asb_host_parse(text, (size_t)((colon ? colon : end) - text), host, error);
}

void asb_authority_format(char out[ASB_AUTHORITY_SIZE], const struct asb_host *host, uint16_t port)
{
    int length = host->family == AF_INET6 ? snprintf(out, ASB_AUTHORITY_SIZE, "[%s]", host->text)
                                          : snprintf(out, ASB_AUTHORITY_SIZE, "%s", host->text);

    if (port)
        snprintf(out + length, ASB_AUTHORITY_SIZE - (size_t)length, ":%u", port);
}
