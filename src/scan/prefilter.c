#include "scan/prefilter.h"

#include "base/list.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    BLOCK = 32, /* positions tried at once */
    GRAM_MASK = 0xffffff,
    ANY_CASE = 0x202020,
    MULTIPLIER = 0x2c9277b5,
    /* The top of a hash picks a word, and the next two groups of five bits pick bits in it. */
    WORD_SHIFT = 32 - ASB_PREFILTER_WORD_BITS,
    FIRST_SHIFT = WORD_SHIFT - 5,
    SECOND_SHIFT = FIRST_SHIFT - 5,
    CHAIN_SHIFT = 32 - ASB_PREFILTER_CHAIN_BITS,
};

/* Reads one byte more than it uses. */
static uint32_t gram_at(const unsigned char *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof word);
    return (le32toh(word) & GRAM_MASK) | ANY_CASE;
}

static uint32_t bits_of(uint32_t hash)
{
    return 1U << (hash >> FIRST_SHIFT & 31) | 1U << (hash >> SECOND_SHIFT & 31);
}

/* Returns a bit for each of BLOCK positions that passes the filter. */
static uint32_t try_block_portable(const uint32_t *words, const unsigned char *bytes)
{
    uint32_t passed = 0;

#pragma GCC unroll 8
    for (unsigned i = 0; i < BLOCK; i++) {
        uint32_t hash = gram_at(bytes + i) * MULTIPLIER;
        uint32_t word = words[hash >> WORD_SHIFT];

        if (__builtin_expect(word >> (hash >> FIRST_SHIFT & 31) & 1, 0))
            passed |= (word >> (hash >> SECOND_SHIFT & 31) & 1) << i;
    }
    return passed;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static uint32_t try_block_avx2(const uint32_t *words,
                                                               const unsigned char *bytes)
{
    /* Spreads ten bytes over eight lanes, three to a lane; -1 gives a zero. */
    const __m256i spread = _mm256_setr_epi8(0, 1, 2, -1, 1, 2, 3, -1, 2, 3, 4, -1, 3, 4, 5, -1, 4,
                                            5, 6, -1, 5, 6, 7, -1, 6, 7, 8, -1, 7, 8, 9, -1);
    const __m256i five_bits = _mm256_set1_epi32(31);
    uint32_t passed = 0;

#pragma GCC unroll 4
    for (unsigned i = 0; i < BLOCK; i += 8) {
        __m256i text = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(bytes + i)));
        __m256i gram = _mm256_shuffle_epi8(text, spread) | _mm256_set1_epi32(ANY_CASE);
        __m256i hash = _mm256_mullo_epi32(gram, _mm256_set1_epi32(MULTIPLIER));
        __m256i word =
            _mm256_i32gather_epi32((const int *)words, _mm256_srli_epi32(hash, WORD_SHIFT), 4);
        __m256i first = _mm256_srlv_epi32(word, _mm256_srli_epi32(hash, FIRST_SHIFT) & five_bits);
        __m256i second = _mm256_srlv_epi32(word, _mm256_srli_epi32(hash, SECOND_SHIFT) & five_bits);
        __m256i both = _mm256_slli_epi32(first & second, 31);

        passed |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(both)) << i;
    }
    return passed;
}
#endif

enum asb_engine asb_prefilter_best_engine(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return ASB_ENGINE_AVX2;
#endif
    return ASB_ENGINE_PORTABLE;
}

static uint32_t try_block(const struct asb_prefilter *filter, const unsigned char *bytes)
{
#ifdef __x86_64__
    if (filter->engine == ASB_ENGINE_AVX2)
        return try_block_avx2(filter->words, bytes);
#endif
    return try_block_portable(filter->words, bytes);
}

int asb_prefilter_add(struct asb_prefilter *filter, const void *bytes, uint32_t rule)
{
    unsigned char padded[sizeof(uint32_t)] = {0};

    memcpy(padded, bytes, ASB_GRAM_BYTES);
    uint32_t gram = gram_at(padded);
    uint32_t hash = gram * MULTIPLIER;
    uint32_t *chain = &filter->chains[hash >> CHAIN_SHIFT];

    /* A rule's grams are added together, so a repeat is at the head of its chain. */
    if (*chain && filter->entries[*chain - 1].gram == gram &&
        filter->entries[*chain - 1].rule == rule)
        return 0;
    if (asb_array_grow(&filter->entries, filter->count, sizeof *filter->entries) < 0)
        return -ENOMEM;
    filter->entries[filter->count++] = (struct asb_prefilter_entry){gram, rule, *chain};
    *chain = filter->count;
    filter->words[hash >> WORD_SHIFT] |= bits_of(hash);
    return 0;
}

void asb_prefilter_search(const struct asb_prefilter *filter, const unsigned char *bytes,
                          size_t from, size_t to, asb_prefilter_visitor *visit, void *context)
{
    for (size_t block = from; block < to; block += BLOCK) {
        uint32_t passed = try_block(filter, bytes + block);

        if (to - block < BLOCK)
            passed &= (1U << (to - block)) - 1;
        for (; passed; passed &= passed - 1) {
            size_t at = block + __builtin_ctz(passed);
            uint32_t gram = gram_at(bytes + at);

            for (uint32_t link = filter->chains[gram * MULTIPLIER >> CHAIN_SHIFT]; link;) {
                const struct asb_prefilter_entry *entry = &filter->entries[link - 1];

                if (entry->gram == gram)
                    visit(context, at, entry->rule);
                link = entry->next;
            }
        }
    }
}

void asb_prefilter_release(struct asb_prefilter *filter)
{
    if (filter->entries)
        explicit_bzero(filter->entries, filter->count * sizeof *filter->entries);
    free(filter->entries);
    explicit_bzero(filter, sizeof *filter);
}
