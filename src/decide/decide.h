/* The one decision function. It does no I/O and reads no clock: every fact comes in with it. */
#pragma once

#include "decide/findings.h"
#include "policy/policy.h"

/* Where things are on this host. Paths are absolute and without links. */
struct asb_layout {
    const char *workspace;
    const char *home;
    const char *state;          /* never readable; NULL if there is none */
    const char *key;            /* the same, for a signing key that is kept elsewhere */
    const char *scratch;        /* the run's private folder; NULL outside a run */
    const char *git_common;     /* the repository's shared folder if it lies outside, else NULL */
    const char *git_own;        /* a linked worktree's folder inside git_common, else NULL */
    struct asb_list toolchains; /* readable files and folders */
    struct asb_list sealed;     /* ours, and never changed: policy files and reports */
    struct asb_list hooks;      /* protected, since git's configuration names them */
};

struct asb_context {
    const struct asb_policy *policy;
    const struct asb_layout *layout;
};

enum asb_action_kind {
    ASB_ACTION_FILE_READ,
    ASB_ACTION_FILE_WRITE,
    ASB_ACTION_PROCESS_EXEC,
    ASB_ACTION_NET_CONNECT,  /* the target is ADDRESS:PORT, or a Unix socket's name */
    ASB_ACTION_HOST_CONTROL, /* a signal or system call that would act on the host */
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
};

struct asb_action {
    enum asb_action_kind kind;
    const char *target;           /* for a file, an absolute and normalised path */
    const char *const *arguments; /* for a program: those after its name, ending with NULL */
    unsigned facts;
};

enum asb_verdict {
    ASB_VERDICT_ALLOW,
    ASB_VERDICT_DENY,
};

/* Strings last as long as the policy. */
struct asb_decision {
    enum asb_verdict verdict;
    bool waived; /* denied, but audit mode lets it happen */
    enum asb_finding finding;
    const char *rule;         /* a policy key, or a name starting "builtin."; always set */
    const char *pattern;      /* the entry under that key that matched, or NULL */
    struct asb_origin origin; /* of the entry, else of the key; no file for a built-in rule */
};

struct asb_decision asb_decide(const struct asb_context *context, const struct asb_action *action);

/* Whether the action may go ahead. */
static inline bool asb_decision_permits(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_ALLOW || decision->waived;
}
