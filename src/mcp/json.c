#include "mcp/json.h"

#include "base/text.h"
#include "crypto/canonical.h"

#include <stdlib.h>
#include <string.h>

struct edit {
    size_t start;
    size_t end;
    size_t offset; /* in the insertions */
    size_t length;
};

const struct asb_value *asb_parsed_next(const struct asb_parsed *json,
                                        const struct asb_value *parent,
                                        const struct asb_value *child)
{
    if (!parent)
        return NULL;
    const struct asb_value *next = child ? child + child->size : parent + 1;

    return next == parent + parent->size ? NULL : next + (asb_parsed_type(json, parent) == '{');
}

const struct asb_value *asb_parsed_get(const struct asb_parsed *json,
                                       const struct asb_value *object, const char *name)
{
    const struct asb_value *each = NULL;

    while (asb_parsed_type(json, object) == '{' && (each = asb_parsed_next(json, object, each)))
        if (asb_parsed_equals(json, each - 1, name))
            break;
    return each;
}

bool asb_parsed_equals(const struct asb_parsed *json, const struct asb_value *value,
                       const char *text)
{
    size_t length = strlen(text);

    if (asb_parsed_type(json, value) != '"')
        return false;
    size_t spelled = value->end - value->start - 2;
    if (!value->escaped || spelled > length * strlen("\\u0000"))
        return spelled == length && memcmp(json->text + value->start + 1, text, length) == 0;

    ASB_AUTO(asb_buffer_release) struct asb_buffer decoded = {0};
    return strcmp(asb_parsed_decode(json, value, &decoded), text) == 0 && decoded.length == length;
}

static uint32_t code_unit(const char *escape)
{
    return (uint32_t)strtoul((char[5]){escape[2], escape[3], escape[4], escape[5]}, NULL, 16);
}

static void add_character(struct asb_buffer *out, uint32_t character)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    asb_buffer_add_byte(out, (char)(leads[more] | character >> 6 * more));
    while (more-- > 0)
        asb_buffer_add_byte(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

/* Returns the size of the escape. */
static size_t unescape(const char *at, struct asb_buffer *out)
{
    static const char letters[] = "\"\\/bfnrt";

    if (at[1] != 'u') {
        asb_buffer_add_byte(out, "\"\\/\b\f\n\r\t"[strchr(letters, at[1]) - letters]);
        return 2;
    }
    uint32_t unit = code_unit(at);
    if (unit >> 10 == 0x36 && at[6] == '\\' && at[7] == 'u' && code_unit(at + 6) >> 10 == 0x37) {
        add_character(out, 0x10000 + ((unit & 0x3ff) << 10) + (code_unit(at + 6) & 0x3ff));
        return 12;
    }
    add_character(out, unit >> 11 == 0x1b ? 0xfffd : unit);
    return 6;
}

const char *asb_parsed_decode(const struct asb_parsed *json, const struct asb_value *value,
                              struct asb_buffer *out)
{
    asb_buffer_truncate(out, 0);
    if (asb_parsed_type(json, value) != '"')
        return "";
    const char *end = json->text + value->end - 1;

    for (const char *at = json->text + value->start + 1; at < end;) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));

        asb_buffer_add(out, at, (size_t)((escape ? escape : end) - at));
        at = escape ? escape + unescape(escape, out) : end;
    }
    return asb_buffer_text(out);
}

void asb_parsed_hash(const struct asb_parsed *json, const struct asb_value *value,
                     struct asb_sha256 *hash)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer canonical = {0};
    const char *text = value ? json->text + value->start : "null";
    size_t length = value ? value->end - value->start : strlen(text);
    json_auto_t *parsed = json_loadb(text, length, JSON_DECODE_ANY, NULL);

    if (parsed && asb_canonical_json(&canonical, parsed, ASB_JSON_ANY_NUMBER) == 0)
        asb_sha256_add(hash, canonical.data, canonical.length);
    else
        asb_sha256_add(hash, text, length);
    asb_sha256_add(hash, "\n", 1);
}

void asb_json_quote(struct asb_buffer *out, const char *text, size_t length)
{
    size_t plain = 0;
    uint32_t character;

    asb_buffer_add_byte(out, '"');
    for (size_t at = 0, size; at < length; at += size) {
        size = asb_text_decode(text + at, length - at, &character);
        if (size > 0 && character >= ' ' && character != '"' && character != '\\')
            continue;
        asb_buffer_add(out, text + plain, at - plain);
        if (size > 0 && (character >= ' ' || character == '\n'))
            asb_buffer_add(out, (char[]){'\\', (char)(character == '\n' ? 'n' : character)}, 2);
        else
            asb_buffer_format(out, "\\u%04x", size ? character : 0xfffd);
        size = 1;
        plain = at + 1;
    }
    asb_buffer_add(out, text + plain, length - plain);
    asb_buffer_add_byte(out, '"');
}

void asb_parsed_edit(struct asb_parsed *json, size_t start, size_t end,
                     const struct asb_buffer *text)
{
    struct edit edit = {start, end, json->insertions.length, text->length};

    asb_buffer_add(&json->edits, &edit, sizeof edit);
    asb_buffer_add(&json->insertions, text->data, text->length);
    if (text->status < 0)
        json->insertions.status = text->status;
}

void asb_parsed_sift(struct asb_parsed *json, const struct asb_value *array,
                     bool (*keep)(void *context, const struct asb_value *element), void *context)
{
    const struct asb_value *previous = NULL;
    const struct asb_buffer nothing = {0};
    bool kept = false;

    for (const struct asb_value *each;
         asb_parsed_type(json, array) == '[' && (each = asb_parsed_next(json, array, previous));
         previous = each) {
        const struct asb_value *next = asb_parsed_next(json, array, each);

        /* One comma goes with it. */
        if (keep(context, each))
            kept = true;
        else if (kept)
            asb_parsed_edit(json, previous->end, each->end, &nothing);
        else
            asb_parsed_edit(json, each->start, next ? next->start : each->end, &nothing);
    }
}

/* Of those that start together, insertions come first, and then the widest. */
static int compare_edits(const void *first, const void *second)
{
    const struct edit *one = first;
    const struct edit *other = second;

    if (one->start != other->start)
        return one->start < other->start ? -1 : 1;
    if ((one->start == one->end) != (other->start == other->end))
        return one->start == one->end ? -1 : 1;
    return (one->end < other->end) - (one->end > other->end);
}

int asb_parsed_write(struct asb_parsed *json, struct asb_buffer *out)
{
    struct edit *edits = (void *)json->edits.data;
    size_t count = json->edits.length / sizeof *edits;
    size_t at = 0;

    if (json->edits.status < 0 || json->insertions.status < 0)
        return json->edits.status < 0 ? json->edits.status : json->insertions.status;
    if (count > 1)
        qsort(edits, count, sizeof *edits, compare_edits);
    for (size_t i = 0; i < count; i++) {
        if (edits[i].start < at)
            continue;
        asb_buffer_add(out, json->text + at, edits[i].start - at);
        asb_buffer_add(out, json->insertions.data + edits[i].offset, edits[i].length);
        at = edits[i].end;
    }
    asb_buffer_add(out, json->text + at, json->length - at);
    return asb_buffer_status(out);
}
