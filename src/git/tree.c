#include "git/tree.h"

#include "git/settings.h"

#include <string.h>

struct configuring {
    struct asb_git_tree *tree;
    const char *top;
    const char *home;
};

static int note_setting(void *context, const struct asb_git_item *item, bool global)
{
    const struct configuring *configuring = context;
    struct asb_git_tree *tree = configuring->tree;

    if (asb_git_item_is(item, "core", "ignorecase"))
        tree->ignore_case = asb_git_true(item->value);
    if (!global && asb_git_item_is(item, "extensions", "objectformat"))
        tree->sha256 = item->value && strcmp(item->value, "sha256") == 0;
    if (asb_git_item_is(item, "core", "excludesfile") && item->value &&
        asb_git_expand(item->value, configuring->home, configuring->top, tree->excludes_file) < 0)
        tree->excludes_file[0] = '\0';
    return 0;
}

int asb_git_tree_configure(struct asb_git_tree *tree, const char *top, const char *home)
{
    struct configuring configuring = {tree, top, home};
    struct asb_git_reader reader = {
        .home = home,
        .repository = &tree->repository,
        .setting = note_setting,
        .context = &configuring,
    };
    int result = asb_git_user_file(home, "ignore", tree->excludes_file);

    return result < 0 ? result : asb_git_settings_read(&reader);
}

int asb_git_tree_tracks(struct asb_git_tree *tree, const char *path)
{
    if (!tree->index_read && tree->repository.own[0]) {
        int result = asb_git_tracked_load(&tree->tracked, tree->repository.own, tree->sha256);

        if (result < 0)
            return result;
        tree->index_read = true;
    }
    return asb_git_tracked_has(&tree->tracked, path);
}

void asb_git_tree_release(struct asb_git_tree *tree)
{
    asb_git_tracked_release(&tree->tracked);
    tree->index_read = false;
}
