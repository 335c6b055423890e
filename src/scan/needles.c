#include "scan/needles.h"

#include "base/list.h"
#include "base/text.h"
#include "scan/words.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A long value is sought in overlapping pieces, which keeps a stream's memory bounded. */
    PIECE_MOST = 256,
    PIECE_OVERLAP = 32,
    GAP_MOST = 12,     /* blanks between two digits of base64 or hex */
    WRAP_COLUMN = 16,  /* no encoder breaks its lines sooner */
    CARRIAGE_MOST = 2, /* each terminal on the way adds one to a newline */
    LINE_LEAST = 8,
};

/* A hex needle with the widest gaps is the longest thing that can match. */
_Static_assert((PIECE_MOST + 4) * (2 * 3 + GAP_MOST) < ASB_LOOK_AHEAD, "needles fit the window");

static const char hex_digits[] = "0123456789abcdef";
static const char json_escaped[] = "\"\\/\b\f\n\r\t'";
static const char json_letters[] = "\"\\/bfnrt'";

static bool is_blank(int byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static void trim(const char **text, size_t *length)
{
    while (*length > 0 && is_blank((*text)[*length - 1]))
        --*length;
    for (; *length > 0 && is_blank(**text); --*length)
        ++*text;
}

static int add_needle(struct asb_needles *needles, const char *text, size_t length,
                      enum asb_encoding encoding, bool ragged)
{
    if (asb_array_grow(&needles->items, needles->count, sizeof *needles->items) < 0)
        return -ENOMEM;
    needles->items[needles->count++] =
        (struct asb_needle){needles->bytes.length, length, encoding, ragged};
    asb_buffer_add(&needles->bytes, text, length);
    return asb_buffer_status(&needles->bytes);
}

/* Adds the base64 digits that the value alone decides after its first `skipped` bits. */
static int add_base64(struct asb_needles *needles, const char *text, size_t length, size_t skipped)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char digits[2 * PIECE_MOST];
    size_t count = 0;
    size_t bit = skipped;

    for (; bit + 6 <= length * 8; bit += 6) {
        unsigned high = (unsigned char)text[bit / 8];
        unsigned low = bit / 8 + 1 < length ? (unsigned char)text[bit / 8 + 1] : 0;

        digits[count++] = alphabet[(high << 8 | low) >> (10 - bit % 8) & 63];
    }
    int result = add_needle(needles, digits, count, ASB_ENCODING_BASE64, bit < length * 8);

    explicit_bzero(digits, count);
    return result;
}

static int add_piece(struct asb_needles *needles, const char *text, size_t length)
{
    char hex[2 * (PIECE_MOST + 4) + 1];

    trim(&text, &length);
    if (asb_is_trivial(text, length))
        return 0;
    int result = add_needle(needles, text, length, ASB_ENCODING_TEXT, false);

    /* What comes before the value shares a digit with its first 0, 2 or 4 bits. */
    for (size_t skipped = 0; result == 0 && skipped < 6; skipped += 2)
        result = add_base64(needles, text, length, skipped);
    sodium_bin2hex(hex, sizeof hex, (const unsigned char *)text, length);
    if (result == 0)
        result = add_needle(needles, hex, 2 * length, ASB_ENCODING_HEX, false);
    explicit_bzero(hex, 2 * length);
    return result;
}

/* The nearest place at or before `at` that is not inside a UTF-8 character. */
static size_t character_start(const char *text, size_t at)
{
    for (int step = 0; step < 3 && (text[at] & 0xc0) == 0x80; step++)
        at--;
    return at;
}

static int add_pieces(struct asb_needles *needles, const char *text, size_t length)
{
    size_t start = 0;

    while (length - start > PIECE_MOST) {
        size_t end = character_start(text, start + PIECE_MOST);
        int result = add_piece(needles, text + start, end - start);

        if (result < 0)
            return result;
        start = character_start(text, end - PIECE_OVERLAP);
    }
    return add_piece(needles, text + start, length - start);
}

/* The lines of a value get printed apart, or indented. Armour and JSON's fields are not secret. */
static int add_lines(struct asb_needles *needles, const char *value)
{
    int result = 0;

    while (result == 0 && *value) {
        const char *line = value;
        size_t length = strcspn(line, "\n");

        value += length + (line[length] == '\n');
        trim(&line, &length);
        if (length < LINE_LEAST || line[0] == '"' || asb_text_starts(line, "-----") ||
            asb_is_trivial(line, length))
            continue;
        result = length > PIECE_MOST ? add_pieces(needles, line, length)
                                     : add_needle(needles, line, length, ASB_ENCODING_TEXT, false);
    }
    return result;
}

int asb_needles_add(struct asb_needles *needles, const char *value)
{
    int result = add_pieces(needles, value, strlen(value));

    return result == 0 && strchr(value, '\n') ? add_lines(needles, value) : result;
}

/* Steps over `prefix` and `number` as so many hex digits of either case. */
static bool skip_hex(struct asb_window *window, size_t *at, const char *prefix, uint32_t number,
                     int digits)
{
    size_t next = *at;

    if (!asb_skip(window, &next, prefix))
        return false;
    while (digits-- > 0)
        if (asb_lower(asb_peek(window, next++)) != hex_digits[number >> 4 * digits & 15])
            return false;
    *at = next;
    return true;
}

/*
 * Each of these steps over one spelling of the start of `text`, and returns how many of its bytes
 * that stood for, or 0. Letters and digits are always spelt as themselves.
 */
typedef size_t speller(struct asb_window *window, size_t *at, const char *text, size_t length);

static size_t skip_plain(struct asb_window *window, size_t *at, const char *text, size_t length)
{
    (void)length;
    for (int extra = 0; *text == '\n' && extra < CARRIAGE_MOST; extra++)
        asb_skip(window, at, "\r");
    if (asb_peek(window, *at) != (unsigned char)*text)
        return 0;
    ++*at;
    return 1;
}

static size_t skip_url(struct asb_window *window, size_t *at, const char *text, size_t length)
{
    if (skip_hex(window, at, "%", (unsigned char)*text, 2) ||
        (*text == ' ' && asb_skip(window, at, "+")))
        return 1;
    return skip_plain(window, at, text, length);
}

static uint32_t high_surrogate(uint32_t character)
{
    return 0xd800 + ((character - 0x10000) >> 10);
}

static size_t skip_json(struct asb_window *window, size_t *at, const char *text, size_t length)
{
    const char *escaped = strchr(json_escaped, *text);
    uint32_t character = 0;
    size_t size = asb_text_decode(text, length, &character);

    if (escaped && asb_skip(window, at, (char[]){'\\', json_letters[escaped - json_escaped], 0}))
        return 1;
    if (size > 0 && character <= 0xffff && skip_hex(window, at, "\\u", character, 4))
        return size;
    if (size > 0 && character > 0xffff && skip_hex(window, at, "\\u", high_surrogate(character), 4))
        return skip_hex(window, at, "\\u", 0xdc00 + (character & 0x3ff), 4) ? size : 0;
    return skip_plain(window, at, text, length);
}

/* Returns the end of the match, or 0. */
static size_t match_text(struct asb_window *window, size_t at, const char *text, size_t length)
{
    static speller *const spellers[] = {skip_plain, skip_url, skip_json};
    size_t common = 0;
    size_t longest = 0;

    for (; common < length && asb_is(ASB_ALPHABET_ALNUM, text[common]); common++)
        if (asb_peek(window, at++) != text[common])
            return 0;
    for (size_t i = 0; i < ASB_COUNT(spellers); i++) {
        size_t end = at;
        size_t done = common;

        for (size_t step = 1; done < length && step > 0; done += step)
            step = asb_is(ASB_ALPHABET_ALNUM, text[done])
                       ? skip_plain(window, &end, text + done, length - done)
                       : spellers[i](window, &end, text + done, length - done);
        if (done == length && end > longest)
            longest = end;
    }
    return longest;
}

static size_t skip_gap(struct asb_window *window, size_t at)
{
    size_t most = at + GAP_MOST;

    while (at < most) {
        if (is_blank(asb_peek(window, at)))
            at++;
        else if (!asb_skip(window, &at, "\\n") && !asb_skip(window, &at, "\\r"))
            break;
    }
    return at;
}

static bool is_base64_digit(int byte)
{
    return byte == '+' || byte == '/' || asb_is(ASB_ALPHABET_WORD, byte);
}

/* Whether a blank at `at` could be an encoder's line break. Others must not hold up a prompt. */
static bool could_wrap(const struct asb_window *window, size_t at)
{
    for (size_t distance = 1; distance <= WRAP_COLUMN; distance++)
        if (!is_base64_digit(asb_behind(window, at, distance)))
            return false;
    return true;
}

static bool skip_base64_digit(struct asb_window *window, size_t *at, char digit)
{
    int byte = asb_peek(window, *at);

    if (byte == digit || (digit == '+' && byte == '-') || (digit == '/' && byte == '_')) {
        ++*at;
        return true;
    }
    return (digit == '+' || digit == '/') &&
           (skip_hex(window, at, "%", digit, 2) || (digit == '/' && asb_skip(window, at, "\\/")));
}

static size_t match_base64(struct asb_window *window, size_t at, const char *digits,
                           const struct asb_needle *needle)
{
    size_t start = at;

    for (size_t i = 0; i < needle->length; i++) {
        if (skip_base64_digit(window, &at, digits[i]))
            continue;
        if (i == 0 || at - start > ASB_LOOK_AHEAD / 2 || !could_wrap(window, at))
            return 0;
        at = skip_gap(window, at);
        if (!skip_base64_digit(window, &at, digits[i]))
            return 0;
    }
    return at + (needle->ragged && is_base64_digit(asb_peek(window, at)));
}

/* Blanks may part the bytes, as od and xxd -p print them. */
static size_t match_hex(struct asb_window *window, size_t at, const char *digits, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && i % 2 == 0)
            at = skip_gap(window, at);
        if (asb_lower(asb_peek(window, at++)) != digits[i])
            return 0;
    }
    return at;
}

void asb_needle_match(const struct asb_needles *needles, size_t index, struct asb_window *window,
                      size_t at, struct asb_claim *claim)
{
    const struct asb_needle *needle = &needles->items[index];
    const char *text = needles->bytes.data + needle->offset;

    asb_claim_from(claim, at);
    if (needle->length < 2 * ASB_IDLE_BYTES)
        claim->shown = at + needle->length / 2;
    if (needle->encoding == ASB_ENCODING_TEXT)
        claim->end = match_text(window, at, text, needle->length);
    else if (needle->encoding == ASB_ENCODING_BASE64)
        claim->end = match_base64(window, at, text, needle);
    else
        claim->end = match_hex(window, at, text, needle->length);
}

/* The ways in which one byte of a needle can be spelt, cut to the length of an opening. */
struct spellings {
    char items[12][ASB_OPENING_BYTES + 1];
    size_t count;
};

#define SPELL(spellings, ...)                                                                      \
    memcpy((spellings)->items[(spellings)->count++], (char[ASB_OPENING_BYTES + 1]){__VA_ARGS__},   \
           ASB_OPENING_BYTES + 1)

static void list_escapes(struct spellings *spellings, const char *text, size_t length)
{
    unsigned char byte = *text;
    const char *escaped = strchr(json_escaped, byte);
    uint32_t character = 0;

    SPELL(spellings, '%', hex_digits[byte >> 4], hex_digits[byte & 15]);
    if (escaped)
        SPELL(spellings, '\\', json_letters[escaped - json_escaped]);
    if (asb_text_decode(text, length, &character) > 0) {
        uint32_t unit = character > 0xffff ? high_surrogate(character) : character;

        SPELL(spellings, '\\', 'u', hex_digits[unit >> 12], hex_digits[unit >> 8 & 15]);
    }
    if (byte == ' ')
        SPELL(spellings, '+');
    if (byte == '\n') {
        SPELL(spellings, '\r', '\n');
        SPELL(spellings, '\r', '\r', '\n');
    }
}

static void list_digit(struct spellings *spellings, char digit, bool may_wrap)
{
    SPELL(spellings, digit);
    if (may_wrap) {
        SPELL(spellings, '\n', digit);
        SPELL(spellings, '\r', '\n', digit);
    }
}

/* This must list whatever the matchers above should find within a needle's opening. */
static void list_spellings(struct spellings *spellings, const struct asb_needle *needle,
                           const char *text, size_t index)
{
    char byte = text[index];
    bool base64 = needle->encoding == ASB_ENCODING_BASE64;
    bool hex_gap = needle->encoding == ASB_ENCODING_HEX && index == 2;

    spellings->count = 0;
    list_digit(spellings, byte, (base64 && index > 0) || hex_gap);
    if (base64 && (byte == '+' || byte == '/'))
        list_digit(spellings, byte == '+' ? '-' : '_', index > 0);
    if (hex_gap) {
        SPELL(spellings, ' ', byte);
        SPELL(spellings, '\n', ' ');
    }
    if (!asb_is(ASB_ALPHABET_ALNUM, byte))
        list_escapes(spellings, text + index, needle->length - index);
}

/* Files each opening that starts with the `used` bytes of `opening` and goes on with `rest`. */
static int file_openings(struct asb_prefilter *filter, uint32_t rule,
                         char opening[ASB_OPENING_BYTES], size_t used, const struct spellings *rest)
{
    if (used == ASB_OPENING_BYTES)
        return asb_prefilter_add(filter, opening, rule);
    for (size_t i = 0; i < rest->count; i++) {
        size_t filled = used;

        for (const char *byte = rest->items[i]; *byte && filled < ASB_OPENING_BYTES; byte++)
            opening[filled++] = *byte;
        if (file_openings(filter, rule, opening, filled, rest + 1) < 0)
            return -ENOMEM;
    }
    return 0;
}

int asb_needle_file(const struct asb_needles *needles, size_t index, struct asb_prefilter *filter,
                    uint32_t rule)
{
    const struct asb_needle *needle = &needles->items[index];
    struct spellings spellings[ASB_OPENING_BYTES];
    char opening[ASB_OPENING_BYTES];

    for (size_t i = 0; i < ASB_OPENING_BYTES; i++)
        list_spellings(&spellings[i], needle, needles->bytes.data + needle->offset, i);
    return file_openings(filter, rule, opening, 0, spellings);
}

void asb_needles_release(struct asb_needles *needles)
{
    asb_buffer_release(&needles->bytes);
    free(needles->items);
    *needles = (struct asb_needles){0};
}
