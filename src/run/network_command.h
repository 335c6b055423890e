/* Running the command that gives a credential. It runs on the host, outside any sandbox. */
#pragma once

#include "base/buffer.h"
#include "decide/decide.h"

#define ASB_CREDENTIAL_SECONDS 30
/* Shortens that, and the proxy's timeouts, to so many milliseconds. */
#define ASB_PATIENCE_VARIABLE "AGENT_SANDBOX_PROXY_PATIENCE_MS"

/*
 * Appends what `argv` prints; -EFBIG past the buffer's limit. It starts in the user's home, and
 * neither it nor its PATH may lead to a place that a sandbox under this policy can write.
 */
ASB_MUST_CHECK int asb_credential_command_run(const struct asb_context *context, char *const *argv,
                                              struct asb_buffer *output, struct asb_error *error);
