/*
 * A path that is resolved a name at a time, as the kernel would, for callers that must see each
 * name or link on the way. Unlike with realpath(3), nothing on it need exist. It holds no
 * descriptors, so it tells only where the path led while it was walked.
 */
#pragma once

#include "base/attributes.h"

#include <limits.h>

struct asb_way {
    char *at;            /* the caller's; has no link but its last name */
    char link[PATH_MAX]; /* the last one that was met */
    char *next;          /* within `rest`; NULL at the end */
    char rest[PATH_MAX];
    int links;
};

/* `named` is absolute and shorter than PATH_MAX. Then advance and follow by turns, to the end. */
void asb_way_begin(struct asb_way *way, const char *named, char at[PATH_MAX]);

/* Takes the next name into `at`, with no system call. */
ASB_MUST_CHECK int asb_way_advance(struct asb_way *way);

/*
 * Returns 0 if `at` is no link, and `errno` then tells if it is missing. Otherwise it sets `link`
 * and returns 1, or -ELOOP if there are more links than the kernel follows or the rest gets too
 * long.
 */
ASB_MUST_CHECK int asb_way_follow(struct asb_way *way);
