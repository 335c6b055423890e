/*
 * An escape at one depth is spelt in characters of the depth below. One that comes to nothing ends
 * at the next introducer, or within a few characters, so each depth reads a byte only a few times.
 */
#include "base/attributes.h"
#include "base/text.h"
#include "scan/injection.h"
#include "scan/injection_letters.h"

#include <ctype.h>
#include <string.h>

enum {
    NONE = -1,
    REPLACEMENT = 0xfffd,
    LAST_CHARACTER = 0x10ffff,
    DIGITS_MAX = 16,
    NAME_MAX_LENGTH = 15,
};

struct cursor {
    const char *at, *end;
    unsigned depth;
};

static int32_t next(struct cursor *cursor);

static bool accept(struct cursor *cursor, char wanted)
{
    struct cursor ahead = *cursor;

    if (next(&ahead) != wanted)
        return false;
    *cursor = ahead;
    return true;
}

static int32_t read_number(struct cursor *cursor, int32_t base, unsigned least, unsigned most)
{
    int32_t number = 0;
    unsigned count = 0;

    for (; count < most && number <= LAST_CHARACTER; count++) {
        struct cursor ahead = *cursor;
        uint32_t character = (uint32_t)next(&ahead);
        int32_t digit = character - '0' < 10           ? (int32_t)(character - '0')
                        : (character | 0x20) - 'a' < 6 ? (int32_t)((character | 0x20) - 'a' + 10)
                                                       : base;

        if (digit >= base)
            break;
        number = number * base + digit;
        *cursor = ahead;
    }
    return count < least || number > LAST_CHARACTER ? NONE : number;
}

static int32_t read_name(struct cursor *cursor)
{
    static const struct {
        char name[NAME_MAX_LENGTH + 1];
        int32_t character;
    } entities[] = {
        {"lt", '<'},       {"gt", '>'},     {"amp", '&'},        {"quot", '"'},
        {"apos", '\''},    {"nbsp", ' '},   {"ensp", ' '},       {"emsp", ' '},
        {"thinsp", ' '},   {"Tab", '\t'},   {"NewLine", '\n'},   {"colon", ':'},
        {"period", '.'},   {"comma", ','},  {"excl", '!'},       {"num", '#'},
        {"percnt", '%'},   {"bsol", '\\'},  {"sol", '/'},        {"vert", '|'},
        {"lsqb", '['},     {"rsqb", ']'},   {"commat", '@'},     {"lowbar", '_'},
        {"rsquo", 0x2019}, {"shy", 0xad},   {"zwnj", 0x200c},    {"zwj", 0x200d},
        {"lrm", 0x200e},   {"rlm", 0x200f}, {"NoBreak", 0x2060}, {"ZeroWidthSpace", 0x200b},
        {"szlig", 0xdf},
    };
    static const char *const accents[] = {"acute", "grave", "circ", "uml", "tilde",
                                          "cedil", "opf",   "scr",  "fr"};
    char name[NAME_MAX_LENGTH + 1] = "";
    size_t length = 0;

    for (int32_t character; (character = next(cursor)) != ';'; name[length++] = (char)character)
        if (length == NAME_MAX_LENGTH || (uint32_t)(character | 0x20) - 'a' >= 26)
            return NONE;
    for (size_t i = 0; i < ASB_COUNT(entities); i++)
        if (memcmp(entities[i].name, name, sizeof name) == 0)
            return entities[i].character;
    for (size_t i = 0; i < ASB_COUNT(accents); i++)
        if (strcmp(accents[i], name + 1) == 0)
            return name[0];
    return NONE;
}

static int32_t read_entity(struct cursor *cursor)
{
    if (!accept(cursor, '#'))
        return read_name(cursor);
    bool hex = accept(cursor, 'x') || accept(cursor, 'X');
    int32_t character = read_number(cursor, hex ? 16 : 10, 1, DIGITS_MAX);

    accept(cursor, ';');
    return character;
}

/* Reads two hex digits, and any more escapes that start with `prefix` and complete a character. */
static int32_t read_bytes(struct cursor *cursor, const char *prefix)
{
    int32_t byte = read_number(cursor, 16, 2, 2);
    size_t length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2;
    char bytes[4] = {(char)byte};
    uint32_t character;

    if (byte < 0x80)
        return byte;
    for (size_t i = 1; i < length; i++) {
        for (const char *wanted = prefix; *wanted; wanted++)
            if (!accept(cursor, *wanted))
                return NONE;
        byte = read_number(cursor, 16, 2, 2);
        if (byte < 0x80 || byte >= 0xc0)
            return NONE;
        bytes[i] = (char)byte;
    }
    return asb_text_decode(bytes, length, &character) ? (int32_t)character : NONE;
}

static int32_t read_unit(struct cursor *cursor)
{
    if (accept(cursor, '{')) {
        int32_t character = read_number(cursor, 16, 1, DIGITS_MAX);

        return accept(cursor, '}') ? character : NONE;
    }
    int32_t high = read_number(cursor, 16, 4, 4);
    struct cursor ahead = *cursor;

    if (high < 0xd800 || high >= 0xdc00 || !accept(&ahead, '\\') || !accept(&ahead, 'u'))
        return high;
    int32_t low = read_number(&ahead, 16, 4, 4);
    if (low < 0xdc00 || low >= 0xe000)
        return high;
    *cursor = ahead;
    return 0x10000 + (high - 0xd800) * 0x400 + (low - 0xdc00);
}

static int32_t read_backslashed(struct cursor *cursor)
{
    struct cursor before = *cursor;
    int32_t character = next(cursor);

    switch (character) {
    case 'n':
    case 'r':
        return '\n';
    case 't':
        return '\t';
    case '\\':
    case '"':
    case '/':
        return character;
    case 'x':
        return read_bytes(cursor, "\\x");
    case 'u':
        return read_unit(cursor);
    case 'U':
        return read_number(cursor, 16, 8, 8);
    case '0':
    case '1':
        *cursor = before;
        return read_number(cursor, 8, 3, 3);
    default:
        return NONE;
    }
}

static bool introduces(int32_t character)
{
    return character == '\\' || character == '%' || character == '&';
}

/* Most introducers in source code are operators, as the next byte tells. */
static bool may_follow(const struct cursor *cursor, int32_t introducer)
{
    if (cursor->at == cursor->end)
        return false;
    unsigned char byte = (unsigned char)*cursor->at;

    if (introduces(byte) || introducer == '\\')
        return true;
    return introducer == '%' ? isxdigit(byte) : isalpha(byte) || byte == '#';
}

static int32_t next(struct cursor *cursor)
{
    if (cursor->at == cursor->end)
        return NONE;
    uint32_t raw = (unsigned char)*cursor->at;
    size_t size =
        raw < 0x80 ? 1 : asb_text_decode(cursor->at, (size_t)(cursor->end - cursor->at), &raw);
    int32_t character = size ? (int32_t)raw : REPLACEMENT;

    cursor->at += size ? size : 1;
    for (unsigned depth = 0;
         depth < cursor->depth && introduces(character) && may_follow(cursor, character); depth++) {
        struct cursor below = {cursor->at, cursor->end, depth};
        int32_t meant = character == '&'   ? read_entity(&below)
                        : character == '%' ? read_bytes(&below, "%")
                                           : read_backslashed(&below);

        if (meant != NONE) {
            character = meant;
            cursor->at = below.at;
        }
    }
    return character;
}

struct asb_character asb_character_read(const char *text, size_t length)
{
    struct cursor cursor = {text, text + length, ASB_INJECTION_DEPTH};
    uint32_t value = (uint32_t)next(&cursor);
    uint32_t size = (uint32_t)(cursor.at - text);

    return (struct asb_character){value, size, size > 1 && introduces(text[0])};
}
