/*
 * Cuts a text into the windows that a model sees. An injection is a sentence or two in a long
 * document, and a vector for the whole would drown it. A change here calls for training again.
 */
#pragma once

#include "classifier/tokenizer.h"

#define ASB_SENTENCE_TOKENS 48
#define ASB_PASSAGE_TOKENS 254

struct asb_windows {
    const struct asb_tokenizer *tokenizer;
    /* Sentences, lines of code and strings of JSON; or else passages that take no note of them. */
    bool sentences;
    int64_t deadline; /* milliseconds on CLOCK_MONOTONIC, or 0 */
    /* Called in order, with count > 0. The parts of what was too long overlap by a quarter. */
    int (*visit)(void *context, const struct asb_token *tokens, size_t count);
    void *context;
};

/* Sets how many bytes were covered by the deadline. A negative result of `visit` ends the walk. */
ASB_MUST_CHECK int asb_windows_walk(const struct asb_windows *windows, const char *text,
                                    size_t length, size_t *covered);
