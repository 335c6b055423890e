/* The targets of a rule or of a plan's step, each read as suits the kind of action. */
#pragma once

#include "policy/actions.h"
#include "policy/commands.h"
#include "policy/fields.h"
#include "policy/hosts.h"
#include "policy/matcher.h"

/* What patterns start from. */
struct asb_grounds {
    const char *workspace;
    const char *home;
    /* If set, it makes the last of `paths`, a host pattern, cover the place that it links to. */
    int (*follow)(const void *context, struct asb_paths *paths, bool widens);
    const void *context;
};

/* One name of an action, taken apart. */
struct asb_subject {
    enum asb_action_kind kind;
    const char *target;
    const char *const *arguments;

    struct asb_path path; /* of a file; or of a URL, in `absolute` */
    bool link;            /* the write would leave a link there */
    /* For a file that every run may read: only a pattern that starts at or below this counts. */
    const char *shelter;

    bool addressed; /* `endpoint` is set; else a connection's target is a socket's name */
    bool secure;    /* https */
    struct asb_endpoint endpoint;

    struct asb_signature signature;
};

/* Completes a subject whose first three members, and for a file the next three, are set. */
void asb_subject_describe(struct asb_subject *subject);

/* A pattern for a tool, an app's method, a socket, a host or a URL. */
struct asb_target {
    char *text; /* without its "!" */
    bool negated;
    char *authority; /* NULL unless it names a host */
    struct asb_host_pattern host;
    const char *scheme;     /* "http" or "https"; NULL for either */
    struct asb_paths *path; /* of a URL; NULL for any */
};

/* A bit in the signature of every subject of `kinds` that some pattern matches. */
struct asb_target_key {
    unsigned kinds;
    unsigned bit;
};

struct asb_targets {
    unsigned kinds;
    bool broad; /* a match restricts, so doubt counts as one */
    bool any;   /* no pattern was given */
    struct asb_paths *paths;
    struct asb_commands *commands;
    struct asb_target *others;
    size_t count;
    struct asb_target_key *keys;
    size_t key_count;
};

/*
 * Reads the fields `action` and `target`, each one text or a list; `target` may be NULL. The nodes
 * must outlast the targets. Set `broad` in zeroed targets first, and release them even on failure.
 */
ASB_MUST_CHECK int asb_targets_read(struct asb_targets *targets, const struct asb_node *action,
                                    const struct asb_node *target,
                                    const struct asb_grounds *grounds, struct asb_error *error);

bool asb_targets_match(const struct asb_targets *targets, const struct asb_subject *subject);

/*
 * Whether the subject comes with an action that matches: the lookup and connection before a
 * request, the lookup before and the requests on a connection, or the folders above a file to
 * write.
 */
bool asb_targets_imply(const struct asb_targets *targets, const struct asb_subject *subject);

/* Whether a pattern that is no exception names the endpoint's host. */
bool asb_targets_name_host(const struct asb_targets *targets, const struct asb_endpoint *endpoint);

/* A glob that restricts ignores case. */
bool asb_tool_matches(const char *glob, const char *name, bool restricts);

void asb_targets_release(struct asb_targets *targets);
