/* Makes an event fit to record: secrets are taken out of its text, and what is too long is cut. */
#pragma once

#include "base/buffer.h"
#include "crypto/sha256.h"
#include "ledger/event.h"

/* A longer text or list is cut. No file's name is as long. */
#define ASB_JOURNAL_TEXT_BYTES 8192

/* Appends to `out` what may be recorded of `text`. In argv, `previous` is the word before it. */
typedef void asb_text_filter(void *context, const char *previous, const char *text,
                             struct asb_buffer *out);

struct asb_censored_list {
    struct asb_buffer text;
    struct asb_buffer pointers;
};

/* The memory behind a censored event. A zeroed one is ready, and reusing it spares allocations. */
struct asb_censor {
    struct asb_buffer texts[8];
    struct asb_censored_list argv;
    struct asb_censored_list aliases;
    struct asb_buffer word;
    char argv_sha256[ASB_SHA256_HEX_SIZE];
};

/* Points the event's members into `censor`, and sets `argv_sha256` and `redacted`. */
ASB_MUST_CHECK int asb_censor_event(struct asb_censor *censor, asb_text_filter *filter,
                                    void *context, struct asb_event *event);

void asb_censor_release(struct asb_censor *censor);
