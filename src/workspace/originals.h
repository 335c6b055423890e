/* Saving what a run is about to change, for `diff` and `undo`. docs/review.md has the format. */
#pragma once

#include "base/error.h"
#include "ledger/facts.h"

/*
 * Everything is kept in this subfolder of the run's folder. The first save makes it, unless the
 * caller has done so to name it in a Landlock rule. Saving needs to make, read, write and truncate
 * regular files there, and to read the workspace.
 */
#define ASB_ORIGINALS_FOLDER "originals"

struct asb_originals;

/*
 * Touches no file. Both descriptors are borrowed, and may be O_PATH. A run may have several savers
 * at once. Each uses at most 3 MB of memory.
 */
ASB_MUST_CHECK int asb_originals_open(int run_folder, int workspace,
                                      struct asb_originals **originals);

/*
 * Records the state of `path` unless it has been recorded already. `path` is relative, normalised
 * and leads through no link; "" is the workspace itself. Call it before creating, opening for
 * writing, truncating, removing or changing the mode of anything; for both ends of a link or
 * rename; and for the old and new name of everything below a folder that moves.
 *
 * What is past a size limit or cannot be read is recorded as not restorable, and is no failure.
 * After a failure the change must not go ahead.
 */
ASB_MUST_CHECK int asb_originals_save(struct asb_originals *originals, const char *path,
                                      struct asb_error *error);

/* Frees *originals, which may be NULL, and leaves it NULL. A saver that is killed loses nothing. */
void asb_originals_release(struct asb_originals **originals);

/*
 * Records the final state of every saved path, once the run's last process has ended. `diff` will
 * show those that are among `changes`. If nothing was saved this costs one system call.
 */
ASB_MUST_CHECK int asb_originals_finish(int run_folder, int workspace,
                                        const struct asb_changes *changes, struct asb_error *error);
