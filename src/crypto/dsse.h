/* DSSE envelopes with one Ed25519 signature. */
#pragma once

#include "crypto/key.h"

#include <jansson.h>

/* Appends the pre-authentication encoding: the bytes that are signed. */
void asb_dsse_encode(struct asb_buffer *out, const char *type, const void *payload, size_t length);

/* Appends an envelope in RFC 8785 form. */
ASB_MUST_CHECK int asb_dsse_sign(struct asb_buffer *out, const char *type,
                                 const struct asb_buffer *payload, const struct asb_key *key);

/* Appends the envelope's payload, which is not yet to be believed. -EBADMSG if it has none. */
ASB_MUST_CHECK int asb_dsse_payload(json_t *envelope, struct asb_buffer *payload);

/*
 * Checks that the envelope is just what asb_dsse_sign() makes of this type and payload with the
 * signer's key, to the last member. -EBADMSG if not.
 */
ASB_MUST_CHECK int asb_dsse_check(json_t *envelope, const char *type,
                                  const struct asb_buffer *payload,
                                  const struct asb_public_key *signer, struct asb_error *error);
