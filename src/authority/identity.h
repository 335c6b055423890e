/* For whom a run acts. Plain data that owns nothing, so a receipt's reader can fill one in. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define ASB_NAME_MAX 512 /* bytes; an agent's own name has at most ASB_AGENT_MAX */
#define ASB_AGENT_MAX 64

enum asb_role {
    ASB_ROLE_PRINCIPAL, /* the person for whom the agent acts */
    ASB_ROLE_AGENT,
    ASB_ROLE_DEPLOYER,
    ASB_ROLE_PURPOSE,
    ASB_ROLE_COUNT,
};

enum asb_proof {
    ASB_PROOF_CLAIMED, /* whoever started the run said so */
    ASB_PROOF_GRANT,   /* a chain from a trusted key says so */
    ASB_PROOF_OIDC,    /* an ID token from the configured issuer says so */
};

struct asb_name {
    const char *text; /* NULL if nobody said */
    enum asb_proof proof;
};

struct asb_identity {
    struct asb_name names[ASB_ROLE_COUNT];
    /*
     * The agents from the first to this one, joined by "/": "planner/worker". Whoever delegates
     * chooses the next name freely, so it is this, not the last name, that a chain proves.
     * NULL if there is no agent.
     */
    const char *lineage;
    /* What vouches for the principal: a key's id, or an issuer's URL. NULL if it is claimed. */
    const char *voucher;
};

/* "principal", "agent", "deployer" or "purpose". */
const char *asb_role_name(enum asb_role role);

/* "claimed", "grant" or "oidc", and back. */
const char *asb_proof_name(enum asb_proof proof);
bool asb_proof_from_name(const char *name, enum asb_proof *proof);

/*
 * For a condition that permits more when it holds: whether the role is proven and matches `glob`.
 * An agent matches by its whole lineage, in which only a final star runs past a slash. `identity`
 * may be NULL.
 */
bool asb_identity_proves(const struct asb_identity *identity, enum asb_role role, const char *glob);

/*
 * For a condition that permits less when it holds: whether the role matches, proven or not, in
 * any letter case. An agent matches by its lineage or by any name in it. `identity` may be NULL.
 */
bool asb_identity_admits(const struct asb_identity *identity, enum asb_role role, const char *glob);

/*
 * Refuses a name that is empty, too long or unprintable, or an agent's with other than [\w.@:+-]. A
 * purpose may hold the joiners that asb_text_hides() passes.
 */
ASB_MUST_CHECK int asb_name_check(enum asb_role role, const char *text, struct asb_error *error);
