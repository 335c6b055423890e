/* What one run did to its workspace, read back for `diff` and `undo`. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "workspace/saved.h"

struct asb_touched {
    char *path;
    struct asb_saved first;
    struct asb_saved final; /* ASB_SAVED_UNKNOWN if the run was not finished */
    size_t order;           /* of saving, below `count`; the names of one file share one */
};

struct asb_history {
    struct asb_touched *touched; /* sorted by path, so a folder comes before its contents */
    size_t count;
    bool finished;
    bool overflowed;    /* later changes were not recorded */
    uint64_t last_seen; /* the last moment at which the run is known to have been going */

    int folder; /* ASB_ORIGINALS_FOLDER; -1 if the run touched nothing */
    int workspace;
    const char *workspace_path;
    const char *contents; /* mapped */
    size_t contents_size;
};

#define ASB_HISTORY_INIT                                                                           \
    {                                                                                              \
        .folder = -1, .workspace = -1                                                              \
    }

/* Borrows `workspace`, which it opens if it can. Release the history even on failure. */
ASB_MUST_CHECK int asb_history_load(struct asb_history *history, int run_folder,
                                    const char *workspace, struct asb_error *error);

/* The entry for the first `length` bytes of `path`, or NULL. */
const struct asb_touched *asb_history_find(const struct asb_history *history, const char *path,
                                           size_t length);

/* The bytes of a state that is ASB_SAVED_STORED or ASB_SAVED_INDEX. */
const char *asb_history_bytes(const struct asb_history *history, const struct asb_saved *state);

/* Replaces the contents of `out` with those of the file or link that is at `path` now. */
ASB_MUST_CHECK int asb_history_read_present(const struct asb_history *history, const char *path,
                                            const struct asb_saved *state, struct asb_buffer *out);

/* Fills `state` with what is at `path` now. */
ASB_MUST_CHECK int asb_history_look(const struct asb_history *history, const char *path,
                                    struct asb_saved *state);

void asb_history_release(struct asb_history *history);
