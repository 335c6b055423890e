/* An event's stored form, one JSON object in RFC 8785 form, written and read without Jansson. */
#pragma once

#include "base/buffer.h"
#include "crypto/sha256.h"
#include "ledger/event.h"

#define ASB_LINE_MAX_BYTES ((size_t)256 << 10)

/* Appends the stored form. `prev` is the leaf hash of the event before. */
void asb_line_encode(struct asb_buffer *out, const struct asb_event *event,
                     const uint8_t prev[ASB_SHA256_SIZE]);

/* A decoded line. A zeroed one is ready, and reusing it spares allocations. */
struct asb_line {
    struct asb_event event;
    uint8_t prev[ASB_SHA256_SIZE];
    const char *bytes; /* what was decoded; not owned */
    size_t length;
    size_t prev_at; /* where the digits of `prev` start in `bytes` */
    struct asb_buffer strings;
    struct asb_buffer words[3]; /* one for each member that is a list */
};

/* -EBADMSG unless the bytes are an event in exactly the canonical form. */
ASB_MUST_CHECK int asb_line_decode(struct asb_line *line, const char *bytes, size_t length);

void asb_line_release(struct asb_line *line);
