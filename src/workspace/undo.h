/* Putting back what a run changed. docs/review.md gives the rules. */
#pragma once

#include "workspace/history.h"

enum asb_undo_outcome {
    ASB_UNDO_RESTORED,
    ASB_UNDO_REMOVED,
    ASB_UNDO_NOT_EMPTY,      /* a new folder stays, for what else is in it */
    ASB_UNDO_EDITED,         /* it has changed since the run; force overrides */
    ASB_UNDO_MAYBE_EDITED,   /* the same, or the run did it and never said so */
    ASB_UNDO_REPOSITORY,     /* a .git folder that has been worked in since; force overrides */
    ASB_UNDO_NEW_REPOSITORY, /* the same, but made by the run; force does not */
    ASB_UNDO_UNSAVED,        /* its original was too large or could not be read */
    ASB_UNDO_ONLY_COPY,      /* the new name of such a file */
    ASB_UNDO_FAILED,
};

/* `failure` is an errno for ASB_UNDO_FAILED. */
typedef void asb_undo_visitor(void *context, const char *path, enum asb_undo_outcome outcome,
                              int failure);

/*
 * Restores all that it may, then reports every path that was not already as at first. It fails
 * only if it could not begin. The run must be over.
 */
ASB_MUST_CHECK int asb_history_undo(const struct asb_history *history, bool force,
                                    asb_undo_visitor *visit, void *context,
                                    struct asb_error *error);
