#include "scan/window.h"

#include <string.h>

#define IN(name) (1U << ASB_ALPHABET_##name)

/* Each kind of byte is in the alphabets of the kind above it, and more. */
enum {
    PUNCTUATION = IN(QUOTED),
    SYMBOL = PUNCTUATION | IN(PASSWORD) | IN(BARE),
    JOINER = SYMBOL | IN(PATH) | IN(DOTTED) | IN(WORD),
    LETTER = JOINER | IN(BASE64) | IN(ALNUM),
    CAPITAL = LETTER | IN(CAPITALS),
};

/* clang-format off */
const uint16_t asb_alphabets[128] = {
    ['0' ... '9'] = CAPITAL | IN(HEX) | IN(DIGITS),
    ['A' ... 'F'] = CAPITAL | IN(HEX), ['G' ... 'Z'] = CAPITAL,
    ['a' ... 'f'] = LETTER | IN(HEX),  ['g' ... 'z'] = LETTER,
    ['-'] = JOINER, ['_'] = JOINER,
    ['.'] = SYMBOL | IN(DOTTED),
    ['@'] = SYMBOL | IN(PATH),
    ['/'] = SYMBOL | IN(BASE64) | IN(PATH),
    ['+'] = SYMBOL | IN(BASE64), ['='] = SYMBOL | IN(BASE64),
    ['!'] = SYMBOL, ['#'] = SYMBOL, ['$'] = SYMBOL, ['%'] = SYMBOL, ['*'] = SYMBOL,
    [':'] = SYMBOL, ['?'] = SYMBOL, ['^'] = SYMBOL, ['|'] = SYMBOL, ['~'] = SYMBOL,
    ['&'] = PUNCTUATION | IN(PASSWORD),
    ['('] = PUNCTUATION, [')'] = PUNCTUATION, ['['] = PUNCTUATION, [']'] = PUNCTUATION,
    ['{'] = PUNCTUATION, ['}'] = PUNCTUATION, [','] = PUNCTUATION, [';'] = PUNCTUATION,
};
/* clang-format on */

bool asb_peek_among(struct asb_window *window, size_t at, const char *bytes)
{
    int byte = asb_peek(window, at);

    return byte > 0 && strchr(bytes, byte);
}

bool asb_skip(struct asb_window *window, size_t *at, const char *text)
{
    size_t length = 0;

    for (; text[length]; length++)
        if (asb_peek(window, *at + length) != (unsigned char)text[length])
            return false;
    *at += length;
    return true;
}

bool asb_skip_any_case(struct asb_window *window, size_t *at, const char *text)
{
    size_t length = 0;

    for (; text[length]; length++)
        if (asb_lower(asb_peek(window, *at + length)) != (unsigned char)text[length])
            return false;
    *at += length;
    return true;
}

size_t asb_span(struct asb_window *window, size_t at, enum asb_alphabet alphabet, size_t most)
{
    size_t length = 0;

    while (length < most && asb_is(alphabet, asb_peek(window, at + length)))
        length++;
    return length;
}

/* Whether a control sequence such as ESC [ 1 ; 31 m ends just before `at`. */
static bool follows_control_sequence(const struct asb_window *window, size_t at)
{
    for (size_t distance = 2; distance < 24; distance++) {
        int byte = asb_behind(window, at, distance);

        if (byte != ';' && !asb_is(ASB_ALPHABET_DIGITS, byte))
            return byte == '[' && asb_behind(window, at, distance + 1) == '\033';
    }
    return false;
}

bool asb_starts_word(const struct asb_window *window, size_t at, enum asb_alphabet alphabet)
{
    return !asb_is(alphabet, asb_behind(window, at, 1)) || asb_behind(window, at, 2) == '\\' ||
           asb_behind(window, at, 3) == '%' || follows_control_sequence(window, at);
}
