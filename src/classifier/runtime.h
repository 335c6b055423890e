/* One model in ONNX Runtime, which is loaded at run time and stays until the process ends. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "classifier/windows.h"

enum {
    ASB_INPUT_IDS,
    ASB_INPUT_MASK,
    ASB_INPUT_TYPES,
    ASB_INPUT_KINDS
};

struct asb_runtime {
    const struct asb_ort_api *api;
    void *environment, *session, *memory;
    void *result; /* of the latest run */
    char *output;
    size_t input_count;
    const char *input_names[ASB_INPUT_KINDS];
    int input_kinds[ASB_INPUT_KINDS];
};

/* Good until the next run. */
struct asb_tensor {
    const float *values;
    size_t rank;
    int64_t shape[3];
};

/* Starts no thread, so that what confines the caller afterwards confines all. */
ASB_MUST_CHECK int asb_runtime_load(struct asb_runtime *runtime, const struct asb_buffer *library,
                                    struct asb_error *error);
ASB_MUST_CHECK int asb_runtime_open(struct asb_runtime *runtime, const struct asb_buffer *model,
                                    struct asb_error *error);

/*
 * Gives the model's first output for at most ASB_PASSAGE_TOKENS tokens. There are no batches: a
 * quantised model scales by the whole input, so one window's score would depend on its neighbours.
 */
ASB_MUST_CHECK int asb_runtime_run(struct asb_runtime *runtime,
                                   const struct asb_tokenizer *tokenizer,
                                   const struct asb_token *tokens, size_t count,
                                   struct asb_tensor *output, struct asb_error *error);
