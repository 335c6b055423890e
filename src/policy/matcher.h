/*
 * One path pattern, compiled to an automaton that reads a path a component at a time. Bit i of a
 * set of states means that the first i parts have matched, so nothing is ever tried twice.
 */
#pragma once

#include "policy/paths.h"

#include <stdint.h>

#define ASB_MATCHER_PARTS_MAX 63

/* What a path's components look like, as a Bloom filter. Most patterns fail on it alone. */
struct asb_signature {
    uint64_t bits[32];
};

struct asb_matcher {
    struct asb_pattern pattern;
    /*
     * Globs for one component each, then NULL. A final "**" is stored as "**", "*". The same
     * allocation holds their text, and that of pattern.prefix.
     */
    const char **parts;
    unsigned count;
    unsigned fixed;   /* how many parts make up pattern.prefix */
    uint64_t deep;    /* which parts are "**" */
    bool folder_only; /* written with a final slash */
    unsigned key;     /* a bit in the signature of every path that it can match */
};

/* Keeps `text` and `origin` by reference. The message of an error does not repeat them. */
ASB_MUST_CHECK int asb_matcher_compile(struct asb_matcher *matcher, const char *text,
                                       struct asb_origin origin, const char *home,
                                       struct asb_error *error);

/* Makes a copy of a host pattern, with `place` for its prefix. */
ASB_MUST_CHECK int asb_matcher_move(struct asb_matcher *copy, const struct asb_matcher *original,
                                    const char *place, struct asb_error *error);

void asb_matcher_release(struct asb_matcher *matcher);

uint64_t asb_matcher_start(const struct asb_matcher *matcher);

/* The states reached by matching `name` with a part other than "**". */
uint64_t asb_matcher_spell(const struct asb_matcher *matcher, uint64_t states, const char *name,
                           size_t length);

/* All the states that follow `states`, given what asb_matcher_spell() made of them. */
uint64_t asb_matcher_follow(const struct asb_matcher *matcher, uint64_t states, uint64_t spelled);

static inline uint64_t asb_matcher_final(const struct asb_matcher *matcher)
{
    return (uint64_t)1 << matcher->count;
}

/* Whether every path that goes on from `states` matches. */
bool asb_matcher_takes_rest(const struct asb_matcher *matcher, uint64_t states);

/* Adds the components of `path` to a zeroed or earlier signature, and returns their number. */
size_t asb_signature_add(struct asb_signature *signature, const char *path);

static inline bool asb_signature_has(const struct asb_signature *signature, unsigned key)
{
    return signature->bits[key / 64] >> (key % 64) & 1;
}
