/* Deciding what `undo` may touch. Only undo.c calls this. */
#pragma once

#include "base/list.h"
#include "workspace/undo.h"

#include <sys/stat.h>

enum asb_undo_step_kind {
    ASB_STEP_NONE,    /* as it was at first, or left without a word */
    ASB_STEP_RESTORE, /* `outcome` is what to report if that works */
    ASB_STEP_REPORT,
};

/* One for each entry of the history, in the same order. */
struct asb_undo_step {
    struct asb_saved now;
    enum asb_undo_step_kind kind;
    enum asb_undo_outcome outcome;
    int failure;
    bool edited;   /* since the run, whether or not force overrides that */
    bool intact;   /* the same file with the same contents: only its mode needs restoring */
    bool unlocked; /* a folder that we made accessible, and whose mode must be set again */
};

struct asb_undo_plan {
    const struct asb_history *history;
    bool force;
    bool resumed; /* an earlier undo was cut short */
    struct asb_undo_step *steps;
    struct asb_list repositories; /* .git folders that are left as they are */
    struct asb_list new_repositories;
};

/* Fills the zeroed steps. Its only effect is to unlock the folders that the run touched. */
ASB_MUST_CHECK int asb_undo_plan_make(struct asb_undo_plan *plan);

/* Whether both describe one file, whatever its name and contents. */
static inline bool asb_same_file(const struct asb_saved *left, const struct asb_saved *right)
{
    return left->mode && (left->mode & S_IFMT) == (right->mode & S_IFMT) &&
           left->inode == right->inode && left->born == right->born;
}

/* chmod(2) through no link. */
ASB_MUST_CHECK int asb_undo_plan_set_mode(const struct asb_undo_plan *plan, const char *path,
                                          uint32_t mode);
