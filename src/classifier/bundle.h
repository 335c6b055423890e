/* The files that set-up installs, and their hashes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define ASB_RUNTIME_VERSION "1.23.2"
#define ASB_ENCODER_REPOSITORY "Xenova/all-MiniLM-L6-v2"
#define ASB_ENCODER_REVISION "751bff37182d3f1213fa05d7196b954e230abad9"

/* More than any of them has. */
#define ASB_PART_LIMIT ((size_t)64 << 20)

enum asb_part {
    ASB_PART_RUNTIME,
    ASB_PART_ENCODER,
    ASB_PART_TOKENIZER,
    ASB_PART_COUNT
};

/* Its path in the makers' wheel or repository. It is installed under the last component. */
const char *asb_part_origin(enum asb_part part);
const char *asb_part_name(enum asb_part part);

/* -EBADMSG unless `bytes`, which came from `where`, are the pinned ones. */
ASB_MUST_CHECK int asb_part_check(enum asb_part part, const struct asb_buffer *bytes,
                                  const char *where, struct asb_error *error);

/* Reads a regular file whole, up to the buffer's limit. */
ASB_MUST_CHECK int asb_read_model_file(const char *folder, const char *name,
                                       struct asb_buffer *bytes, struct asb_error *error);

/*
 * Reads an installed part and checks it. This happens at every start, because one of them is code
 * that runs before confinement, and the folder might lie in a workspace.
 */
ASB_MUST_CHECK int asb_part_read(enum asb_part part, const char *folder, struct asb_buffer *bytes,
                                 struct asb_error *error);
