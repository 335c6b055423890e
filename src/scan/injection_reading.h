/*
 * One pass over one text, as the parts of the injection scanner share it. The text is squeezed into
 * letters, a block at a time, so that neither spacing nor punctuation can hide a phrase. What is
 * encoded is decoded, and gets a pass of its own.
 */
#pragma once

#include "base/buffer.h"
#include "scan/injection.h"
#include "scan/injection_letters.h"
#include "scan/injection_lexicon.h"

enum {
    ASB_LETTERS_BEHIND = 256, /* more than any pattern's gap */
    ASB_LETTERS_AHEAD = ASB_PHRASE_MAX + 1,
    ASB_LETTERS_HELD = 2560,
    ASB_LETTERS_SLACK = 16, /* for what one character can add */
};

struct asb_use {
    uint8_t pattern;
    uint8_t step;
};

/* A byte that stands for itself, as a letter or a gap. Zeroed for those that need a closer look. */
struct asb_plain_byte {
    uint16_t gap;
    uint16_t kept; /* of the gap so far */
    uint16_t letter;
    uint16_t is_letter;
};

struct asb_injection {
    struct asb_plain_byte bytes[256];
    struct asb_glyph pairs[0x800]; /* the characters that take two bytes */
    struct asb_lexicon lexicon;
    struct asb_use uses[ASB_LURES_MAX * ASB_STEPS_MAX * 2];
    uint16_t first_use[ASB_SENSE_COUNT + 1];
};

/* How far a pattern has matched. Letters are counted from the start of the text. */
struct asb_progress {
    uint32_t until; /* the letter after its last phrase; 0 if it has not */
    uint32_t start; /* the byte of its first */
    uint16_t disguises;
    bool hedged;
};

struct asb_place_in_text {
    uint32_t at;
    uint32_t gap;
};

struct asb_reading {
    const struct asb_injection *injection;
    const char *text;
    size_t length;
    unsigned depth;
    struct asb_signals *signals;
    int status;

    size_t base64_until; /* bytes before these have been tried as such */
    size_t hex_until;
    size_t comment_start, comment_end; /* of the latest HTML comment */
    uint32_t hedge_until, mention_until;
    struct asb_progress progress[ASB_LURES_MAX][ASB_STEPS_MAX - 1];

    uint32_t passed; /* letters that are no longer held */
    uint32_t count;
    /* The rest is not cleared. */
    struct asb_place_in_text places[ASB_LETTERS_HELD + ASB_LETTERS_SLACK];
    unsigned char letters[ASB_LETTERS_HELD + ASB_LETTERS_SLACK + ASB_PHRASE_MAX];
};

/* Appends the text's signals, in no order. */
ASB_MUST_CHECK int asb_injection_read(const struct asb_injection *injection, const char *text,
                                      size_t length, unsigned depth, struct asb_signals *signals);

/* Matches the phrases that start at the held letters [from, to). */
void asb_reading_match(struct asb_reading *reading, size_t from, size_t to);

/* Notes a signal, and adds to its weight if it was disguised. */
void asb_reading_note(struct asb_reading *reading, struct asb_signal signal);

/* As asb_reading_note() for a signal whose span is yet to take in the rest of its sentence. */
void asb_reading_note_sentence(struct asb_reading *reading, struct asb_signal signal);

/* Reads `decoded`, and gives what it finds the span and disguise of `source`. */
void asb_reading_nest(struct asb_reading *reading, const struct asb_buffer *decoded,
                      struct asb_signal source);

/* Each reads the run of digits around the byte `at`, if it decodes to text. */
void asb_reading_try_base64(struct asb_reading *reading, size_t at);
void asb_reading_try_hex(struct asb_reading *reading, size_t at);
