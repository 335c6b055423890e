/* What the outputs of a user's own classifier mean. */
#pragma once

#include "base/buffer.h"
#include "classifier/runtime.h"

struct asb_labels {
    size_t count; /* 0 if none are named */
    size_t harmless;
};

/* Reads id2label from a config.json. Exactly one of several labels must say "harmless". */
ASB_MUST_CHECK int asb_labels_read(struct asb_labels *labels, const struct asb_buffer *config,
                                   struct asb_error *error);

/* The probability of anything but the harmless label, from one row of logits. */
ASB_MUST_CHECK int asb_labels_weigh(const struct asb_labels *labels,
                                    const struct asb_tensor *logits, double *probability,
                                    struct asb_error *error);
