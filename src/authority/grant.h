/* A grant: a chain of signed links, each narrower than the last. docs/grants.md gives the format.
 */
#pragma once

#include "authority/identity.h"
#include "authority/scope.h"
#include "crypto/key.h"
#include "crypto/sha256.h"

#define ASB_LINK_ID_SIZE 33 /* hex, with its NUL */
#define ASB_LINKS_MAX (ASB_DEPTH_MAX + 1)
#define ASB_LINK_LIMIT 65536
#define ASB_CHAIN_LIMIT 262144

/* In links and approvals alike. */
#define ASB_TOKEN_VERSION 1
#define ASB_TOKEN_AUDIENCE "agent-sandbox"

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
const struct asb_link *asb_grant_refuser(const struct asb_grant *grant,
                                         const struct asb_scope_use *use);

static inline const struct asb_link *asb_grant_leaf(const struct asb_grant *grant)
{
    return &grant->links[grant->count - 1];
}

/* No link outlasts its parent, so the last one tells. */
static inline bool asb_grant_expired(const struct asb_grant *grant, int64_t now_ms)
{
    return now_ms / 1000 >= asb_grant_leaf(grant)->expires;
}

/* Whether `text` has the form of an id. */
bool asb_is_link_id(const char *text);

/*
 * Checks `count` links, root first: form, signatures, order and narrowing. -EBADMSG if they fail.
 * It does not ask whether the root is trusted, nor look at the clock or at revocations, so it
 * serves to replay a receipt too.
 */
ASB_MUST_CHECK int asb_grant_verify(const char *const *tokens, size_t count,
                                    const struct asb_site *site, struct asb_grant **grant,
                                    struct asb_error *error);

/* -EKEYEXPIRED, with the reason, unless every link holds at `now`, in seconds since 1970. */
ASB_MUST_CHECK int asb_grant_check_time(const struct asb_grant *grant, int64_t now,
                                        struct asb_error *error);

/* What a new link says. */
struct asb_terms {
    const char *agent;
    const struct asb_scope *scope; /* bounds that it leaves unset are the parent's */
    const struct asb_public_key *holder;
    int64_t now;      /* seconds since 1970 */
    int64_t lifetime; /* seconds; 0 for as long as the parent */
};

/* Makes a chain of one link, for the principal, deployer and purpose in `names`. */
ASB_MUST_CHECK int asb_grant_issue(const struct asb_identity *names, const struct asb_key *signer,
                                   const struct asb_terms *terms, const struct asb_site *site,
                                   struct asb_grant **grant, struct asb_error *error);

/* Makes a copy of `parent` with one more link. -EPERM if it would widen, or `parent` has expired.
 */
ASB_MUST_CHECK int asb_grant_delegate(const struct asb_grant *parent, const struct asb_key *signer,
                                      const struct asb_terms *terms, const struct asb_site *site,
                                      struct asb_grant **grant, struct asb_error *error);

/* Frees *grant, which may be NULL, and clears it. */
void asb_grant_free(struct asb_grant **grant);
