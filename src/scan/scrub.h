/*
 * The secret scrubber: bytes in, the same bytes out with each secret replaced by a marker. The
 * output does not depend on how the input was split. docs/secrets.md says what counts as a secret.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

#define ASB_SCRUB_MARKER "[REDACTED]"

/* How long a relay lets held bytes wait for more input before it calls asb_scrub_idle(). */
#define ASB_SCRUB_IDLE_MS 50

/* What to look for. It never changes, so threads and forked children may share it. */
struct asb_scrubber;

/* One stream's progress. Its memory is bounded, however long the stream or its lines. */
struct asb_scrub_stream;

/*
 * Compiles literal secret `values` and the user's PCRE2 `patterns`; either may be NULL, and
 * neither need outlive the call. Most callers want asb_scrubber_for_environment().
 */
ASB_MUST_CHECK int asb_scrubber_new(const struct asb_list *values, const struct asb_list *patterns,
                                    struct asb_scrubber **scrubber, struct asb_error *error);

/* Wipes and frees *scrubber, which may be NULL, and clears it. */
void asb_scrubber_free(struct asb_scrubber **scrubber);

/* Starts a stream. `scrubber` must outlive it. */
ASB_MUST_CHECK int asb_scrub_open(const struct asb_scrubber *scrubber,
                                  struct asb_scrub_stream **stream);

/*
 * Appends to `out` all that is now decided, and holds back only what may yet prove part of a
 * secret. Here and below, a failure shows in asb_buffer_status(out).
 */
void asb_scrub_feed(struct asb_scrub_stream *stream, const void *bytes, size_t length,
                    struct asb_buffer *out);

/* Whether asb_scrub_idle() has work to do: if so, wait no more than ASB_SCRUB_IDLE_MS for input. */
bool asb_scrub_holding(const struct asb_scrub_stream *stream);

/*
 * Tells the stream that its writer has paused, so that held bytes of a prompt are shown. Matching
 * goes on: if they prove to begin a secret, the rest of it is still removed.
 */
void asb_scrub_idle(struct asb_scrub_stream *stream, struct asb_buffer *out);

/* Ends the input and appends what was held. The stream may then be fed anew; its counts go on. */
void asb_scrub_finish(struct asb_scrub_stream *stream, struct asb_buffer *out);

/* How many markers the stream has written. */
uint64_t asb_scrub_count(const struct asb_scrub_stream *stream);

/* A line for the user if a pattern passed its limits, so that text was withheld; else NULL. */
const char *asb_scrub_warning(const struct asb_scrub_stream *stream);

/* Wipes and frees *stream, which may be NULL, and clears it. */
void asb_scrub_close(struct asb_scrub_stream **stream);

/* Appends the scrubbed form of one whole text, and returns how many markers that took. */
size_t asb_scrub_text(const struct asb_scrubber *scrubber, const void *bytes, size_t length,
                      struct asb_buffer *out);

/*
 * As asb_scrub_text(), for a word of a command line. `previous` is the word before it, or NULL: it
 * tells that this one is the value of an option such as --password or -u.
 */
size_t asb_scrub_word(const struct asb_scrubber *scrubber, const char *previous, const char *word,
                      struct asb_buffer *out);
