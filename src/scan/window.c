#include "scan/window.h"

#define IN(name) (1U << ASB_ALPHABET_##name)

/* Each kind of byte is in the alphabets of the kind above it, and more. */
enum {
    PUNCTUATION = IN(QUOTED),
    SYMBOL = PUNCTUATION | IN(PASSWORD) | IN(BARE),
    USER_SYMBOL = SYMBOL | IN(USER),
    JOINER = USER_SYMBOL | IN(PATH) | IN(DOTTED) | IN(WORD),
    LETTER = JOINER | IN(BASE64) | IN(ALNUM),
    CAPITAL = LETTER | IN(CAPITALS),
};

/* clang-format off */
const uint16_t asb_alphabets[128] = {
    ['0' ... '9'] = CAPITAL | IN(HEX) | IN(DIGITS),
    ['A' ... 'F'] = CAPITAL | IN(HEX), ['G' ... 'Z'] = CAPITAL,
    ['a' ... 'f'] = LETTER | IN(HEX),  ['g' ... 'z'] = LETTER,
    ['-'] = JOINER, ['_'] = JOINER,
    ['.'] = USER_SYMBOL | IN(DOTTED),
    ['@'] = USER_SYMBOL | IN(PATH),
    ['+'] = USER_SYMBOL | IN(BASE64), ['='] = USER_SYMBOL | IN(BASE64),
    ['!'] = USER_SYMBOL, ['$'] = USER_SYMBOL, ['%'] = USER_SYMBOL, ['*'] = USER_SYMBOL,
    ['~'] = USER_SYMBOL,
    ['/'] = SYMBOL | IN(BASE64) | IN(PATH),
    ['#'] = SYMBOL, [':'] = SYMBOL, ['?'] = SYMBOL, ['^'] = SYMBOL, ['|'] = SYMBOL,
    ['&'] = PUNCTUATION | IN(PASSWORD),
    ['('] = PUNCTUATION, [')'] = PUNCTUATION, ['['] = PUNCTUATION, [']'] = PUNCTUATION,
    ['{'] = PUNCTUATION, ['}'] = PUNCTUATION, [','] = PUNCTUATION, [';'] = PUNCTUATION,
};
/* clang-format on */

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
