/*
 * What the sandbox sees of git's configuration, and what it may change. These functions are pure,
 * and append to `out`. Text that git would reject is -EINVAL, and the error names the line.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

/* Longer text is -EFBIG. */
#define ASB_GIT_CONFIG_LIMIT ((size_t)1 << 20)

/* The settings in `real` without credentials, and without comments, which may hold old ones. */
ASB_MUST_CHECK int asb_git_config_view(const struct asb_buffer *real, struct asb_buffer *out,
                                       struct asb_error *error);

/* Only the settings in `real` that git cannot work without. */
ASB_MUST_CHECK int asb_git_config_stand_in(const struct asb_buffer *real, struct asb_buffer *out,
                                           struct asb_error *error);

/*
 * Applies to `real` the difference between `served`, a view or stand-in, and `written`, which the
 * sandbox made of it. All else in `real` is kept byte for byte. `real` and `served` are NULL if
 * there is no file yet. Unless `anything` is set, a change that is not known to be harmless is
 * -EPERM, and the error names the first such key.
 */
ASB_MUST_CHECK int asb_git_config_merge(const struct asb_buffer *real,
                                        const struct asb_buffer *served,
                                        const struct asb_buffer *written, bool anything,
                                        struct asb_buffer *out, struct asb_error *error);
