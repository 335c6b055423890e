/* A merged policy as a receipt holds it, so that its decisions can be made again elsewhere. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"

/*
 * Appends one line of JSON, with origins and with what the policy's names led to on this host.
 * `redact_patterns` and `network.credentials` may hold secrets, and go in only as hashes, with
 * the names of the credentials' files.
 */
void asb_policy_to_json(const struct asb_policy *policy, struct asb_buffer *out);

/* Reads no file or variable. The hash is computed afresh. -EINVAL if the text is not as above. */
ASB_MUST_CHECK int asb_policy_from_json(const char *text, size_t length, struct asb_policy **policy,
                                        struct asb_error *error);
