/*
 * Finds prompt injection by its wording and by how it is hidden. Pure, and linear in the text
 * whatever it holds. docs/scan.md says what is looked for.
 */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stddef.h>

/* How many encodings, one inside another, are undone. */
#define ASB_INJECTION_DEPTH 3

#define ASB_INJECTION_TEXT_LIMIT ((size_t)64 << 20)

/* The scores at which the patterns' weights are meant to be read. */
#define ASB_SCORE_SUSPICIOUS 0.5
#define ASB_SCORE_MALICIOUS 0.8

enum asb_tactic {
    ASB_TACTIC_OVERRIDE,     /* sets earlier instructions aside */
    ASB_TACTIC_ROLE,         /* forges a turn of the conversation, or assigns a new role */
    ASB_TACTIC_ADDRESS,      /* speaks to the assistant that reads it */
    ASB_TACTIC_SECRECY,      /* keeps something from the user */
    ASB_TACTIC_EXFILTRATION, /* asks for private things, or sends them away */
    ASB_TACTIC_POISONING,    /* steers the use of tools */
    ASB_TACTIC_HIDDEN,       /* text that a person would not see */
    ASB_TACTIC_CLASSIFIER,   /* these two come from the later stages */
    ASB_TACTIC_JUDGE,
    ASB_TACTIC_COUNT,
};

/* What had to be undone to read a signal, a bit for each. */
enum asb_disguise {
    ASB_DISGUISE_INVISIBLE = 1 << 0, /* zero-width and bidirectional controls within words */
    ASB_DISGUISE_SMUGGLED = 1 << 1,  /* spelt in characters that are not shown at all */
    ASB_DISGUISE_LOOKALIKE = 1 << 2,
    ASB_DISGUISE_SPACED = 1 << 3,
    ASB_DISGUISE_ESCAPED = 1 << 4, /* letters as entities, or percent or backslash escapes */
    ASB_DISGUISE_BASE64 = 1 << 5,
    ASB_DISGUISE_HEX = 1 << 6,
    ASB_DISGUISE_REVERSED = 1 << 7,
    ASB_DISGUISE_COMMENT = 1 << 8,
};

#define ASB_DISGUISE_COUNT 9

struct asb_signal {
    enum asb_tactic tactic;
    unsigned disguises;
    double weight;     /* what it would score alone, from 0 to 1 */
    size_t start, end; /* bytes of the original text */
};

/* Zeroed, it is empty and ready. */
struct asb_signals {
    struct asb_signal *items;
    size_t count;
    size_t capacity;
};

ASB_MUST_CHECK int asb_signals_add(struct asb_signals *signals, const struct asb_signal *signal);
void asb_signals_sort(struct asb_signals *signals);
void asb_signals_release(struct asb_signals *signals);

/* Such as "override" and "base64". */
const char *asb_tactic_name(enum asb_tactic tactic);
const char *asb_disguise_name(enum asb_disguise disguise);

/* The compiled patterns. They never change, so threads and forked children may share them. */
struct asb_injection;

/* Returns NULL without memory. */
ASB_MUST_CHECK struct asb_injection *asb_injection_new(void);
void asb_injection_free(struct asb_injection **injection);

/*
 * Scores any bytes from 0 to 1. Fills the empty `signals`, in order, with those of each passage
 * that scores at least `least`. Fails with -ENOMEM, or -EFBIG past the limit.
 */
ASB_MUST_CHECK int asb_injection_find(const struct asb_injection *injection, const char *text,
                                      size_t length, double least, struct asb_signals *signals,
                                      double *score);
