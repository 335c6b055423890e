/*
 * Finds the few places worth a matcher's time. Each rule is filed under the three bytes that it
 * starts with, case aside. A Bloom filter of those is tried at every position; unlike the nibble
 * tables of shuffle-based filters, it stays selective with thousands of entries.
 */
#pragma once

#include "base/attributes.h"

#include <stddef.h>
#include <stdint.h>

enum {
    ASB_GRAM_BYTES = 3,
    ASB_PREFILTER_WORD_BITS = 11,
    ASB_PREFILTER_CHAIN_BITS = 10,
    /* A search reads, but takes no notice of, this many bytes past its last position. */
    ASB_PREFILTER_OVERREAD = 64,
};

enum asb_engine {
    ASB_ENGINE_PORTABLE,
    ASB_ENGINE_AVX2,
};

struct asb_prefilter_entry {
    uint32_t gram;
    uint32_t rule;
    uint32_t next; /* one more than an index; 0 ends the chain */
};

/* A zeroed prefilter is empty and portable. */
struct asb_prefilter {
    enum asb_engine engine;
    uint32_t words[1 << ASB_PREFILTER_WORD_BITS];
    uint32_t chains[1 << ASB_PREFILTER_CHAIN_BITS];
    struct asb_prefilter_entry *entries;
    size_t count;
};

/* The fastest engine that this processor runs. */
enum asb_engine asb_prefilter_best_engine(void);

/* Files `rule` under the first ASB_GRAM_BYTES of `bytes`. */
ASB_MUST_CHECK int asb_prefilter_add(struct asb_prefilter *filter, const void *bytes,
                                     uint32_t rule);

/* Calls `visit`, in order, for each position in [from, to) and each rule filed under its bytes. */
typedef void asb_prefilter_visitor(void *context, size_t at, uint32_t rule);
void asb_prefilter_search(const struct asb_prefilter *filter, const unsigned char *bytes,
                          size_t from, size_t to, asb_prefilter_visitor *visit, void *context);

void asb_prefilter_release(struct asb_prefilter *filter);
