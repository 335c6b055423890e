/* The text of an agent's settings, with our hooks put in or taken out. It touches no file. */
#pragma once

#include "base/buffer.h"
#include "hook/install.h"

/* Fills a zeroed `after`, to be released even on failure, and sets `disabled` and `wrapped`. */
ASB_MUST_CHECK int asb_settings_edit(struct asb_installation *installation,
                                     const struct asb_buffer *before, struct asb_buffer *after,
                                     struct asb_error *error);
