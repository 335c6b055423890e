/* What decides, apart from .gitignore files, which files of one work tree count. */
#pragma once

#include "git/index.h"
#include "git/repository.h"

struct asb_git_tree {
    struct asb_git_repository repository;
    char excludes_file[PATH_MAX]; /* the user's; "" if there is none */
    bool ignore_case;
    bool sha256;

    /* Filled by asb_git_tree_tracks(). */
    bool index_read;
    struct asb_git_tracked tracked;
};

/* Reads the settings of a tree that is zeroed but for `repository`, which may be empty. */
ASB_MUST_CHECK int asb_git_tree_configure(struct asb_git_tree *tree, const char *top,
                                          const char *home);

/* 1 if the index has `path`, as asb_git_tracked_has() takes it, else 0. Reads it on first use. */
ASB_MUST_CHECK int asb_git_tree_tracks(struct asb_git_tree *tree, const char *path);

void asb_git_tree_release(struct asb_git_tree *tree);
