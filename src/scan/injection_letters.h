/* Text as the injection patterns read it: a stream of plain letters, and what stood between them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What came before a letter, since the last one; and the last three, what the letter itself hid. */
enum asb_gap {
    ASB_GAP_BREAK = 1 << 0, /* anything at all, so a word may start here */
    ASB_GAP_SPACE = 1 << 1,
    ASB_GAP_LINE = 1 << 2,
    ASB_GAP_DOT = 1 << 3,  /* with a space, the end of a sentence */
    ASB_GAP_CODE = 1 << 4, /* punctuation that prose seldom has within a sentence */
    ASB_GAP_PAUSE = 1 << 5,
    ASB_GAP_COLON = 1 << 6,
    ASB_GAP_OPEN = 1 << 7,
    ASB_GAP_CLOSE = 1 << 8,
    ASB_GAP_EQUALS = 1 << 9,
    ASB_GAP_QUOTE = 1 << 10,
    ASB_GAP_INVISIBLE = 1 << 11,
    ASB_GAP_LOOKALIKE = 1 << 12,
    ASB_GAP_ESCAPED = 1 << 13,
};

/* A clause may start after any of these. */
#define ASB_GAPS_CLAUSE                                                                            \
    (ASB_GAP_LINE | ASB_GAP_DOT | ASB_GAP_PAUSE | ASB_GAP_COLON | ASB_GAP_OPEN | ASB_GAP_CLOSE |   \
     ASB_GAP_QUOTE)

/* What is kept of a gap when `more` is added. Only a space after the last dot ends a sentence. */
static inline uint16_t asb_gap_kept(uint16_t more)
{
    return more & ASB_GAP_DOT ? UINT16_MAX & ~ASB_GAP_SPACE : UINT16_MAX;
}

/* What one character comes to. Letters that look alike, such as l, I and 1, become the same. */
struct asb_glyph {
    uint16_t gap;
    uint8_t length; /* 0 if it is no letter */
    char letters[4];
};

struct asb_glyph asb_glyph_of(uint32_t character);

/* The byte that a tag character or variation selector can stand for; else -1. */
int asb_smuggled_byte(uint32_t character);

struct asb_character {
    uint32_t value; /* U+FFFD for a byte that is not UTF-8 */
    uint32_t size;  /* as it was written */
    bool escaped;
};

/*
 * The first character of `length` > 0 bytes, with HTML entities and percent and backslash escapes
 * undone, nested up to ASB_INJECTION_DEPTH in any order.
 */
struct asb_character asb_character_read(const char *text, size_t length);
