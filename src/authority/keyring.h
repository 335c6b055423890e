/*
 * Public keys that the user trusts, to issue grants or to approve. Lines of the form
 * "Principal: GLOB" before a file's PEM block say whose key it is, and so for whom it may speak.
 */
#pragma once

#include "authority/grant.h"
#include "base/list.h"

#define ASB_KEYRING_MAX 256

struct asb_known_key {
    struct asb_public_key key;
    char id[ASB_KEY_ID_SIZE];
    char *file;                 /* as named */
    struct asb_list principals; /* empty if the file names nobody */
};

/* A zeroed keyring is empty and ready. */
struct asb_keyring {
    struct asb_known_key *keys;
    size_t count;
};

ASB_MUST_CHECK int asb_keyring_add(struct asb_keyring *ring, const char *file,
                                   struct asb_error *error);

const struct asb_known_key *asb_keyring_find(const struct asb_keyring *ring,
                                             const struct asb_public_key *key);

/* -EKEYREJECTED unless the grant's root is in the ring, and may speak for its principal. */
ASB_MUST_CHECK int asb_keyring_vouch(const struct asb_keyring *ring, const struct asb_grant *grant,
                                     struct asb_error *error);

ASB_MUST_CHECK int asb_principal_pattern_check(const char *glob, struct asb_error *error);

/* Appends the text of a file that asb_keyring_add() reads. */
void asb_known_key_write(struct asb_buffer *out, const struct asb_public_key *key,
                         const struct asb_list *principals);

void asb_keyring_release(struct asb_keyring *ring);
