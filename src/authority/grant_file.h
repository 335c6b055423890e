/* A grant as its holder keeps it: the chain, and the private key that the last link names. */
#pragma once

#include "authority/grant.h"

#define ASB_GRANT_FILE_LIMIT (ASB_CHAIN_LIMIT + 4096)

struct asb_grant_file {
    struct asb_grant *grant;
    struct asb_key *holder; /* NULL if the file has only the chain */
};

/*
 * Verifies the chain, and that a key which comes with it is the holder's. -EBADMSG if not. Release
 * a zeroed one even on failure.
 */
ASB_MUST_CHECK int asb_grant_file_parse(struct asb_grant_file *file, const struct asb_buffer *text,
                                        const struct asb_site *site, struct asb_error *error);

/* As asb_grant_file_parse(), by name, which starts the message of an error. */
ASB_MUST_CHECK int asb_grant_file_read(struct asb_grant_file *file, const char *path,
                                       const struct asb_site *site, struct asb_error *error);

/* -EBADMSG unless the file has the holder's key. */
ASB_MUST_CHECK int asb_grant_file_check_held(const struct asb_grant_file *file, const char *path,
                                             struct asb_error *error);

void asb_grant_file_write(struct asb_buffer *out, const struct asb_grant_file *file);

void asb_grant_file_release(struct asb_grant_file *file);
