/* A run's changes to the files that git would see. */
#pragma once

#include "base/state.h"
#include "git/patch.h"
#include "workspace/history.h"

struct asb_difference {
    const char *path;
    struct asb_patch_side old;
    struct asb_patch_side new;
    bool complete; /* if not, some contents were not saved and only the modes are set */
    bool sha256;   /* the repository names its objects so */
};

typedef int asb_difference_visitor(void *context, const struct asb_difference *difference);

/*
 * Visits the changed files in order until `visit` fails, which is its own to explain. For a run
 * that was not finished, the new side is what is there now.
 */
ASB_MUST_CHECK int asb_history_diff(const struct asb_history *history,
                                    const struct asb_state *state, asb_difference_visitor *visit,
                                    void *context, struct asb_error *error);
