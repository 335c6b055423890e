#include "wire/url.h"

#include "base/text.h"
#include "wire/syntax.h"

#include <errno.h>
#include <strings.h>

/* What compatibility normalisation or a Windows code page turns into dots, slashes or "%". */
static const uint32_t lookalikes[] = {0x2024, 0x2025, 0x2026, 0x2044, 0x2215, 0x2216, 0xfe52,
                                      0xfe68, 0xfe6a, 0xff05, 0xff0e, 0xff0f, 0xff3c};

/* A path with each escape decoded, and a note of which bytes were escapes. */
struct decoded {
    size_t length;
    char bytes[ASB_URL_PATH_MAX + 1];
    bool escaped[ASB_URL_PATH_MAX];
};

static int escape_at(const char *text)
{
    int high = text[0] == '%' ? asb_syntax_hex(text[1]) : -1;
    int low = high < 0 ? -1 : asb_syntax_hex(text[2]);

    return low < 0 ? -1 : high * 16 + low;
}

/* Fills a zeroed `out`. This and the checks after it return what is wrong, or NULL. */
static const char *decode(const char *path, size_t length, struct decoded *out)
{
    for (size_t i = 0; i < length; i++) {
        bool escaped = path[i] == '%';
        int byte = escaped ? escape_at(path + i) : (unsigned char)path[i];

        if (byte < 0)
            return "a \"%\" without two hexadecimal digits";
        if (byte < ' ' || byte == 0x7f)
            return "a control byte";
        if (byte == '\\')
            return "a backslash";
        out->bytes[out->length] = (char)byte;
        out->escaped[out->length++] = escaped;
        i += escaped ? 2 : 0;
    }
    return NULL;
}

static const char *check_characters(const struct decoded *path)
{
    for (size_t i = 0, size; i < path->length; i += size) {
        const char *at = path->bytes + i;
        uint32_t character;

        if (escape_at(at) >= 0 ||
            (at[0] == '%' && (at[1] | 0x20) == 'u' && strspn(at + 2, "0123456789abcdefABCDEF") > 3))
            return "a doubly encoded byte";
        size = (unsigned char)*at < 0x80 ? 1 : asb_text_decode(at, path->length - i, &character);
        if (size == 0)
            return "bytes that are not UTF-8";
        for (size_t j = 0; size > 1 && j < ASB_COUNT(lookalikes); j++)
            if (character == lookalikes[j])
                return "a character that imitates a dot or a slash";
    }
    return NULL;
}

/* Servers variously drop a segment's parameters and final spaces, or decode and then split again.
 */
static const char *check_segments(const struct decoded *path)
{
    for (const char *at = path->bytes; at; at = strchr(at, '/')) {
        size_t length = strcspn(++at, "/;?#");

        if (strspn(at, ". ") >= length && memchr(at, '.', length))
            return "a dot segment";
    }
    return NULL;
}

static void add_path_byte(struct asb_buffer *out, unsigned char byte, bool keep_escaped)
{
    if (keep_escaped || byte >= 0x80 || strchr(" %?#", byte))
        asb_buffer_format(out, "%%%02X", byte);
    else
        asb_buffer_add_byte(out, (char)byte);
}

/* Appends one of the two readings that url.h describes, and a NUL. */
static void add_reading(struct asb_buffer *out, const struct decoded *path, bool literal)
{
    bool after_slash = false;
    bool in_parameters = false;
    bool in_scope = false;

    for (size_t i = 0; i < path->length; i++) {
        char byte = path->bytes[i];

        if (byte == '/' && (!literal || !path->escaped[i] || in_scope)) {
            if (!after_slash)
                asb_buffer_add_byte(out, '/');
            after_slash = true;
            in_parameters = in_scope = false;
            continue;
        }
        in_parameters |= byte == ';' && !literal;
        if (in_parameters)
            continue;
        in_scope |= byte == '@' && after_slash;
        after_slash = false;
        add_path_byte(out, (unsigned char)byte, byte == '/');
    }
    asb_buffer_add_byte(out, '\0');
}

/* The sender's own spelling is kept, since a signature may cover it. */
static void add_target(struct asb_buffer *out, const char *path, size_t length, const char *query)
{
    for (const char *twice; (twice = memmem(path, length, "//", 2)); path = twice + 1) {
        asb_buffer_add(out, path, (size_t)(twice - path));
        length -= (size_t)(twice + 1 - path);
    }
    asb_buffer_add(out, path, length);
    asb_buffer_add(out, query, strlen(query) + 1);
}

static int read_path(struct asb_url *url, const char *text, struct asb_error *error)
{
    size_t length = strcspn(text, "?");
    const char *query = text + length;
    struct decoded decoded = {0};

    if (length > ASB_URL_PATH_MAX)
        return asb_fail(error, ENAMETOOLONG, "the path is longer than 3 KiB");
    if (length == 0) {
        text = "/";
        length = 1;
    }
    const char *fault = decode(text, length, &decoded);
    if (fault || (fault = check_characters(&decoded)) || (fault = check_segments(&decoded)))
        return asb_fail(error, EINVAL, "the path holds %s", fault);

    add_target(&url->text, text, length, query);
    size_t path = url->text.length;
    add_reading(&url->text, &decoded, false);
    size_t alias = url->text.length;
    add_reading(&url->text, &decoded, true);
    if (asb_buffer_status(&url->text) < 0)
        return asb_fail_system(error, ENOMEM, "cannot hold the URL");
    /* Bytes past ASCII may come bare, and grow threefold here. */
    if (url->text.length - alias - 1 > ASB_URL_PATH_MAX)
        return asb_fail(error, ENAMETOOLONG, "the path is longer than 3 KiB");

    url->target = url->text.data;
    url->path = url->text.data + path;
    if (strcmp(url->path, url->text.data + alias) != 0)
        url->alias = url->text.data + alias;
    return 0;
}

static int read_absolute(struct asb_url *url, const char *text, struct asb_error *error)
{
    url->form = ASB_URL_ABSOLUTE;
    url->secure = strncasecmp(text, "https://", 8) == 0;
    if (!url->secure && strncasecmp(text, "http://", 7) != 0)
        return asb_fail(error, EINVAL, "the URL starts with neither http:// nor https://");
    text += url->secure ? 8 : 7;

    size_t length = strcspn(text, "/?");
    int result = asb_authority_parse(text, length, &url->host, &url->port, error);
    if (result < 0)
        return result;
    if (!url->port)
        url->port = url->secure ? 443 : 80;
    return read_path(url, text + length, error);
}

static int begin(struct asb_url *url, const char *text, struct asb_error *error)
{
    struct asb_buffer kept = url->text;

    asb_buffer_truncate(&kept, 0);
    *url = (struct asb_url){.target = "", .path = "", .text = kept};
    if (strnlen(text, ASB_URL_MAX + 1) > ASB_URL_MAX)
        return asb_fail(error, ENAMETOOLONG, "the URL is longer than 32 KiB");
    if (!asb_http_is_value(text) || strpbrk(text, " \t"))
        return asb_fail(error, EINVAL, "the URL holds a space or a control byte");
    if (strchr(text, '#'))
        return asb_fail(error, EINVAL, "the URL has a fragment");
    return 0;
}

static int read_target(struct asb_url *url, const struct asb_http_head *head,
                       struct asb_error *error)
{
    const char *text = head->target;

    if (strcmp(head->method, "CONNECT") == 0) {
        url->form = ASB_URL_AUTHORITY;
        int result = asb_authority_parse(text, strlen(text), &url->host, &url->port, error);
        return result == 0 && !url->port ? asb_fail(error, EINVAL, "CONNECT names no port")
                                         : result;
    }
    if (strcmp(text, "*") == 0 && strcmp(head->method, "OPTIONS") == 0) {
        url->form = ASB_URL_ASTERISK;
        url->target = url->path = "*";
        return 0;
    }
    return *text == '/' ? read_path(url, text, error) : read_absolute(url, text, error);
}

int asb_url_of_request(struct asb_url *url, const struct asb_http_head *head,
                       struct asb_error *error)
{
    const char *field = asb_http_find(head, "host");
    struct asb_host host;
    uint16_t port;
    int result = begin(url, head->target, error);

    if (result < 0 || (result = read_target(url, head, error)) < 0 || !field)
        return result;
    if ((result = asb_authority_parse(field, strlen(field), &host, &port, error)) < 0)
        return asb_fail_within(error, result, "Host");
    if (!url->host.text[0]) {
        url->host = host;
        url->port = port;
    } else if (strcmp(host.text, url->host.text) != 0 || (port && port != url->port)) {
        return asb_fail(error, EINVAL, "Host and the request's target name different servers");
    }
    return 0;
}

int asb_url_parse(struct asb_url *url, const char *text, struct asb_error *error)
{
    int result = begin(url, text, error);

    return result < 0 ? result : read_absolute(url, text, error);
}

void asb_url_release(struct asb_url *url)
{
    asb_buffer_release(&url->text);
    *url = (struct asb_url){0};
}
