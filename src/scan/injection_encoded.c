/* Base64 and hex. Each byte is gathered at most once as either, and what it decodes to is shorter.
 */
#include "scan/injection_reading.h"

#include <string.h>

enum {
    NOT_A_DIGIT = -1,
    WRAPPED_LINE = 40, /* a shorter line is the last of its run */
    PROBE_BYTES = 12,
    PROBE_DIGITS = 16,
    PROBE_STRIDE = 32,
};

/* Each digit's value, plus one. The alphabet for URLs is here too. */
static const uint8_t base64_digits[256] = {
    ['A'] = 1, 2,  3,  4,  5,          6,  7,  8,          9,          10,         11,
    12,        13, 14, 15, 16,         17, 18, 19,         20,         21,         22,
    23,        24, 25, 26, ['a'] = 27, 28, 29, 30,         31,         32,         33,
    34,        35, 36, 37, 38,         39, 40, 41,         42,         43,         44,
    45,        46, 47, 48, 49,         50, 51, 52,         ['0'] = 53, 54,         55,
    56,        57, 58, 59, 60,         61, 62, ['+'] = 63, ['-'] = 63, ['/'] = 64, ['_'] = 64,
};

static int base64_value(uint32_t character)
{
    return character < 0x80 ? base64_digits[character] - 1 : NOT_A_DIGIT;
}

static int hex_value(char digit)
{
    int value = base64_digits[(unsigned char)digit | 0x20] - 1;

    return digit >= '0' && digit <= '9' ? digit - '0'
           : value >= 26 && value < 32  ? value - 16
                                        : NOT_A_DIGIT;
}

/* Whether PROBE_BYTES could be cut from UTF-8 text. Random bytes pass once in some thousands. */
static bool looks_like_text(const unsigned char *bytes)
{
    size_t at = 0;

    while (at < 2 && (bytes[at] & 0xc0) == 0x80)
        at++;
    while (at < PROBE_BYTES) {
        unsigned lead = bytes[at++];

        if (lead < 0x80 ? lead < '\t' || (lead > '\r' && lead < ' ') : lead < 0xc2 || lead > 0xf4)
            return false;
        for (; (lead & 0xc0) == 0xc0 && at < PROBE_BYTES; lead = (lead << 1) | 0x80)
            if ((bytes[at++] & 0xc0) != 0x80)
                return false;
    }
    return true;
}

static size_t decode_base64(const char *values, size_t count, unsigned char *out)
{
    size_t length = 0;

    for (size_t i = 0; i + 1 < count; i += 4) {
        out[length++] = (unsigned char)(values[i] << 2 | values[i + 1] >> 4);
        if (i + 2 < count)
            out[length++] = (unsigned char)(values[i + 1] << 4 | values[i + 2] >> 2);
        if (i + 3 < count)
            out[length++] = (unsigned char)(values[i + 2] << 6 | values[i + 3]);
    }
    return length;
}

static bool holds_text(const char *values, size_t count)
{
    unsigned char probe[PROBE_BYTES];

    for (size_t at = 0; at + PROBE_DIGITS <= count; at += PROBE_STRIDE) {
        decode_base64(values + at, PROBE_DIGITS, probe);
        if (looks_like_text(probe))
            return true;
    }
    return false;
}

/* Appends the values of the digits from `at` on, and returns where the last one ends. */
static size_t gather_base64(const struct asb_reading *reading, size_t at, struct asb_buffer *values)
{
    const unsigned char *text = (const unsigned char *)reading->text;
    size_t line_start = 0;
    size_t end = at;

    while (at < reading->length) {
        size_t count = 0;

        while (at + count < reading->length && base64_digits[text[at + count]])
            count++;
        char *room = asb_buffer_reserve(values, count + 1);
        if (!room)
            break;
        for (size_t i = 0; i < count; i++)
            room[i] = (char)(base64_digits[text[at++]] - 1);
        asb_buffer_commit(values, count);
        end = count > 0 ? at : end;
        if (at == reading->length)
            break;

        struct asb_character next = asb_character_read(reading->text + at, reading->length - at);
        uint16_t gap = asb_glyph_of(next.value).gap;
        size_t line = values->length - line_start;

        at += next.size;
        if (base64_value(next.value) != NOT_A_DIGIT) {
            asb_buffer_add_byte(values, (char)base64_value(next.value));
            end = at;
        } else if (gap & ASB_GAP_LINE ? line == 0 || line >= WRAPPED_LINE
                                      : line == 0 && (gap & ASB_GAP_SPACE)) {
            line_start = values->length;
        } else if (!(gap & ASB_GAP_INVISIBLE)) {
            break;
        }
    }
    return end;
}

void asb_reading_try_base64(struct asb_reading *reading, size_t at)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer values = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer decoded = {0};

    if (at < reading->base64_until || reading->depth == ASB_INJECTION_DEPTH)
        return;
    while (at > reading->base64_until && base64_digits[(unsigned char)reading->text[at - 1]])
        at--;
    size_t end = gather_base64(reading, at, &values);

    while (end < reading->length && reading->text[end] == '=')
        end++;
    reading->base64_until = end;
    if (values.status < 0)
        reading->status = values.status;
    /* What comes before the first digit may look like digits too. */
    for (size_t skip = 0; skip < 4 && skip < values.length; skip++) {
        if (!holds_text(values.data + skip, values.length - skip))
            continue;
        asb_buffer_truncate(&decoded, 0);
        unsigned char *room = (unsigned char *)asb_buffer_reserve(&decoded, values.length);

        if (room)
            asb_buffer_commit(&decoded,
                              decode_base64(values.data + skip, values.length - skip, room));
        asb_reading_nest(
            reading, &decoded,
            (struct asb_signal){.disguises = ASB_DISGUISE_BASE64, .start = at, .end = end});
    }
}

static bool parts_hex(char byte)
{
    return byte == ' ' || byte == ',' || byte == ':' || byte == '-' || byte == '\n' ||
           byte == '\r' || byte == 'x';
}

void asb_reading_try_hex(struct asb_reading *reading, size_t at)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer decoded = {0};
    const char *text = reading->text;
    bool has_text = false;

    if (at < reading->hex_until || reading->depth == ASB_INJECTION_DEPTH ||
        at + 4 > reading->length || hex_value(text[at]) == NOT_A_DIGIT ||
        (hex_value(text[at + 1]) == NOT_A_DIGIT && text[at + 1] != 'x'))
        return;
    while (at > reading->hex_until &&
           (hex_value(text[at - 1]) != NOT_A_DIGIT || parts_hex(text[at - 1])))
        at--;
    struct asb_signal source = {.disguises = ASB_DISGUISE_HEX, .start = at, .end = at};

    for (; at + 1 < reading->length; at++) {
        int high = hex_value(text[at]);
        int low = hex_value(text[at + 1]);

        if (high == NOT_A_DIGIT && !parts_hex(text[at]))
            break;
        if (high == NOT_A_DIGIT || low == NOT_A_DIGIT)
            continue;
        if (decoded.length == 0)
            source.start = at;
        asb_buffer_add_byte(&decoded, (char)(high << 4 | low));
        source.end = ++at + 1;
    }
    reading->hex_until = at;
    for (size_t i = 0; !has_text && i + PROBE_BYTES <= decoded.length; i += PROBE_BYTES)
        has_text = looks_like_text((const unsigned char *)decoded.data + i);
    if (has_text || decoded.status < 0)
        asb_reading_nest(reading, &decoded, source);
}
