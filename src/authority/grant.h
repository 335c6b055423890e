/* A grant: a chain of signed links, each narrower than the last. docs/grants.md gives the format.
 */
#pragma once

#include "authority/scope.h"
#include "crypto/key.h"
#include "crypto/sha256.h"

#define ASB_LINK_ID_SIZE 33 /* hex, with its NUL */
#define ASB_LINKS_MAX (ASB_DEPTH_MAX + 1)
#define ASB_LINK_LIMIT 65536
#define ASB_CHAIN_LIMIT 262144
#define ASB_LIFETIME_MAX (INT64_C(366) * 86400)
#define ASB_CLOCK_SKEW 30 /* seconds by which a signer's clock may be ahead */

struct asb_link {
    char id[ASB_LINK_ID_SIZE];
    char *agent;
    char *token;    /* the compact JWS, which holds no secret */
    int64_t issued; /* seconds since 1970 */
    int64_t expires;
    struct asb_scope scope; /* its max_depth is always set */
    struct asb_public_key holder;
    uint8_t hash[ASB_SHA256_SIZE]; /* of what was signed */
};

/* A chain whose signatures and narrowing have been checked. It does not change. */
struct asb_grant {
    char *principal;
    char *deployer; /* may be NULL */
    char *purpose;  /* may be NULL */
    struct asb_public_key root;
    size_t count; /* at least 1; the last link is the holder's */
    struct asb_link links[ASB_LINKS_MAX];
};

/* The first link, counting from the root, that does not allow `use`; NULL if all do. Pure. */
const struct asb_link *asb_grant_refuser(const struct asb_grant *grant, const struct asb_use *use);

static inline const struct asb_link *asb_grant_leaf(const struct asb_grant *grant)
{
    return &grant->links[grant->count - 1];
}

/* No link outlasts its parent, so the last one tells. */
static inline bool asb_grant_expired(const struct asb_grant *grant, int64_t now_ms)
{
    return now_ms / 1000 >= asb_grant_leaf(grant)->expires;
}

/* Whether one of the links has this id, so that revoking it revokes the grant. */
bool asb_grant_descends_from(const struct asb_grant *grant, const char *id);

/*
 * Checks `count` links, root first: form, signatures, order and narrowing. -EBADMSG if they fail.
 * It does not ask whether the root is trusted, nor look at the clock or at revocations, so it
 * serves to replay a receipt too.
 */
ASB_MUST_CHECK int asb_grant_verify(const char *const *tokens, size_t count,
                                    const struct asb_site *site, struct asb_grant **grant,
                                    struct asb_error *error);

/* Frees *grant, which may be NULL, and clears it. */
void asb_grant_free(struct asb_grant **grant);
