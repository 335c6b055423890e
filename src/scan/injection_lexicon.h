/*
 * The phrases, spelt in plain letters and indexed by their first few. The scrubber's prefilter goes
 * by three bytes, which in prose rules out too little.
 */
#pragma once

#include "base/buffer.h"
#include "scan/injection_phrases.h"

#include <string.h>

enum {
    ASB_PHRASE_MAX = 95, /* letters; so many can be read from wherever one is looked for */
    ASB_LEXICON_BITS = 16,
    ASB_LEXICON_CHAIN_BITS = 12,
};

struct asb_phrase {
    uint32_t offset; /* in `spellings` */
    uint8_t length;
    uint8_t breaks; /* between its own words */
    uint8_t sense;
    bool foreign;    /* not all ASCII */
    uint16_t before; /* one of these gaps must be there */
    uint16_t after;  /* likewise, unless it is 0 */
    uint16_t next;   /* in its chain, from 1; or 0 */
};

struct asb_lexicon {
    struct asb_buffer spellings;
    struct asb_phrase *phrases;
    size_t count;
    /* The first is by four letters, and the second by eight for the phrases that have them. */
    struct asb_lexicon_index {
        uint64_t present[(1 << ASB_LEXICON_BITS) / 64];
        uint16_t chains[1 << ASB_LEXICON_CHAIN_BITS];
    } indexes[2];
};

/* Fills a zeroed lexicon. Release it even on failure. */
ASB_MUST_CHECK int asb_lexicon_compile(struct asb_lexicon *lexicon);
void asb_lexicon_release(struct asb_lexicon *lexicon);

static inline uint32_t asb_lexicon_hash(const unsigned char *letters, unsigned index)
{
    uint32_t four;
    uint64_t eight = 0;

    memcpy(&four, letters, sizeof four);
    if (index > 0)
        memcpy(&eight, letters, sizeof eight);
    return (uint32_t)((index > 0 ? eight : four) * 0x9e3779b97f4a7c15U >> (64 - ASB_LEXICON_BITS));
}

/* 1 if a phrase may start here, else 0. */
static inline unsigned asb_lexicon_may_hold(const struct asb_lexicon *lexicon,
                                            const unsigned char *letters)
{
    uint32_t four = asb_lexicon_hash(letters, 0);
    uint32_t eight = asb_lexicon_hash(letters, 1);

    return (lexicon->indexes[0].present[four / 64] >> four % 64 |
            lexicon->indexes[1].present[eight / 64] >> eight % 64) &
           1;
}

/* The next phrase of an index that `letters` start with. `last` is NULL at first. */
const struct asb_phrase *asb_lexicon_next(const struct asb_lexicon *lexicon, unsigned index,
                                          const unsigned char *letters,
                                          const struct asb_phrase *last);
