/* A run's mandate: for whom it acts, and under which grant. */
#pragma once

#include "authority/account.h"
#include "authority/identity.h"
#include "decide/decide.h"
#include "policy/policy.h"

#include <sys/types.h>

#define ASB_ID_TOKEN_VARIABLE "AGENT_SANDBOX_ID_TOKEN"

/* The rules under which a mandate is refused. */
#define ASB_MANDATE_GRANT "grant"
#define ASB_MANDATE_IDENTITY "identity"

/* What the command line says. Any member may be NULL. */
struct asb_mandate_request {
    const char *names[ASB_ROLE_COUNT]; /* --principal, --agent, --deployer, --purpose */
    const char *grant;                 /* --grant */
    const struct asb_list *trust;      /* --trust, which may be repeated */
    const char *id_token;              /* --id-token-file; else ASB_ID_TOKEN_VARIABLE holds one */
    const char *planned_purpose;       /* that of --plan, which gives way to any other */
};

struct asb_mandate {
    /* What goes into a context. A mandate may be moved, but `identity` lives in it. */
    struct asb_identity identity;
    struct asb_grant *grant;     /* NULL if there is none, or it is refused */
    struct asb_account *account; /* likewise */

    /* If set, nothing may run: record this rule and the reason. Names are then only claimed. */
    const char *refusal;
    struct asb_error reason;

    /* Absolute paths, as named and as resolved, that the sandbox must not read or change. */
    struct asb_list secret_files; /* the grant's file, the ID token's file */
    struct asb_list sealed_files; /* trusted keys and key sets; these it may read */

    struct asb_key *holder; /* the grant's key; a forked child finds it wiped */
    struct asb_list strings;
    bool transient; /* the last link was made in memory, and ends with this mandate */
};

/*
 * Reads and checks what the request and the policy's `identity` section name. Bad usage and
 * unreadable files are errors; a grant or token that does not hold gives 0 and sets `refusal`. With
 * nothing named it makes no system call. It wipes and unsets ASB_ID_TOKEN_VARIABLE, so call it
 * before anything copies the environment. It may start a helper and wait for it. Release a zeroed
 * mandate even on failure.
 */
ASB_MUST_CHECK int asb_mandate_open(struct asb_mandate *mandate,
                                    const struct asb_mandate_request *request,
                                    const struct asb_policy *policy,
                                    const struct asb_layout *layout, const struct asb_state *state,
                                    struct asb_error *error);

/* What a sandbox asks for its sub-agent. None of it is trusted. */
struct asb_mandate_wish {
    const char *agent;              /* NULL for "sub-agent" */
    const struct asb_buffer *scope; /* a scope file's bytes; NULL for all that the parent has */
    const char *scope_name;         /* for messages */
    int64_t lifetime;               /* seconds; 0 for as long as the parent */
    const struct asb_identity_settings *demands; /* of the sub-agent's own policy; or NULL */
};

/*
 * Makes a sub-agent's mandate, with one more link if the parent has a grant, and a first link from
 * a passing key if it has none but a scope is wished for. A wish for more than the parent has sets
 * `refusal`. Call it in the parent's keeper, which has the key; the child borrows nothing from it.
 */
ASB_MUST_CHECK int asb_mandate_delegate(struct asb_mandate *child, const struct asb_mandate *parent,
                                        const struct asb_mandate_wish *wish,
                                        const struct asb_site *site, const struct asb_state *state,
                                        struct asb_error *error);

/*
 * As fork(2), or a negative errno. The mandate passes to the new process, key and all, and is
 * released in this one.
 */
ASB_MUST_CHECK pid_t asb_mandate_fork(struct asb_mandate *mandate);

void asb_mandate_release(struct asb_mandate *mandate);
