/*
 * The parts of checking an ID token (OpenID Connect Core, section 3.1.3.7). Each fails with
 * -EKEYREJECTED if the token is at fault, and otherwise if it could not be checked.
 */
#pragma once

#include "crypto/jws.h"

/* See oidc/protocol.h. */
struct question {
    const char *token;
    const char *issuer;
    const char *audience;
    const char *claim;
    const char *key_set; /* NULL to ask the issuer where it is */
    const char *party;   /* may be NULL */
    json_t *required;
};

/* Sets *keys to a new array of the issuer's keys. */
ASB_MUST_CHECK int load_key_set(const struct question *question, json_t **keys,
                                struct asb_error *error);

ASB_MUST_CHECK int check_signature(const struct asb_jws *jws, const char *token, json_t *keys,
                                   struct asb_error *error);

/* Appends the principal. */
ASB_MUST_CHECK int check_claims(const struct question *question, json_t *claims,
                                struct asb_buffer *principal, struct asb_error *error);

/* The member if it is a string, else "". */
static inline const char *text_of(json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text ? text : "";
}
