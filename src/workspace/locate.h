/* Finding the workspace, and the parts of its repository that lie elsewhere. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#include <limits.h>

/* Paths are absolute and without links. See struct asb_layout for their use. */
struct asb_place {
    char workspace[PATH_MAX];
    char home[PATH_MAX];
    char git_common[PATH_MAX]; /* the repository's shared folder if it lies outside, else "" */
    char git_own[PATH_MAX];    /* a linked worktree's folder inside git_common, else "" */
};

/*
 * The workspace is `root` unless that is NULL, else the top of the git work tree, else the current
 * folder. It is never "/", home or a folder above home, and a repository there does not count.
 * A workspace that is only part of a work tree gets no share in the repository.
 */
ASB_MUST_CHECK int asb_workspace_locate(const char *root, struct asb_place *place,
                                        struct asb_error *error);

/*
 * Adds the paths that git, outside the sandbox, would run or read as configuration because a
 * setting or a link leads there: core.hooksPath, a linked hooks folder or hook, and included files.
 * They are absolute, need not exist, and may be folders. Every link on the way to one is listed
 * too, under its own name, since replacing it would redirect git.
 */
ASB_MUST_CHECK int asb_workspace_hooks(const struct asb_place *place, struct asb_list *hooks,
                                       struct asb_error *error);
