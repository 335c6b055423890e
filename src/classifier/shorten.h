#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Writes the pinned encoder with only its first `layers` layers. The runtime would compute them
 * all, whichever output was asked for.
 */
ASB_MUST_CHECK int asb_shorten_encoder(const struct asb_buffer *whole, unsigned layers,
                                       struct asb_buffer *out, struct asb_error *error);
