/*
 * Finds the few places worth a matcher's time. Each rule is filed under its opening: the four bytes
 * that it starts with, case aside. An opening holds two grams of three bytes, so trying the gram at
 * every other position against a Bloom filter misses none. Unlike the nibble tables of filters that
 * only shuffle, this stays selective with thousands of openings.
 */
#pragma once

#include "base/attributes.h"

#include <stddef.h>
#include <stdint.h>

enum {
    ASB_OPENING_BYTES = 4,
    ASB_PREFILTER_WORD_BITS = 11,
    ASB_PREFILTER_CHAIN_BITS = 9,
    /* A search reads, but takes no notice of, this many bytes past its last position. */
    ASB_PREFILTER_OVERREAD = 144,
};

enum asb_engine {
    ASB_ENGINE_PORTABLE,
    ASB_ENGINE_AVX2,
};

struct asb_prefilter_entry {
    uint32_t opening;
    uint32_t mask; /* the bits of `opening` that count */
    uint32_t rule;
    uint32_t next; /* one more than an index; 0 ends the chain */
};

/* A zeroed prefilter is empty and portable. */
struct asb_prefilter {
    enum asb_engine engine;
    uint32_t grams[1 << ASB_PREFILTER_WORD_BITS];    /* Bloom filters: the first test, */
    uint32_t openings[1 << ASB_PREFILTER_WORD_BITS]; /* and the second */
    uint32_t chains[1 << ASB_PREFILTER_CHAIN_BITS];
    struct asb_prefilter_entry *entries;
    size_t count;
};

/* The fastest engine that this processor runs. */
enum asb_engine asb_prefilter_best_engine(void);

/* Files `rule` under `opening`. If that has only three bytes, any ASCII byte may follow them. */
ASB_MUST_CHECK int asb_prefilter_add(struct asb_prefilter *filter, const char *opening,
                                     uint32_t rule);

/* Calls `visit` for each position in [from, to) and each rule whose opening stands there. */
typedef void asb_prefilter_visitor(void *context, size_t at, uint32_t rule);
void asb_prefilter_search(const struct asb_prefilter *filter, const unsigned char *bytes,
                          size_t from, size_t to, asb_prefilter_visitor *visit, void *context);

void asb_prefilter_release(struct asb_prefilter *filter);
