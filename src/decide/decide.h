/* The one decision function. It does no I/O and reads no clock: every fact comes in with it. */
#pragma once

#include "authority/identity.h"
#include "decide/findings.h"
#include "policy/actions.h"
#include "policy/policy.h"

struct asb_grant;
struct asb_history;
struct asb_plan;
struct json_t;

/* Where things are on this host. Paths are absolute and without links. */
struct asb_layout {
    const char *workspace;
    const char *home;
    const char *state;          /* never readable; NULL if there is none */
    const char *key;            /* the same, for a signing key that is kept elsewhere */
    const char *scratch;        /* the run's private folder; NULL outside a run */
    const char *git_common;     /* the repository's shared folder if it lies outside, else NULL */
    const char *git_own;        /* a linked worktree's folder inside git_common, else NULL */
    const char *app_data;       /* the workspace again if it is that of an app, else NULL */
    struct asb_list toolchains; /* readable files and folders */
    struct asb_list sealed;     /* ours, and never changed: policy files and reports */
    struct asb_list hooks;      /* protected, since git's configuration names them */
    struct asb_list secrets;    /* files that are never read, changed or moved, such as keys */
};

/* The most runs that may stand above one. Past it, everything is refused. */
#define ASB_ANCESTORS_MAX 16

/* All but the first two may be NULL. Each can only narrow what the policy allows. */
struct asb_context {
    const struct asb_policy *policy;
    const struct asb_layout *layout;
    const struct asb_identity *identity;
    const struct asb_grant *grant; /* a verified chain */
    const struct asb_plan *plan;
    struct asb_history *history;      /* asb_decide() only reads it; NULL is an empty one */
    const struct asb_context *parent; /* of the run that started this one */
    bool serving;                     /* for the firewall: what it judges has ASB_FACT_SERVER */
};

/* What the enforcement point knows about the target. */
enum asb_fact {
    ASB_FACT_FOLDER = 1 << 0,
    ASB_FACT_LINK = 1 << 1,    /* the write would leave a symbolic link there */
    ASB_FACT_ESCAPED = 1 << 2, /* reached from the workspace by ".." or a link */
    ASB_FACT_PRIVATE = 1 << 3, /* not every user of the host can read it */
    ASB_FACT_OWN = 1 << 4,     /* the run made it: a process, terminal, socket or entry of /tmp */
    ASB_FACT_ENTRY = 1 << 5,   /* a command handed to the sandbox, not one started inside */
    ASB_FACT_ALIAS = 1 << 6,   /* another name for the target: only deny and protect lists apply */
    ASB_FACT_ROUTINE = 1 << 7, /* ordinary programs try this and carry on if it fails */
    ASB_FACT_TEMPORARY = 1 << 8, /* a name on the way to an allowed one, removed if it stays */
    ASB_FACT_HARMLESS = 1 << 9,  /* a change to git's configuration that can run nothing */
    ASB_FACT_KERNELS = 1 << 18,  /* on a file system such as /proc, but mounted somewhere else */

    ASB_FACT_OVER_RATE = 1 << 10,        /* network.max_requests_per_minute is used up */
    ASB_FACT_OVER_CONNECTIONS = 1 << 11, /* network.max_connections are open */
    ASB_FACT_OVER_PAYLOAD = 1 << 12,     /* it sends more than network.max_payload_bytes */
    ASB_FACT_HOST_ADDRESS = 1 << 13,     /* `address` is, or wraps, one of the host's own */
    ASB_FACT_NAMES_DISAGREE = 1 << 14,   /* the requested name, SNI and Host are not all the same */
    ASB_FACT_WRONG_HASH = 1 << 15,       /* a package is not the one that was pinned */
    ASB_FACT_MALFORMED = 1 << 16,        /* a request that could be read in more than one way */
    ASB_FACT_OPAQUE = 1 << 17,           /* its requests must be checked, and cannot be seen */

    ASB_FACT_OVER_BUDGET = 1 << 20, /* a link of the grant has used its max_actions */
    ASB_FACT_REVOKED = 1 << 21,     /* a link of the grant is revoked */
    ASB_FACT_QUARANTINED = 1 << 22,
    ASB_FACT_APPROVED = 1 << 23,   /* this very action was approved: APPROVE becomes ALLOW */
    ASB_FACT_UNAPPROVED = 1 << 24, /* refused, timed out or nobody to ask: it becomes DENY */
    /*
     * A further question on an action that was admitted, such as a connection's resolved address.
     * It is not counted, held or charged again; only a rule that denies its connection still binds.
     */
    ASB_FACT_AGAIN = 1 << 25,
    /*
     * It is yet to happen, and will be decided again then. Its `args`, its `program` and the
     * history are not known, and the doubt goes in its favour.
     */
    ASB_FACT_FORESEEN = 1 << 26,
    ASB_FACT_CLAIMED = 1 << 27, /* the sandbox asked about it; nobody saw it happen */
    ASB_FACT_LISTED = 1 << 28,  /* set within asb_decide(): a rule stands in for the allow list */
    ASB_FACT_SERVER = 1 << 29,  /* the user's own server, which the allow list does not judge */
};

struct asb_action {
    enum asb_action_kind kind;
    const char *target;           /* for a file, an absolute and normalised path */
    const char *const *arguments; /* for a program: those after its name, ending with NULL */
    unsigned facts;

    /* The rest may be 0 or NULL. */
    int64_t time;               /* milliseconds since 1970, for expiry and windows */
    const char *const *aliases; /* the target's other names, each judged as with ASB_FACT_ALIAS */
    const struct json_t *args;  /* for a tool or app: an object, from asb_args_parse() */
    const char *args_sha256;    /* hex; with no `args`, they are known only by this hash */
    const char *method;         /* of a request, in capitals */
    const char *program;        /* the caller's executable: absolute, without links */
    const char *program_sha256; /* hex */
    const char *address;        /* what the host's name resolved to, with no port or brackets */
    const char *protocol;       /* what the first bytes look like, such as "tls" or "ssh" */
    const char *recalled;       /* stands in for the histories; see history.h */
};

enum asb_verdict {
    ASB_VERDICT_ALLOW,
    ASB_VERDICT_DENY,
    ASB_VERDICT_APPROVE, /* only if a person agrees. Whoever cannot ask one must refuse. */
};

/* Strings last as long as the context. */
struct asb_decision {
    enum asb_verdict verdict;
    bool waived; /* not allowed, but audit mode lets it happen */
    enum asb_finding finding;
    const char *rule; /* a policy key, "plan", or "grant", "grant.*" or "builtin.*"; always set */
    const char *pattern;      /* the entry under that key that matched (for `rules`, its id) */
    struct asb_origin origin; /* of the entry, else of the key; no file for a built-in rule */

    unsigned facts;            /* those of the action */
    enum asb_response contain; /* due for the run that `ancestor` names; never if waived */
    unsigned link;             /* which link of the grant refused, from 1 at its root; else 0 */
    unsigned ancestor;         /* whose context decided: 0 this run's, 1 its parent's... */
    bool notable;   /* a history counts it, so record it even if a built-in rule allowed it */
    bool governed;  /* the grant had a say, so it is charged to max_actions if it goes ahead */
    bool read_args; /* a rule looked at the action's `args` */
};

struct asb_decision asb_decide(const struct asb_context *context, const struct asb_action *action);

/* Whether the action may go ahead. */
static inline bool asb_decision_permits(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_ALLOW || decision->waived;
}

/* Whether the action must wait for a person. */
static inline bool asb_decision_holds(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_APPROVE && !decision->waived;
}

/* Whether it is refused only because an allow list, a grant or a plan does not name it. */
bool asb_decision_is_unlisted(const struct asb_decision *decision);

/* "allow", "deny" or "approve". */
const char *asb_verdict_name(enum asb_verdict verdict);

/* The context whose policy, grant or plan made `decision`. Its approvers are the ones to ask. */
const struct asb_context *asb_decision_context(const struct asb_context *context,
                                               const struct asb_decision *decision);
