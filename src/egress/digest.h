/* Checks a download against pinned hashes, as it passes. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

struct asb_digest;

/* `pins` are "sha256:HEX" or "sha512-BASE64" and the like, parted by spaces. NULL without memory.
 */
struct asb_digest *asb_digest_start(const char *pins);
void asb_digest_add(struct asb_digest *digest, const void *bytes, size_t length);

/* Whether any pin matches. Appends the hashes found, each spelled as the first pin of its kind. */
bool asb_digest_finish(struct asb_digest *digest, struct asb_buffer *found);
void asb_digest_free(struct asb_digest *digest);
