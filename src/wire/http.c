/*
 * Reading a head: gather its lines, then cut them into strings in place.
 *
 * Requests come from the sandbox and get no leniency. Responses may have bare line feeds, folded
 * lines and space before a colon, as RFC 9112 tells a proxy to mend those; a connection that needed
 * such mending is not used again.
 */
#include "wire/http.h"

#include "wire/fields.h"
#include "wire/syntax.h"

#include <errno.h>

enum {
    SKIPPED_MAX = 8, /* bytes of empty lines before a head, which some peers send after a body */
};

struct parser {
    struct asb_http_head *head;
    const char *answered; /* NULL for a request */
    struct asb_error *error;
    char *next; /* the line to be cut next */
    bool mended;
};

static int refuse(struct parser *parser, int status, const char *reason)
{
    parser->head->refusal = parser->answered ? 502 : status;
    return asb_fail(parser->error, EPROTO, "%s", reason);
}

/* Ends the next line with a NUL, and returns it. The text holds only whole lines, and no NUL. */
static char *cut_line(struct parser *parser, char **end)
{
    char *line = parser->next;

    *end = strchr(line, '\n');
    parser->next = *end + 1;
    if (*end > line && (*end)[-1] == '\r')
        --*end;
    else
        parser->mended = true;
    **end = '\0';
    return line;
}

static int read_version(struct parser *parser, const char *text)
{
    if (strncmp(text, "HTTP/", 5) != 0 || !asb_syntax_digit(text[5]) || text[6] != '.' ||
        !asb_syntax_digit(text[7]) || text[8] != '\0')
        return refuse(parser, 400, "the first line has no HTTP version");
    if (text[5] != '1' || text[7] > '1')
        return refuse(parser, 505, "only HTTP/1.0 and HTTP/1.1 are understood");
    parser->head->minor_version = text[7] - '0';
    return 0;
}

static int read_request_line(struct parser *parser, char *line)
{
    char *method = strsep(&line, " ");
    char *target = strsep(&line, " ");
    size_t length = strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_");

    if (!line || !*target || strchr(target, '\t') || strchr(line, ' '))
        return refuse(parser, 400, "the first line is not a method, a target and a version");
    /* Some servers take "get" for GET, which a rule would not. */
    if (length == 0 || length > ASB_HTTP_METHOD_MAX || method[length])
        return refuse(parser, 400, "the method is not a word of at most 32 capital letters");
    parser->head->method = method;
    parser->head->target = target;
    return read_version(parser, line);
}

static int read_status_line(struct parser *parser, char *line)
{
    int result = read_version(parser, strsep(&line, " "));

    if (result < 0)
        return result;
    if (!line || strspn(line, "0123456789") != 3 || *line == '0' || (line[3] && line[3] != ' '))
        return refuse(parser, 502, "the status is not a number of three digits");
    parser->head->status = (line[0] - '0') * 100 + (line[1] - '0') * 10 + (line[2] - '0');
    parser->head->reason = line[3] ? line + 4 : line + 3;
    return 0;
}

static int read_field(struct parser *parser)
{
    struct asb_http_head *head = parser->head;
    char *end;
    char *name = cut_line(parser, &end);
    char *at = name;

    while (asb_syntax_blank(*parser->next)) {
        if (!parser->answered)
            return refuse(parser, 400, "a field is folded over several lines");
        memset(end, ' ', (size_t)(parser->next - end));
        cut_line(parser, &end);
        parser->mended = true;
    }
    while (asb_syntax_token(*at))
        at++;
    for (; at > name && asb_syntax_blank(*at); *at++ = '\0') {
        if (!parser->answered)
            return refuse(parser, 400, "a field's name is followed by a space");
        parser->mended = true;
    }
    if (at == name || *at != ':')
        return refuse(parser, 400, "a line is not a field's name, a colon and a value");
    if (head->field_count == ASB_HTTP_FIELDS_MAX)
        return refuse(parser, 431, "the head has more than 128 fields");
    *at++ = '\0';
    at += strspn(at, " \t");
    while (end > at && asb_syntax_blank(end[-1]))
        *--end = '\0';
    head->fields[head->field_count++] = (struct asb_http_field){.name = name, .value = at};
    return 0;
}

static int parse(struct parser *parser)
{
    struct asb_http_head *head = parser->head;
    const char *last_line = head->text.data + head->line_start;
    const char *reason;
    char *end;

    parser->next = head->text.data;
    char *first = cut_line(parser, &end);
    int result =
        parser->answered ? read_status_line(parser, first) : read_request_line(parser, first);
    while (result == 0 && parser->next < last_line)
        result = read_field(parser);
    if (result < 0)
        return result;

    int refusal = asb_fields_interpret(head, parser->answered, &reason);
    if (refusal)
        return refuse(parser, refusal, reason);
    if (parser->mended || *last_line == '\n')
        head->keep_alive = false;
    head->complete = true;
    return 0;
}

/* Checks bytes as they come, so that what is not HTTP at all is refused without a wait. */
static int check_bytes(struct parser *parser, const char *bytes, size_t length)
{
    const struct asb_buffer *text = &parser->head->text;
    bool after_return = text->length > 0 && text->data[text->length - 1] == '\r';

    for (size_t i = 0; i < length; i++) {
        if (!after_return && asb_syntax_value(bytes[i]))
            continue;
        if (after_return && bytes[i] != '\n')
            return refuse(parser, 400, "a carriage return has no line feed");
        if (!after_return && bytes[i] == '\n' && !parser->answered)
            return refuse(parser, 400, "a line feed has no carriage return");
        if (bytes[i] != '\r' && bytes[i] != '\n')
            return refuse(parser, 400, "the head holds a control byte");
        after_return = bytes[i] == '\r';
    }
    return 0;
}

static int end_line(struct parser *parser)
{
    struct asb_http_head *head = parser->head;
    char first = head->text.data[head->line_start];

    if (first != '\r' && first != '\n') {
        head->line_start = head->text.length;
        return 0;
    }
    if (head->line_start > 0)
        return parse(parser);
    head->skipped += head->text.length;
    asb_buffer_truncate(&head->text, 0);
    return head->skipped > SKIPPED_MAX ? refuse(parser, 400, "empty lines come before the head")
                                       : 0;
}

static ssize_t gather(struct parser *parser, const char *bytes, size_t length)
{
    struct asb_http_head *head = parser->head;
    size_t taken = 0;

    if (head->refusal)
        return asb_fail(parser->error, EPROTO, "the head was already refused");
    while (taken < length && !head->complete) {
        size_t room = ASB_HTTP_HEAD_MAX - head->text.length;
        size_t size = length - taken < room ? length - taken : room;
        const char *line = bytes + taken;
        const char *feed = memchr(line, '\n', size);

        if (room == 0)
            return refuse(parser, head->line_start ? 431 : 414, "the head is larger than 64 KiB");
        if (feed)
            size = (size_t)(feed - line) + 1;
        int result = check_bytes(parser, line, size);
        if (result < 0)
            return result;
        asb_buffer_add(&head->text, line, size);
        if ((result = asb_buffer_status(&head->text)) < 0) {
            head->refusal = parser->answered ? 502 : 503;
            return asb_fail_system(parser->error, result, "cannot hold the head");
        }
        if (feed && (result = end_line(parser)) < 0)
            return result;
        taken += size;
    }
    return (ssize_t)taken;
}

ssize_t asb_http_read_request(struct asb_http_head *head, const char *bytes, size_t length,
                              struct asb_error *error)
{
    return gather(&(struct parser){.head = head, .error = error}, bytes, length);
}

ssize_t asb_http_read_response(struct asb_http_head *head, const char *method, const char *bytes,
                               size_t length, struct asb_error *error)
{
    struct parser parser = {.head = head, .answered = method, .error = error};

    return gather(&parser, bytes, length);
}

bool asb_http_begun(const struct asb_http_head *head)
{
    return head->text.length > 0;
}

void asb_http_reset(struct asb_http_head *head)
{
    struct asb_buffer text = head->text;

    asb_buffer_truncate(&text, 0);
    memset(head, 0, sizeof(*head));
    head->text = text;
}

void asb_http_release(struct asb_http_head *head)
{
    asb_buffer_release(&head->text);
    memset(head, 0, sizeof(*head));
}
