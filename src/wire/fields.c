#include "wire/fields.h"

#include "wire/syntax.h"

#include <strings.h>

enum {
    LENGTH_DIGITS_MAX = 18, /* so that sums of lengths stay far from overflow */
    CONNECTION_OPTIONS_MAX = 32,
};

struct reading {
    struct asb_http_head *head;
    bool request;
    unsigned hosts;
    unsigned options;
    bool chunked;
    bool says_close;
    bool says_keep_alive;
    bool says_upgrade;
    const char *upgrade;
    int refusal;
    const char *reason;
};

struct item {
    const char *text;
    size_t length;
};

static void refuse(struct reading *reading, int status, const char *reason)
{
    reading->refusal = status;
    reading->reason = reason;
}

/* Steps through a comma-separated list, past its empty items. */
static bool next_item(const char **list, struct item *item)
{
    item->text = *list + strspn(*list, ", \t");
    item->length = strcspn(item->text, ",");
    *list = item->text + item->length;
    while (item->length > 0 && asb_syntax_blank(item->text[item->length - 1]))
        item->length--;
    return item->length > 0;
}

static bool item_is(struct item item, const char *word)
{
    return strncasecmp(item.text, word, item.length) == 0 && word[item.length] == '\0';
}

static bool read_number(struct item item, uint64_t *number)
{
    *number = 0;
    if (item.length == 0 || item.length > LENGTH_DIGITS_MAX)
        return false;
    for (size_t i = 0; i < item.length; i++) {
        if (!asb_syntax_digit(item.text[i]))
            return false;
        *number = *number * 10 + (uint64_t)(item.text[i] - '0');
    }
    return true;
}

static void read_length(struct reading *reading, const char *value)
{
    struct asb_http_head *head = reading->head;
    struct item item = {value, strlen(value)};
    uint64_t length;

    /* Servers behind servers do state the same length twice, as fields or as a list. */
    if (!reading->request)
        next_item(&value, &item);
    do {
        if (!read_number(item, &length)) {
            refuse(reading, 400, "Content-Length is not a plain number");
            return;
        }
        if (head->has_length && (reading->request || length != head->length)) {
            refuse(reading, 400, "Content-Length is repeated");
            return;
        }
        head->has_length = true;
        head->length = length;
    } while (!reading->request && next_item(&value, &item));
}

static void read_coding(struct reading *reading, const char *value)
{
    if (reading->chunked)
        refuse(reading, 400, "Transfer-Encoding is repeated");
    else if (reading->head->minor_version == 0)
        refuse(reading, 400, "HTTP/1.0 has no Transfer-Encoding");
    else if (strcasecmp(value, "chunked") != 0)
        refuse(reading, 501, "the only Transfer-Encoding understood is chunked");
    reading->chunked = true;
}

static void read_connection(struct reading *reading, const char *value)
{
    struct asb_http_head *head = reading->head;

    for (struct item item; next_item(&value, &item);) {
        if (++reading->options > CONNECTION_OPTIONS_MAX) {
            refuse(reading, 400, "Connection has more than 32 options");
            return;
        }
        reading->says_close |= item_is(item, "close");
        reading->says_keep_alive |= item_is(item, "keep-alive");
        reading->says_upgrade |= item_is(item, "upgrade");
        for (size_t i = 0; i < head->field_count; i++)
            head->fields[i].hop_by_hop |= item_is(item, head->fields[i].name);
    }
}

static void read_upgrade(struct reading *reading, const char *value)
{
    if (reading->upgrade)
        refuse(reading, 400, "Upgrade is repeated");
    reading->upgrade = value;
}

static void read_host(struct reading *reading, const char *value)
{
    (void)value;
    if (reading->request && ++reading->hosts > 1)
        refuse(reading, 400, "Host is repeated");
}

static void read_expect(struct reading *reading, const char *value)
{
    if (!reading->request || !*value)
        return;
    if (strcasecmp(value, "100-continue") != 0)
        refuse(reading, 417, "the only expectation understood is 100-continue");
}

/* Gateways in the manner of CGI read "_" as "-". */
static void read_lookalike(struct reading *reading, const char *value)
{
    (void)value;
    if (reading->request)
        refuse(reading, 400, "a field's name imitates Content-Length or Transfer-Encoding");
}

static const struct known_field {
    const char *name;
    bool hop_by_hop;
    void (*read)(struct reading *reading, const char *value);
} known_fields[] = {
    {"host", false, read_host},
    {"content-length", true, read_length},
    {"connection", true, read_connection},
    {"transfer-encoding", true, read_coding},
    {"upgrade", true, read_upgrade},
    {"expect", false, read_expect},
    {"content_length", true, read_lookalike},
    {"transfer_encoding", true, read_lookalike},
    {"http2-settings", true, NULL},
    {"keep-alive", true, NULL},
    {"proxy-authenticate", true, NULL},
    {"proxy-authentication-info", true, NULL},
    {"proxy-authorization", true, NULL},
    {"proxy-connection", true, read_connection},
    {"te", true, NULL},
    {"trailer", true, NULL},
};

static bool same_name(const char *one, const char *other)
{
    return (*one | 0x20) == (*other | 0x20) && strcasecmp(one, other) == 0;
}

static void read_field(struct reading *reading, struct asb_http_field *field)
{
    for (size_t i = 0; i < ASB_COUNT(known_fields); i++) {
        if (!same_name(field->name, known_fields[i].name))
            continue;
        field->hop_by_hop |= known_fields[i].hop_by_hop;
        if (known_fields[i].read)
            known_fields[i].read(reading, field->value);
        return;
    }
}

bool asb_http_has_content(const struct asb_http_head *request)
{
    return request->framing == ASB_HTTP_CHUNKED || request->length > 0;
}

static void frame_request(struct reading *reading)
{
    struct asb_http_head *head = reading->head;
    bool has_content = asb_http_has_content(head);

    if (head->minor_version > 0 && reading->hosts == 0)
        refuse(reading, 400, "Host is missing");
    if (has_content && strcmp(head->method, "CONNECT") == 0)
        refuse(reading, 400, "CONNECT cannot have a body");
    /* With a body, the two ends could differ on where the new protocol starts. */
    if (reading->says_upgrade && head->minor_version > 0 && !has_content)
        head->upgrade = reading->upgrade;
}

static void frame_response(struct reading *reading, const char *answered)
{
    struct asb_http_head *head = reading->head;
    bool tunnel = head->status / 100 == 2 && strcmp(answered, "CONNECT") == 0;

    if (head->status == 101) {
        head->upgrade = reading->upgrade;
        if (!head->upgrade)
            refuse(reading, 400, "status 101 names no protocol");
    }
    if (tunnel || head->status < 200 || head->status == 204) {
        /* A server that promises a body here may go on to send it. */
        if (reading->chunked || head->length > 0)
            head->keep_alive = false;
        head->framing = ASB_HTTP_NO_BODY;
        head->has_length = false;
        head->length = 0;
    } else if (head->status == 304 || strcmp(answered, "HEAD") == 0) {
        head->framing = ASB_HTTP_NO_BODY;
    } else if (head->framing == ASB_HTTP_NO_BODY) {
        head->framing = ASB_HTTP_UNTIL_CLOSE;
        head->keep_alive = false;
    }
}

int asb_fields_interpret(struct asb_http_head *head, const char *answered, const char **reason)
{
    struct reading reading = {.head = head, .request = !answered};

    for (size_t i = 0; i < head->field_count && !reading.refusal; i++)
        read_field(&reading, &head->fields[i]);
    if (!reading.refusal && reading.chunked && head->has_length)
        refuse(&reading, 400, "both Content-Length and Transfer-Encoding are present");
    if (!reading.refusal) {
        head->keep_alive =
            !reading.says_close && (head->minor_version > 0 || reading.says_keep_alive);
        if (reading.chunked || head->has_length)
            head->framing = reading.chunked ? ASB_HTTP_CHUNKED : ASB_HTTP_LENGTH;
        if (reading.upgrade && !*reading.upgrade)
            reading.upgrade = NULL;
        if (answered)
            frame_response(&reading, answered);
        else
            frame_request(&reading);
    }
    *reason = reading.reason;
    return reading.refusal;
}

const char *asb_http_find(const struct asb_http_head *head, const char *name)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (same_name(head->fields[i].name, name))
            return head->fields[i].value;
    return NULL;
}

/* Gateways in the manner of CGI read "_", and some any other mark, as "-". */
static bool passes_for(const char *name, const char *other)
{
    for (; *name && *other; name++, other++)
        if (*other == '-' ? asb_syntax_letter(*name) || asb_syntax_digit(*name)
                          : strncasecmp(name, other, 1) != 0)
            return false;
    return *name == *other;
}

void asb_http_remove(struct asb_http_head *head, const char *name)
{
    size_t kept = 0;

    for (size_t i = 0; i < head->field_count; i++)
        if (!passes_for(head->fields[i].name, name))
            head->fields[kept++] = head->fields[i];
    head->field_count = kept;
}
