/* Our head, which training/head.py writes: one hidden layer over a window's mean state. */
#pragma once

#include "classifier/runtime.h"

struct asb_head {
    const char *name;
    unsigned layers; /* of the encoder, whose later ones it has no use for */
    double suspicious, malicious;
};

ASB_MUST_CHECK int asb_head_describe(struct asb_head *head, struct asb_error *error);

/* `text_size` is that of the whole text, in bytes. */
ASB_MUST_CHECK int asb_head_weigh(const struct asb_tensor *states, size_t text_size,
                                  double *probability, struct asb_error *error);
