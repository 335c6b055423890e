/* Paths as strings. Nothing here touches the file system. */
#pragma once

#include "base/attributes.h"

#include <limits.h>

/* The rest of `path` below `folder`: "" for the folder itself, NULL if it lies elsewhere. */
const char *asb_path_below(const char *path, const char *folder);

/* The last component. */
const char *asb_path_name(const char *path);

/* Cuts the last component off an absolute path; "/" stays. */
void asb_path_cut(char *path);

/* Writes "folder/name", or `name` alone if it is absolute. `out` may be `folder`. */
ASB_MUST_CHECK int asb_path_join(char out[PATH_MAX], const char *folder, const char *name);

/* Removes ".", ".." and needless slashes from an absolute path, as if there were no links. */
void asb_path_normalise(char *path);
