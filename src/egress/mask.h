/*
 * Takes secrets out of a stream by overwriting them with "*", so that no length changes. It knows
 * a value as it is and in both kinds of base64 at any offset, with any of its bytes escaped as in
 * a URL or in JSON.
 */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

#include <stdbool.h>

/* What to look for. A zeroed set is empty. */
struct asb_secrets {
    struct asb_list spellings;
    size_t shortest;
    size_t longest;
    bool starts[256];  /* the bytes with which one may begin */
    bool seconds[256]; /* those that may come next */
    bool within[256];  /* those that may occur in one, and all letters and digits */
    bool seen;         /* whether anything was overwritten */
};

/* `value` has at least ASB_ERRAND_SECRET_MIN bytes. */
ASB_MUST_CHECK int asb_secrets_add(struct asb_secrets *secrets, const char *value);
void asb_secrets_release(struct asb_secrets *secrets);

/* Overwrites the secrets in a text that is whole. */
void asb_mask_whole(struct asb_secrets *secrets, char *text, size_t length);

/* One stream's progress. A zeroed mask is ready. */
struct asb_mask {
    struct asb_buffer held;
    size_t covered; /* how many of the held bytes end a secret that began before them */
};

/*
 * Appends to `out` all that is safe so far, which is everything if this is the `last` piece. Only
 * an unfinished word that begins as a secret does is held back, so a whole line never waits.
 */
void asb_mask_feed(struct asb_mask *mask, struct asb_secrets *secrets, const char *bytes,
                   size_t length, bool last, struct asb_buffer *out);
void asb_mask_release(struct asb_mask *mask);
