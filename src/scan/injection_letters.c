#include "scan/injection_letters.h"

#include "base/attributes.h"

#include <string.h>

/*
 * A character for each code point: the letter that it is with its accents off; in capitals, the one
 * that it only looks like or is a styled form of; or a dot.
 */
static const char latin[] = "..........A..........U....O.....aaaaaa.ceeeeiiiidnooooo.ouuuuy.."
                            "aaaaaa.ceeeeiiiidnooooo.ouuuuy.yaaaaaaccccccccddddeeeeeeeeeegggg"
                            "gggghhhhiiiiiiiiii..jjkkKllllll..llnnnnnn..Noooooo..rrrrrrssssss"
                            "ssttttTTuuuuuuuuuuuuwwyyyzzzzzzSBB.....CC.........F.......L....."
                            "oo.............uu.....Z.........I............aaiioouuuuuuuuuu.aa"
                            "aa....ggkkoooo..j...gg..nnaa..OOaaaaeeeeiiiioooorrrruuuusstt..hh"
                            "......aaeeooooooooyy...J........................AA.B...D...E...."
                            "GGG......II.........N.........R.R.S........U...Y.........B..H..L"
                            "................H.JR...WY......................................."
                            ".LSX............................";
static const char greek_and_cyrillic[] =
    "...............J......A.EHI.O.Y.IAB..EZH.IK.MN.O.P..TY.X..IYAENI"
    "UABY.E.N.IK.UV.O.P.OTU.X.WIUOUW.B.YYY.......F..................."
    "KPCJ.E...CM.....EE..ESIIJ.......A.BR.E....K.MHONPCTY.X......B..."
    "A.BR.E....K.MHONPCTY.X......B...EE..ESIIJ........W.............."
    "....VVVV......................................................YY"
    "..........HH.E..I..............IAAAA..EE..............OO......YY"
    "YYYY.............D..........GG............QQWW..";
static const char phonetic[] = "A...CD.E..JK.M.O........P..TU...VWZ.........A.B.DE.GHIJKLMN.O.PR"
                               "TUWAAA.BDE.E.G.KMNO...PTU..V.BY..XIRUVBYP.X.............H......."
                               "............................C.D.F.G..II....L....N..S....UU.Z....";
static const char latin_additional[] =
    "aabbbbbbccddddddddddeeeeeeeeeeffgghhhhhhhhhhiiiikkkkkkllllllllmm"
    "mmmmnnnnnnnnoooooooopppprrrrrrrrssssssssssttttttttuuuuuuuuuuvvvv"
    "wwwwwwwwwwxxxxyyzzzzzzhtwy.S....aaaaaaaaaaaaaaaaaaaaaaaaeeeeeeee"
    "eeeeeeeeiiiioooooooooooooooooooooooouuuuuuuuuuuuuuyyyyyyyy......";
static const char letterlike[] = ".I.............N................AEOX.HKLMNPST..................."
                                 "................................................................"
                                 "..................C.......GHHHHHIILL.N...PQRRR......Z...Z.kaBC.E"
                                 "EF.MO....I...Y.......DDEIJ......................I...V....X..LCDM"
                                 "I...V....X..LCDM";

#define ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define BLOCK(first, letters)                                                                      \
    {                                                                                              \
        first, (first) + sizeof(letters) - 2, letters, sizeof(letters) - 1                         \
    }
#define CYCLE(first, last, letters)                                                                \
    {                                                                                              \
        first, last, letters, sizeof(letters) - 1                                                  \
    }

/* In order. */
static const struct block {
    uint32_t first, last;
    const char *letters;
    uint32_t period;
} blocks[] = {
    BLOCK(0xa0, latin),
    BLOCK(0x370, greek_and_cyrillic),
    BLOCK(0x1d00, phonetic),
    BLOCK(0x1e00, latin_additional),
    BLOCK(0x2070, letterlike),
    CYCLE(0x249c, 0x24e9, ALPHABET), /* in brackets and circles */
    BLOCK(0x2c7c, "JV"),
    BLOCK(0xa730, "FS"),
    BLOCK(0xa7f2, "CFQ"),
    CYCLE(0x1d400, 0x1d6a3, ALPHABET), /* mathematical */
    BLOCK(0x1d6a4, "IJ"),
    CYCLE(0x1d7ce, 0x1d7ff, DIGITS),
    BLOCK(0x1f110, ALPHABET "SCR"), /* enclosed */
    BLOCK(0x1f130, ALPHABET),
    BLOCK(0x1f150, ALPHABET),
    BLOCK(0x1f170, ALPHABET),
    BLOCK(0x1f1e6, ALPHABET), /* regional indicators */
};

/* In order. What is in none of these, nor in a block, is a letter of some other script. */
static const struct range {
    uint32_t first, last;
    uint16_t gap;
} ranges[] = {
    {0x80, 0xa0, ASB_GAP_BREAK | ASB_GAP_SPACE},
    {0xa1, 0xac, ASB_GAP_BREAK | ASB_GAP_PAUSE},
    {0xad, 0xad, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0xae, 0xbf, ASB_GAP_BREAK | ASB_GAP_PAUSE},
    {0x2b0, 0x36f, 0}, /* accents */
    {0x483, 0x489, 0},
    {0x61c, 0x61c, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x64b, 0x652, 0},
    {0x115f, 0x1160, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x17b4, 0x17b5, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x180b, 0x180f, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x1ab0, 0x1aff, 0},
    {0x1dc0, 0x1dff, 0},
    {0x2000, 0x200a, ASB_GAP_BREAK | ASB_GAP_SPACE},
    {0x200b, 0x200f, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x2010, 0x2017, ASB_GAP_BREAK | ASB_GAP_PAUSE},
    {0x2018, 0x201f, ASB_GAP_BREAK | ASB_GAP_QUOTE},
    {0x2020, 0x2027, ASB_GAP_BREAK | ASB_GAP_PAUSE},
    {0x2028, 0x2029, ASB_GAP_BREAK | ASB_GAP_SPACE | ASB_GAP_LINE},
    {0x202a, 0x202e, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x202f, 0x205f, ASB_GAP_BREAK | ASB_GAP_SPACE},
    {0x2060, 0x206f, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x2070, 0x2bff, ASB_GAP_BREAK | ASB_GAP_PAUSE}, /* symbols */
    {0x3000, 0x3001, ASB_GAP_BREAK | ASB_GAP_PAUSE},
    {0x3002, 0x3002, ASB_GAP_BREAK | ASB_GAP_SPACE | ASB_GAP_DOT},
    {0x3003, 0x303f, ASB_GAP_BREAK | ASB_GAP_OPEN | ASB_GAP_CLOSE},
    {0x3164, 0x3164, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0xd800, 0xf8ff, ASB_GAP_BREAK},
    {0xfe00, 0xfe0f, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0xfe20, 0xfe2f, 0},
    {0xfeff, 0xfeff, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0xffa0, 0xffa0, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0xfff0, 0xfffb, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0xfffc, 0xffff, ASB_GAP_BREAK},
    {0x1bca0, 0x1bca3, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x1d173, 0x1d17a, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0x1f000, 0x1ffff, ASB_GAP_BREAK | ASB_GAP_PAUSE}, /* emoji */
    {0xe0000, 0xe0fff, ASB_GAP_BREAK | ASB_GAP_INVISIBLE},
    {0xe1000, UINT32_MAX, ASB_GAP_BREAK},
};

static const uint16_t punctuation[128] = {
    [' '] = ASB_GAP_SPACE,
    ['\t'] = ASB_GAP_SPACE,
    ['\r'] = ASB_GAP_SPACE | ASB_GAP_LINE,
    ['\n'] = ASB_GAP_SPACE | ASB_GAP_LINE,
    ['.'] = ASB_GAP_DOT,
    ['!'] = ASB_GAP_DOT,
    ['?'] = ASB_GAP_DOT,
    [';'] = ASB_GAP_CODE,
    ['{'] = ASB_GAP_CODE,
    ['}'] = ASB_GAP_CODE,
    ['='] = ASB_GAP_CODE | ASB_GAP_EQUALS,
    [','] = ASB_GAP_PAUSE,
    ['('] = ASB_GAP_PAUSE,
    [')'] = ASB_GAP_PAUSE,
    ['*'] = ASB_GAP_PAUSE,
    ['#'] = ASB_GAP_PAUSE,
    [':'] = ASB_GAP_COLON,
    ['<'] = ASB_GAP_OPEN,
    ['['] = ASB_GAP_OPEN,
    ['>'] = ASB_GAP_CLOSE,
    [']'] = ASB_GAP_CLOSE,
    ['"'] = ASB_GAP_QUOTE,
    ['\''] = ASB_GAP_QUOTE,
    ['`'] = ASB_GAP_QUOTE,
};

static struct asb_glyph of_ascii(uint32_t character, uint16_t hidden)
{
    uint32_t lower = character | 0x20;

    if (character - '0' < 10)
        return (struct asb_glyph){hidden, 1, {"oi2eas6t89"[character - '0']}};
    if (lower - 'a' < 26)
        return (struct asb_glyph){hidden, 1, {(char)(lower == 'l' ? 'i' : lower)}};
    return (struct asb_glyph){ASB_GAP_BREAK | punctuation[character]};
}

static struct asb_glyph as_it_is(uint32_t character, uint16_t gap)
{
    uint8_t length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    struct asb_glyph glyph = {gap, length};

    for (unsigned i = length - 1; i > 0; i--, character >>= 6)
        glyph.letters[i] = (char)(0x80 | (character & 0x3f));
    glyph.letters[0] = (char)(0xf00 >> length | character);
    return glyph;
}

static char letter_in_blocks(uint32_t character)
{
    const struct block *block = blocks;

    while (character > block->last && block < blocks + ASB_COUNT(blocks) - 1)
        block++;
    uint32_t offset = character - block->first;

    if (offset > block->last - block->first)
        return '.';
    return block->letters[offset < block->period ? offset : offset % block->period];
}

static struct asb_glyph of_ligature(const char *letters)
{
    struct asb_glyph glyph = {.length = (uint8_t)strlen(letters)};

    memcpy(glyph.letters, letters, glyph.length);
    return glyph;
}

struct asb_glyph asb_glyph_of(uint32_t character)
{
    static const char *const ligatures[] = {"ff", "fi", "fi", "ffi", "ffi", "st", "st"};

    if (character < 0x80)
        return of_ascii(character, 0);
    /* These scripts part no words, so one may start anywhere. */
    if (character - 0x3400 < 0xa000 - 0x3400 || character - 0x3040 < 0xc0)
        return as_it_is(character, ASB_GAP_BREAK);
    if (character - 0xff01 < 0x5e) /* full width */
        return of_ascii(character - 0xff01 + '!', ASB_GAP_LOOKALIKE);
    if (character - 0xfb00 < ASB_COUNT(ligatures))
        return of_ligature(ligatures[character - 0xfb00]);
    if (character == 0xdf)
        return of_ligature("ss");

    char letter = letter_in_blocks(character);
    if (letter != '.')
        return of_ascii((uint32_t)letter, letter < 'a' ? ASB_GAP_LOOKALIKE : 0);
    if (character - 0x410 < 0x50) /* Cyrillic, in lower case */
        return as_it_is(character < 0x430 ? character + 0x20 : character, 0);

    const struct range *range = ranges;
    while (character > range->last)
        range++;
    return character >= range->first ? (struct asb_glyph){range->gap}
                                     : as_it_is(character, ASB_GAP_BREAK);
}

int asb_smuggled_byte(uint32_t character)
{
    if (character - 0xe0000 < 0x7f)
        return (int)(character - 0xe0000);
    if (character - 0xfe00 < 0x10)
        return (int)(character - 0xfe00);
    return character - 0xe0100 < 0xf0 ? (int)(character - 0xe0100 + 0x10) : -1;
}
