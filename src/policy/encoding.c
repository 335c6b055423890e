#include "policy/encoding.h"

#include "base/text.h"
#include "policy/origin.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define JSON_SPACE " \t\n"

enum {
    BYTE_ORDER_MARK = 0xfeff,
    NO_BREAK_SPACE = 0xa0,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_MASK = 0x3ff,
    ESCAPE_SIZE = 6, /* of \uXXXX */
};

/* Not iconv(3), which loads modules that small images leave out. */
struct encoding {
    size_t width;
    bool big_endian;
};

static uint32_t read_unit(struct encoding encoding, const char *bytes)
{
    uint32_t unit = 0;

    for (size_t i = 0; i < encoding.width; i++)
        unit = unit << 8 | (uint8_t)bytes[encoding.big_endian ? i : encoding.width - 1 - i];
    return unit;
}

/* As in YAML 1.2, section 5.2: a file starts with a byte order mark or an ASCII character. */
static struct encoding detect(const struct asb_buffer *bytes)
{
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};

    for (size_t i = 0; i < ASB_COUNT(wide); i++) {
        uint32_t first = bytes->length < wide[i].width ? 0 : read_unit(wide[i], bytes->data);

        if (first == BYTE_ORDER_MARK || (first > 0 && first < 0x80))
            return wide[i];
    }
    return (struct encoding){1, false};
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
    return (unit & ~(uint32_t)SURROGATE_MASK) == kind;
}

static uint32_t join_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & SURROGATE_MASK) << 10 | (low & SURROGATE_MASK));
}

/* Returns the character's size, or 0 if it is invalid. */
static size_t decode(struct encoding encoding, const char *bytes, size_t length,
                     uint32_t *character)
{
    if (encoding.width == 1)
        return asb_text_decode(bytes, length, character);
    if (length < encoding.width)
        return 0;
    *character = read_unit(encoding, bytes);
    if (encoding.width == 2 && length >= 4 && is_surrogate(*character, HIGH_SURROGATE) &&
        is_surrogate(read_unit(encoding, bytes + 2), LOW_SURROGATE)) {
        *character = join_surrogates(*character, read_unit(encoding, bytes + 2));
        return 4;
    }
    bool valid = *character <= 0x10ffff && !is_surrogate(*character, HIGH_SURROGATE) &&
                 !is_surrogate(*character, LOW_SURROGATE);
    return valid ? encoding.width : 0;
}

static size_t encode(char *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0x00, 0xc0, 0xe0, 0xf0};
    size_t size = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(leads[size] | character);
    return size;
}

/* YAML 1.1 ends a line at U+0085, U+2028 and U+2029, so a comment could hide a setting there. */
static bool is_forbidden(uint32_t character)
{
    if (character < 0x20)
        return character != '\t' && character != '\n' && character != '\r';
    return (character >= 0x7f && character <= 0x9f) || character == 0x2028 || character == 0x2029 ||
           character == 0xfffe || character == 0xffff;
}

/* `out` has room for twice the bytes. Returns the length of the text. */
static ssize_t transcode(const struct asb_buffer *bytes, const char *name, char *out,
                         struct asb_error *error)
{
    struct encoding encoding = detect(bytes);
    struct asb_origin origin = {name, 1};
    bool commented = false;
    uint32_t previous = 0;
    size_t length = 0;

    for (size_t at = 0; at < bytes->length;) {
        uint32_t character = (uint8_t)bytes->data[at];

        if (encoding.width == 1 && character >= ' ' && character <= '~' && character != '#') {
            out[length++] = bytes->data[at++];
            previous = character;
            continue;
        }
        size_t size = decode(encoding, bytes->data + at, bytes->length - at, &character);

        if (size == 0)
            return asb_fail_at(error, origin, "this is not UTF-%zu text; save the file as UTF-8",
                               encoding.width * 8);
        if (is_forbidden(character))
            return asb_fail_at(error, origin, "a control character, U+%04X; remove it", character);
        commented = character == '#' || (commented && character != '\n' && character != '\r');
        if (character == NO_BREAK_SPACE && !commented)
            return asb_fail_at(error, origin, "a no-break space, U+00A0; type a plain space");
        if (character == '\r' || (character == '\n' && previous != '\r')) {
            out[length++] = '\n';
            origin.line++;
        } else if (character != '\n' && (character != BYTE_ORDER_MARK || length > 0)) {
            length += encode(out + length, character);
        }
        previous = character;
        at += size;
    }
    return (ssize_t)length;
}

static bool is_json(const char *text)
{
    if (text[strspn(text, JSON_SPACE)] != '{')
        return false;
    json_t *value = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    json_decref(value);
    return value != NULL;
}

/* The value of the \uXXXX at `escape`, or 0 if there is none. */
static uint32_t escaped_unit(const char *escape)
{
    char digits[5] = {0};

    if (!asb_text_starts(escape, "\\u") || strnlen(escape, ESCAPE_SIZE) < ESCAPE_SIZE)
        return 0;
    memcpy(digits, escape + 2, 4);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/*
 * In place. JSON escapes a large character as a surrogate pair, which libyaml refuses. Programs
 * also write such strings into YAML, and outside double quotes no key has a use for the escapes.
 */
static void join_escaped_pairs(char *text)
{
    char *out = strchrnul(text, '\\');

    for (const char *at = out; *at;) {
        uint32_t high = at[0] == '\\' ? escaped_unit(at) : 0;

        if (is_surrogate(high, HIGH_SURROGATE) &&
            is_surrogate(escaped_unit(at + ESCAPE_SIZE), LOW_SURROGATE)) {
            out += encode(out, join_surrogates(high, escaped_unit(at + ESCAPE_SIZE)));
            at += 2 * ESCAPE_SIZE;
            continue;
        }
        if (at[0] == '\\' && at[1] == '\\')
            *out++ = *at++;
        *out++ = *at++;
    }
    *out = '\0';
}

/* In place, for valid JSON. libyaml refuses some tabs, and a line break before a key's colon. */
static void respace_json(char *text)
{
    for (char *at = text; *at; at++) {
        if (*at == '\t')
            *at = ' ';
        if (*at != '"')
            continue;
        for (at++; *at != '"'; at++)
            at += *at == '\\';
        size_t gap = strspn(at + 1, JSON_SPACE);
        if (at[1 + gap] == ':') {
            memmove(at + 2, at + 1, gap);
            at[1] = ':';
        }
    }
}

int asb_encoding_normalise(const struct asb_buffer *bytes, const char *name, struct asb_buffer *out,
                           struct asb_error *error)
{
    char *text = asb_buffer_reserve(out, bytes->length * 2);

    if (!text)
        return asb_fail_system(error, out->status, "cannot read %s", name);
    ssize_t length = transcode(bytes, name, text, error);
    if (length < 0)
        return (int)length;
    text[length] = '\0';
    join_escaped_pairs(text);
    if (is_json(text))
        respace_json(text);
    asb_buffer_commit(out, strlen(text));
    return 0;
}
