/* Running the command that gives a credential. It runs on the host, outside any sandbox. */
#pragma once

#include "base/buffer.h"
#include "decide/decide.h"

#define ASB_CREDENTIAL_SECONDS 30

/* That many seconds, or less if ASB_PATIENCE_VARIABLE says so. */
int64_t asb_patience_ms(int seconds);

/*
 * Appends what `argv` prints; -EFBIG past the buffer's limit. It starts in the user's home, and
 * may not lead to a place that a sandbox can write. Variables that do are withheld from it.
 */
ASB_MUST_CHECK int asb_credential_command_run(const struct asb_context *context, char *const *argv,
                                              struct asb_buffer *output, struct asb_error *error);
