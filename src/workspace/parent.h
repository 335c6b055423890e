/* Reaching the folder that holds a workspace-relative path, through no link. */
#pragma once

#include "base/attributes.h"

#include <limits.h>
#include <stddef.h>

/* Returns an O_PATH descriptor, and points `name` at the last component, which is "" for "". */
ASB_MUST_CHECK int asb_parent_open(int workspace, const char *path, const char **name);

/* For many paths that tend to come a folder at a time. Start with `workspace`, and -1 for `fd`. */
struct asb_parent {
    int workspace;
    int fd; /* or a negative errno */
    size_t length;
    char path[PATH_MAX];
};

/* Makes `fd` the folder that holds `path`, and returns the last component. */
const char *asb_parent_enter(struct asb_parent *parent, const char *path);

void asb_parent_release(struct asb_parent *parent);
