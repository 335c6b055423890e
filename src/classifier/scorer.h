/* A model with its tokenizer: our head on the encoder, or a user's own classifier. */
#pragma once

#include "classifier/labels.h"

struct asb_scorer {
    struct asb_tokenizer tokenizer;
    struct asb_runtime runtime;
    bool custom;
    struct asb_labels labels; /* if `custom` */
    const char *name;
    double suspicious, malicious;
};

/* `folder` holds the bundle; `custom` may be NULL. What is loaded stays until the process ends. */
ASB_MUST_CHECK int asb_scorer_load(struct asb_scorer *scorer, const char *folder,
                                   const char *custom, struct asb_error *error);

ASB_MUST_CHECK int asb_scorer_weigh(struct asb_scorer *scorer, const struct asb_token *tokens,
                                    size_t count, size_t text_size, double *probability,
                                    struct asb_error *error);
