/* The state of asb_inventory_walk(), which walk.c and walk_rules.c share. */
#pragma once

#include "git/tree.h"
#include "workspace/inventory.h"
#include "workspace/vouch.h"

/* An inventory of the cache or of the earlier snapshot, which is in the order of the walk. */
struct known {
    const struct asb_inventory *inventory;
    size_t cursor;
};

struct walk {
    struct asb_snapshot *snapshot;
    const struct asb_snapshot_scope *scope;
    const struct asb_snapshot *before;
    struct known files;
    struct known folders;
    struct asb_voucher *voucher;
    int top;
    dev_t device; /* the top's */
    bool keeps;   /* listings on that device may be kept */
    size_t rules_size;
    size_t nested_tracked;
    int64_t pending;
    const char *relative; /* points into `path` */
    char path[2 * PATH_MAX + NAME_MAX + 2];
};

struct view {
    const struct asb_ignore *rules;
    bool hidden; /* the folder is ignored */
};

struct folder {
    int fd;        /* -1 until it is needed, if its listing was known */
    size_t length; /* of its absolute path, with the final slash */
    unsigned depth;
    struct asb_git_tree *tree;
    size_t tree_length; /* of the path of the work tree's top, likewise */
    struct view now;
    struct view then;
    bool nested;  /* `tree` is not the workspace's own */
    bool excused; /* the earlier rules do not apply here */
    bool unseen;  /* only the earlier rules lead here */
};

/* Sets the walk's path, and gives its first folder the rules from above. `tree` is zeroed. */
ASB_MUST_CHECK int asb_walk_enter_workspace(struct walk *walk, struct folder *folder,
                                            struct asb_git_tree *tree);

/*
 * Adds the rules that start at the folder with this listing. If it is the top of a work tree, that
 * is left in *tree, for the caller to free once it has left the folder.
 */
ASB_MUST_CHECK int asb_walk_take_rules(struct walk *walk, struct folder *folder,
                                       const char *listing, size_t size,
                                       struct asb_git_tree **tree);
void asb_walk_free_tree(struct asb_git_tree **tree);

/* 1 if the folder's index has the present path, else 0. */
ASB_MUST_CHECK int asb_walk_is_tracked(struct walk *walk, const struct folder *folder);
