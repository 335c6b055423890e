#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define HEX_DIGITS "0123456789abcdef"

enum {
    ZERO_WIDTH_NON_JOINER = 0x200c,
    ZERO_WIDTH_JOINER = 0x200d,
};

bool asb_text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool asb_text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text);

    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool asb_text_same(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

bool asb_text_among(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        /* Most patterns fail within their literal start, at a fraction of fnmatch()'s cost. */
        size_t literal = strcspn(*patterns, "*?[\\");

        if (strncmp(text, *patterns, literal) == 0 &&
            fnmatch(*patterns + literal, text + literal, 0) == 0)
            return true;
    }
    return false;
}

size_t asb_text_decode(const char *bytes, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = (unsigned char)bytes[0];

    *character = first;
    if (first < 0x80)
        return 1;
    size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc2 || first > 0xf4 || size > length)
        return 0;
    uint32_t value = first & (0xffU >> (size + 1));
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return size;
}

static bool misleads(uint32_t character)
{
    /* In rising order. */
    static const uint32_t ranges[][2] = {
        {0x00, 0x1f},     {0x7f, 0x9f},     {0x61c, 0x61c},   {0x200b, 0x200f},
        {0x2028, 0x202e}, {0x2060, 0x2069}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f},
    };

    for (size_t i = 0; i < ASB_COUNT(ranges) && character >= ranges[i][0]; i++)
        if (character <= ranges[i][1])
            return true;
    return false;
}

/* Appends a backslash and a letter if `byte` is among `bytes`, whose letters are `letters`. */
static bool add_named_escape(struct asb_buffer *out, char byte, const char *bytes,
                             const char *letters)
{
    const char *found = byte ? strchr(bytes, byte) : NULL;

    if (found)
        asb_buffer_add(out, (char[]){'\\', letters[found - bytes]}, 2);
    return found != NULL;
}

void asb_text_printable(struct asb_buffer *out, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        uint32_t character;
        size_t size = asb_text_decode(text, left, &character);

        if (size > 0 && !misleads(character)) {
            asb_buffer_add(out, text, size);
        } else {
            size = 1;
            if (!add_named_escape(out, *text, "\n\t\r", "ntr"))
                asb_buffer_format(out, "\\x%02x", (unsigned char)*text);
        }
        text += size;
        left -= size;
    }
}

bool asb_text_hides(const char *text, uint32_t *character)
{
    bool joinable = false;

    for (size_t left = strlen(text), size; left > 0; text += size, left -= size) {
        size = asb_text_decode(text, left, character);
        bool joins = *character == ZERO_WIDTH_NON_JOINER || *character == ZERO_WIDTH_JOINER;

        if (size == 0 || (joins ? !joinable : misleads(*character)))
            return true;
        joinable = size > 1 && !joins;
    }
    return false;
}

/* How many leading bytes go into a JSON string as they are. */
static size_t plain_span(const char *bytes, size_t length)
{
    size_t at = 0;

    while (at < length) {
        uint32_t character = (unsigned char)bytes[at];
        size_t size = character < 0x80 ? 1 : asb_text_decode(bytes + at, length - at, &character);

        if (size == 0 || character < 0x20 || character == '"' || character == '\\' ||
            character == 0xfffd)
            break;
        at += size;
    }
    return at;
}

void asb_text_json(struct asb_buffer *out, const char *bytes, size_t length)
{
    asb_buffer_add_byte(out, '"');
    for (size_t at = 0; at < length; at++) {
        size_t plain = plain_span(bytes + at, length - at);

        asb_buffer_add(out, bytes + at, plain);
        at += plain;
        if (at == length)
            break;
        unsigned char byte = (unsigned char)bytes[at];
        if (byte >= 0x80)
            asb_buffer_format(out, REPLACEMENT "%02x", byte);
        else if (!add_named_escape(out, bytes[at], "\"\\\b\f\n\r\t", "\"\\bfnrt"))
            asb_buffer_format(out, "\\u%04x", byte);
    }
    asb_buffer_add_byte(out, '"');
}

static int hex_value(char digit)
{
    const char *found = digit ? strchr(HEX_DIGITS, digit) : NULL;

    return found ? (int)(found - HEX_DIGITS) : -1;
}

void asb_text_restore(char *text)
{
    char *to = strstr(text, REPLACEMENT);

    if (!to)
        return;
    for (const char *from = to; *from;) {
        /* Only high bytes are ever escaped, so no forged escape can yield a NUL or a slash. */
        if (asb_text_starts(from, REPLACEMENT) && hex_value(from[3]) >= 8 &&
            hex_value(from[4]) >= 0) {
            *to++ = (char)(hex_value(from[3]) * 16 + hex_value(from[4]));
            from += 5;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}
