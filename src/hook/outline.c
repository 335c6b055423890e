#include "hook/outline.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#define SPACE " \t\r\n"
#define UTF8_BOM "\xef\xbb\xbf"

enum {
    ESCAPE_SIZE = sizeof "\\u0000" - 1,
};

/* 1 for the escape of a pair's first half, 2 for its second, else 0. */
static int surrogate_at(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u' || tolower((unsigned char)at[2]) != 'd' ||
        strspn(at + 3, "0123456789abcdefABCDEF") < 3)
        return 0;
    return strchr("89abAB", at[3]) ? 1 : isalpha((unsigned char)at[3]) ? 2 : 0;
}

static char *mend_string(char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];) {
        int half = surrogate_at(at);

        if (half == 1 && surrogate_at(at + ESCAPE_SIZE) == 2)
            at += ESCAPE_SIZE;
        else if (half)
            memmove(at + 2, "fffd", ESCAPE_SIZE - 2);
        at += 2;
    }
    return at + (*at != '\0');
}

/* Line ends stay, so that a fault is reported on the right line. */
static char *blank_comment(char *at)
{
    char *end = at[1] == '/'   ? at + strcspn(at, "\r\n")
                : at[1] == '*' ? strstr(at + 2, "*/")
                               : NULL;

    if (!end)
        return at + strlen(at);
    for (end += at[1] == '*' ? 2 : 0; at < end; at++)
        *at = (char)(*at == '\n' ? '\n' : ' ');
    return end;
}

static const char *skip_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
        at += 2;
    return at + 1;
}

static const char *skip_value(const char *at)
{
    size_t depth = 0;

    if (!strchr("{[\"", *at))
        return at + strcspn(at, SPACE ",]}");
    do {
        at += strcspn(at, "{[\"]}");
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (depth > 0);
    return at;
}

int asb_outline_check(const struct asb_buffer *text, bool comments, struct asb_buffer *plain,
                      struct asb_piece *root, struct asb_error *error)
{
    json_error_t fault;

    asb_buffer_truncate(plain, 0);
    asb_buffer_add(plain, asb_buffer_text(text), text->length);
    if (text->status < 0 || plain->status < 0)
        return asb_fail_system(error, ENOMEM, "cannot read it");
    if (plain->length == 0 || strlen(plain->data) != plain->length)
        return asb_fail(error, EINVAL, plain->length ? "it holds a NUL" : "it is empty");
    if (asb_text_starts(plain->data, UTF8_BOM))
        memset(plain->data, ' ', strlen(UTF8_BOM));
    for (char *at = plain->data; *(at += strcspn(at, comments ? "\"/" : "\""));)
        at = *at == '"' ? mend_string(at) : blank_comment(at);

    json_auto_t *value = json_loadb(plain->data, plain->length,
                                    JSON_REJECT_DUPLICATES | JSON_DECODE_ANY |
                                        JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
                                    &fault);
    if (!value) {
        /* What it would quote may be a secret. */
        char *quotation = strstr(fault.text, " near ");

        return asb_fail(error, EINVAL, "line %d, column %d: %.*s", fault.line, fault.column,
                        (int)(quotation ? (size_t)(quotation - fault.text) : strlen(fault.text)),
                        fault.text);
    }
    if (!json_is_object(value))
        return asb_fail(error, EINVAL, "it is no JSON object");
    *root = (struct asb_piece){plain->data + strspn(plain->data, SPACE)};
    root->end = skip_value(root->start);
    return 0;
}

bool asb_outline_is(struct asb_piece value, char first)
{
    return value.start && *value.start == first;
}

bool asb_outline_next(struct asb_piece container, struct asb_piece *item)
{
    bool named = asb_outline_is(container, '{');

    if (!named && !asb_outline_is(container, '['))
        return false;
    const char *at = item->start ? item->end : container.start + 1;

    at += strspn(at, SPACE ",");
    if (at == container.end - 1)
        return false;
    item->name = named ? at : NULL;
    if (named) {
        at = skip_string(at);
        at += strspn(at, SPACE ":");
    }
    item->start = at;
    item->end = skip_value(at);
    return true;
}

char *asb_outline_text(struct asb_piece value)
{
    json_auto_t *string =
        asb_outline_is(value, '"')
            ? json_loadb(value.start, (size_t)(value.end - value.start), JSON_DECODE_ANY, NULL)
            : NULL;

    return string ? strdup(json_string_value(string)) : NULL;
}

struct asb_piece asb_outline_member(struct asb_piece object, const char *name)
{
    struct asb_piece member = {0};

    while (asb_outline_next(object, &member) && member.name) {
        ASB_AUTO_FREE char *text =
            asb_outline_text((struct asb_piece){member.name, skip_string(member.name)});

        if (text && strcmp(text, name) == 0)
            return member;
    }
    return (struct asb_piece){0};
}
