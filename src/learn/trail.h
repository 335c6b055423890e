/* The paths that runs used, as a tree of bounded size. */
#pragma once

#include "base/map.h"

/* Past any of these, a path is put down to the folder that it lies in. */
#define ASB_TRAIL_PATHS_MAX 32768
#define ASB_TRAIL_FOLDER_MAX 4096 /* at any depth below one folder at the top */
#define ASB_TRAIL_DEPTH_MAX 32

enum asb_mark {
    ASB_MARK_READ = 1 << 0,
    ASB_MARK_WRITTEN = 1 << 1,
    ASB_MARK_FILE = 1 << 2,      /* it is known to be no folder */
    ASB_MARK_FOLDER = 1 << 3,    /* it is known to be one */
    ASB_MARK_MADE = 1 << 4,      /* a run made it */
    ASB_MARK_GONE = 1 << 5,      /* a run removed it, or renamed it away */
    ASB_MARK_MOVED = 1 << 6,     /* it was either end of a rename, with all that it holds */
    ASB_MARK_TEMPORARY = 1 << 7, /* the broker let it through as a temporary name */
    ASB_MARK_SPECIAL = 1 << 8,   /* it was made other than by open(2), as a link is */
};

/* A zeroed one is the top of an empty tree. */
struct asb_trail {
    unsigned marks;
    unsigned overflow; /* the marks of paths below it for which there was no room */
    size_t size;       /* how many are below it */
    struct asb_map children;
};

/* Paths are normalised, and start at the top with no slash. */
ASB_MUST_CHECK int asb_trail_mark(struct asb_trail *top, const char *path, unsigned marks);

/* NULL if neither the path nor any below it is held. */
const struct asb_trail *asb_trail_find(const struct asb_trail *top, const char *path);

/* Takes out a path that is held, and has none below it. */
void asb_trail_forget(struct asb_trail *top, const char *path);

void asb_trail_release(struct asb_trail *trail);
