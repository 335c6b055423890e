/* Ed25519 keys, stored as openssl stores them: PKCS#8 PEM, and SPKI PEM for the public half. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/state.h"

#include <stdbool.h>
#include <stdint.h>

#define ASB_KEY_VARIABLE "AGENT_SANDBOX_SIGNING_KEY"
#define ASB_KEY_FILE "signing.key" /* in the state folder, with ".pub" beside it */
#define ASB_KEY_ID_SIZE 51
#define ASB_PUBLIC_KEY_TEXT_SIZE 61
#define ASB_SIGNATURE_SIZE 64

struct asb_public_key {
    uint8_t bytes[32];
};

/* A private key. It is left out of core dumps, and a forked child finds it wiped. */
struct asb_key;

/* Reads a file of keys or tokens, which may be a pipe, up to the buffer's limit. */
ASB_MUST_CHECK int asb_key_file_read(const char *path, struct asb_buffer *out,
                                     struct asb_error *error);

/*
 * Loads the key that ASB_KEY_VARIABLE holds or names, or else the state folder's, which is made on
 * first use. It wipes and unsets the variable, so call it before anything copies the environment.
 */
ASB_MUST_CHECK int asb_key_load(const struct asb_state *state, struct asb_key **key,
                                struct asb_error *error);

/* Loads the private key in the file `path`. */
ASB_MUST_CHECK int asb_key_read(const char *path, struct asb_key **key, struct asb_error *error);

/* Loads the first private key in `pem`. Messages call the text `source`. */
ASB_MUST_CHECK int asb_key_parse(const char *pem, const char *source, struct asb_key **key,
                                 struct asb_error *error);

ASB_MUST_CHECK int asb_key_generate(struct asb_key **key, struct asb_error *error);

/* Appends the private key as PEM. */
void asb_key_write(struct asb_buffer *out, const struct asb_key *key);

/* Says whether children forked from now on get the key. At first they do not. */
ASB_MUST_CHECK int asb_key_bequeath(struct asb_key *key, bool inherited);

/* The file that the key was named by, absolute and without links, or NULL. Keep it unreadable. */
const char *asb_key_file(const struct asb_key *key);

const struct asb_public_key *asb_key_public(const struct asb_key *key);

/* Fails with -ENOKEY in a forked child. */
ASB_MUST_CHECK int asb_key_sign(const struct asb_key *key, const void *bytes, size_t length,
                                uint8_t signature[ASB_SIGNATURE_SIZE]);

/* Wipes and frees *key, which may be NULL, and clears it. */
void asb_key_free(struct asb_key **key);

/*
 * Returns 1 if `signer` is the key in ASB_KEY_VARIABLE or in the state folder, and 0 if not. It
 * makes no key, and `state` may be NULL.
 */
ASB_MUST_CHECK int asb_key_is_own(const struct asb_state *state,
                                  const struct asb_public_key *signer, struct asb_error *error);

ASB_MUST_CHECK int asb_public_key_read(const char *path, struct asb_public_key *key,
                                       struct asb_error *error);

ASB_MUST_CHECK int asb_public_key_parse(const char *pem, const char *source,
                                        struct asb_public_key *key, struct asb_error *error);

/* Appends the key as PEM. */
void asb_public_key_write(struct asb_buffer *out, const struct asb_public_key *key);

/* The base64 line of the key's PEM file, and back. */
void asb_public_key_to_text(const struct asb_public_key *key, char text[ASB_PUBLIC_KEY_TEXT_SIZE]);
bool asb_public_key_from_text(const char *text, struct asb_public_key *key);

/* "SHA256:" and the key's OpenSSH fingerprint, which is the id that DSSE libraries expect. */
void asb_public_key_id(const struct asb_public_key *key, char id[ASB_KEY_ID_SIZE]);

bool asb_public_key_equal(const struct asb_public_key *one, const struct asb_public_key *other);

bool asb_public_key_verifies(const struct asb_public_key *key, const void *bytes, size_t length,
                             const uint8_t signature[ASB_SIGNATURE_SIZE]);
