/* BERT's WordPiece tokenizer, as a tokenizer.json describes it. */
#pragma once

#include "base/error.h"
#include "base/map.h"

#include <stdbool.h>
#include <stdint.h>

struct asb_tokenizer {
    struct asb_map pieces;
    size_t longest_piece; /* in bytes */
    int32_t unknown, first, last;
    bool lowercase, strip_accents, split_chinese;
};

struct asb_token {
    int32_t id;
    uint32_t start, end; /* bytes of the whole word that it is a piece of */
    bool opens_word;     /* the first piece of a word that starts with a letter */
};

struct asb_tokens {
    struct asb_token *items;
    size_t count, capacity;
};

/* Refuses, with -ENOTSUP, a tokenizer that this one would not reproduce. */
ASB_MUST_CHECK int asb_tokenizer_load(struct asb_tokenizer *tokenizer, const char *json,
                                      size_t length, struct asb_error *error);
void asb_tokenizer_release(struct asb_tokenizer *tokenizer);

/*
 * Appends the tokens of the bytes from `start` to `end`. What is not UTF-8 is dropped. The name of
 * a special token, such as [SEP], is plain text: the text's author has no say in the framing.
 */
ASB_MUST_CHECK int asb_tokenize(const struct asb_tokenizer *tokenizer, const char *text,
                                size_t start, size_t end, struct asb_tokens *tokens);
void asb_tokens_release(struct asb_tokens *tokens);
