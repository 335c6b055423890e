/* Finding a work tree's repository, and reading its files, when the sandbox may have written them.
 */
#pragma once

#include "base/buffer.h"

#include <limits.h>
#include <stdbool.h>

/* Paths are absolute and without links. Both are "" if there is no repository to trust. */
struct asb_git_repository {
    char own[PATH_MAX];    /* holds HEAD and the index */
    char common[PATH_MAX]; /* holds objects, references and configuration; mostly the same */
};

/*
 * Whether the folder `top` is the top of a work tree. If its .git is a file, `repository` is filled
 * only when the repository that it names points back at `top`. A .git link is not followed.
 */
bool asb_git_repository_at(const char *top, struct asb_git_repository *repository);

/*
 * Cuts `path` back to the top of the nearest work tree, and returns whether there is one. The
 * search stops short of `home`, what lies above that, and folders shared like /tmp.
 */
bool asb_git_repository_above(char path[PATH_MAX], const char *home,
                              struct asb_git_repository *repository);

/*
 * Replaces the contents of `out` with those of the regular file `name` in the folder at the path
 * `folder`. It follows no link and never waits on a FIFO. After a failure `out` is empty.
 */
ASB_MUST_CHECK int asb_git_read(const char *folder, const char *name, struct asb_buffer *out);

/*
 * As asb_git_read(), but through links, which is how many users keep their configuration. They must
 * lead to a file that has a name.
 */
ASB_MUST_CHECK int asb_git_read_linked(const char *path, struct asb_buffer *out);

/* Opens a regular file for reading, following no link. Anything else is -EINVAL. */
ASB_MUST_CHECK int asb_git_open(const char *folder, const char *name);
