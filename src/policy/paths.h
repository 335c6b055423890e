/* Ordered sets of gitignore patterns. Matching allocates nothing and touches no file. */
#pragma once

#include "base/error.h"
#include "policy/origin.h"

#include <stdbool.h>
#include <stddef.h>

enum asb_anchor {
    ASB_ANCHOR_ANYWHERE,  /* no slash, or a leading double star */
    ASB_ANCHOR_WORKSPACE, /* any other relative pattern */
    ASB_ANCHOR_HOST,      /* from "/" or "~/" */
};

struct asb_pattern {
    const char *text; /* as written */
    struct asb_origin origin;
    enum asb_anchor anchor;
    bool negated;
    bool literal; /* it has no wildcard */
    /* Its leading components that hold no wildcard, unescaped. Absolute for a host pattern. */
    const char *prefix;
};

/* A normalised path to match. */
struct asb_path {
    const char *absolute;
    const char *relative; /* below the workspace, "" for its top, NULL outside it */
    bool folder;
};

struct asb_paths;

size_t asb_paths_count(const struct asb_paths *paths);
const struct asb_pattern *asb_paths_at(const struct asb_paths *paths, size_t index);

/*
 * For deny and protect lists: the pattern that covers `path` as git would ignore it, or NULL.
 * Patterns anchored anywhere cover host paths too. For a path in the workspace, a host pattern
 * that covers the workspace itself or all that is in one of its ancestors does not count.
 */
const struct asb_pattern *asb_paths_forbid(const struct asb_paths *paths,
                                           const struct asb_path *path);

/*
 * As asb_paths_forbid() for a host path at or below `root`, without the broad patterns: only host
 * patterns whose prefix is at or below `root` count, and those whose last component is the
 * path's exact name.
 */
const struct asb_pattern *asb_paths_forbid_within(const struct asb_paths *paths,
                                                  const struct asb_path *path, const char *root);

/*
 * For allow lists: the pattern that permits `path`, or NULL. The last pattern that matches it or
 * a folder above it decides, so that an exception holds even inside a permitted folder. Only host
 * patterns permit host paths.
 */
const struct asb_pattern *asb_paths_permit(const struct asb_paths *paths,
                                           const struct asb_path *path);

/* For allow lists: a pattern that could permit something inside the folder `path`, or NULL. */
const struct asb_pattern *asb_paths_permit_below(const struct asb_paths *paths,
                                                 const struct asb_path *path);

/*
 * For deny and protect lists: a pattern that spells out `path` as a folder on its way, as one for
 * ".github/workflows" does ".github", or NULL. A double star alone spells out nothing, and an
 * exception that covers what lies beyond takes the pattern out. A link planted at such a path
 * would move what the pattern guards.
 */
const struct asb_pattern *asb_paths_lead_through(const struct asb_paths *paths,
                                                 const struct asb_path *path);

/*
 * Appends a pattern to *paths, which starts as NULL: that is the empty set. `text` and `origin`
 * must outlast the set. The message of an error gives the cause alone.
 */
ASB_MUST_CHECK int asb_paths_add(struct asb_paths **paths, const char *text,
                                 struct asb_origin origin, const char *home,
                                 struct asb_error *error);

/* Appends a copy of the last pattern, a host pattern, with `place` for its prefix. */
ASB_MUST_CHECK int asb_paths_add_moved(struct asb_paths *paths, const char *place,
                                       struct asb_error *error);

/* Frees *paths and clears it. */
void asb_paths_free(struct asb_paths **paths);
