#include "workspace/diff.h"

#include "git/tree.h"
#include "workspace/snapshot.h"

#include <string.h>
#include <sys/stat.h>

struct differ {
    const struct asb_history *history;
    struct asb_snapshot *present; /* only for a run that was not finished */
    struct asb_buffer contents;
    bool sha256;
};

static void release_differ(struct differ *differ)
{
    asb_snapshot_release(&differ->present);
    asb_buffer_release(&differ->contents);
}

/* Returns whether the side is complete. To git, a folder or a FIFO is no file at all. */
static bool describe(const struct asb_history *history, const struct asb_saved *state,
                     struct asb_patch_side *side)
{
    *side = (struct asb_patch_side){ASB_PATCH_ABSENT, "", 0};
    if (S_ISLNK(state->mode))
        side->mode = ASB_PATCH_LINK;
    else if (S_ISREG(state->mode))
        side->mode = state->mode & S_IXUSR ? ASB_PATCH_PROGRAM : ASB_PATCH_FILE;
    else
        return !(state->flags & ASB_SAVED_UNKNOWN);
    if (!(state->flags & ASB_SAVED_STORED))
        return false;
    side->bytes = asb_history_bytes(history, state);
    side->size = state->size;
    return true;
}

static bool describe_present(struct differ *differ, const char *path, struct asb_patch_side *side)
{
    struct asb_saved state;

    if (asb_history_look(differ->history, path, &state) < 0)
        state.flags = ASB_SAVED_UNKNOWN;
    if (describe(differ->history, &state, side))
        return true;
    if (!side->mode ||
        asb_history_read_present(differ->history, path, &state, &differ->contents) < 0)
        return false;
    side->bytes = asb_buffer_text(&differ->contents);
    side->size = differ->contents.length;
    return true;
}

/* Returns whether there is anything to show. */
static bool find_difference(struct differ *differ, const struct asb_touched *touched,
                            struct asb_difference *difference)
{
    if (differ->present ? !asb_snapshot_covers(differ->present, touched->path)
                        : !(touched->final.flags & ASB_SAVED_SHOWN))
        return false;
    *difference = (struct asb_difference){.path = touched->path, .sha256 = differ->sha256};
    bool has_old = describe(differ->history, &touched->first, &difference->old);
    bool has_new = differ->present ? describe_present(differ, touched->path, &difference->new)
                                   : describe(differ->history, &touched->final, &difference->new);
    difference->complete = has_old && has_new;
    return !difference->complete || asb_patch_differs(&difference->old, &difference->new);
}

static bool uses_sha256(const char *workspace, const char *home)
{
    struct asb_git_tree tree = {0};
    char top[PATH_MAX];

    return memccpy(top, workspace, '\0', sizeof top) &&
           asb_git_repository_above(top, home, &tree.repository) &&
           asb_git_tree_configure(&tree, top, home) == 0 && tree.sha256;
}

int asb_history_diff(const struct asb_history *history, const struct asb_state *state,
                     asb_difference_visitor *visit, void *context, struct asb_error *error)
{
    ASB_AUTO(release_differ) struct differ differ = {.history = history};
    char home[PATH_MAX];
    struct asb_snapshot_scope scope = {history->workspace_path, home, state};
    int result = asb_home_folder(home, error);

    if (result < 0 || history->count == 0)
        return result;
    differ.sha256 = uses_sha256(history->workspace_path, home);
    if (!history->finished)
        result = asb_snapshot_take(&scope, NULL, &differ.present, error);
    for (size_t i = 0; result == 0 && i < history->count; i++) {
        struct asb_difference difference;

        if (find_difference(&differ, &history->touched[i], &difference))
            result = visit(context, &difference);
    }
    return result;
}
