/* The ignore rules and git index that apply at each folder of a walk. */
#include "workspace/walk.h"

#include "base/cleanup.h"
#include "workspace/listing.h"

#include <string.h>

enum {
    RULE_FILE_LIMIT = 256 << 10,
    RULES_LIMIT = 8 << 20,
    /* In all nested repositories, which could each be given one huge index at no cost. */
    NESTED_TRACKED_LIMIT = ASB_GIT_INDEX_LIMIT,
};

void asb_walk_free_tree(struct asb_git_tree **tree)
{
    if (*tree)
        asb_git_tree_release(*tree);
    free(*tree);
}

/* Rules that cannot be read, or are past a limit, ignore nothing. */
static int add_rules(struct walk *walk, struct folder *folder, const char *place, const char *name)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = RULE_FILE_LIMIT};
    struct asb_snapshot *snapshot = walk->snapshot;
    int result = name ? asb_git_read(place, name, &text) : asb_git_read_linked(place, &text);

    if (result < 0 || walk->rules_size + text.length > RULES_LIMIT)
        return 0;
    walk->rules_size += text.length;
    if (asb_array_grow(&snapshot->rules, snapshot->rules_count, sizeof(struct asb_ignore *)) < 0)
        return -ENOMEM;
    struct asb_ignore *rules =
        asb_ignore_parse(&text, folder->length, folder->tree->ignore_case, folder->now.rules);
    folder->now.rules = snapshot->rules[snapshot->rules_count++] = rules;
    return rules ? 0 : -ENOMEM;
}

/* Starts the rules afresh at the top of a work tree. */
static int enter_tree(struct walk *walk, struct folder *folder, struct asb_git_tree *tree,
                      const char *top)
{
    int result = asb_git_tree_configure(tree, top, walk->scope->home);

    folder->tree = tree;
    folder->nested = folder->depth > 0;
    folder->tree_length = folder->length;
    folder->now = (struct view){0};
    if (result == 0)
        result = add_rules(walk, folder, tree->excludes_file, NULL);
    if (result == 0 && tree->repository.common[0])
        result = add_rules(walk, folder, tree->repository.common, "info/exclude");
    return result;
}

int asb_walk_is_tracked(struct walk *walk, const struct folder *folder)
{
    size_t known = folder->tree->tracked.count;
    int result = asb_git_tree_tracks(folder->tree, walk->path + folder->tree_length);

    if (folder->nested)
        walk->nested_tracked += folder->tree->tracked.count - known;
    return result;
}

/* A submodule or a clone inside the workspace has rules and an index of its own. */
static int enter_nested_tree(struct walk *walk, struct folder *folder, struct asb_git_tree **tree)
{
    int holds_tracked = asb_walk_is_tracked(walk, folder);

    if (holds_tracked != 0 || folder->length >= PATH_MAX ||
        walk->nested_tracked >= NESTED_TRACKED_LIMIT)
        return holds_tracked < 0 ? holds_tracked : 0;
    *tree = calloc(1, sizeof **tree);
    if (!*tree)
        return -ENOMEM;
    walk->path[folder->length - 1] = '\0';
    int result = 0;
    if (asb_git_repository_at(walk->path, &(*tree)->repository))
        result = enter_tree(walk, folder, *tree, walk->path);
    walk->path[folder->length - 1] = '/';
    return result;
}

/* Records the rules that start at this folder, and picks up those that did so earlier. */
static int note_rules(struct walk *walk, struct folder *folder, bool changed)
{
    size_t length = strlen(walk->relative);
    const struct asb_ignore **rules =
        walk->before ? asb_map_find(&walk->before->rules_by_folder, walk->relative, length) : NULL;

    if (rules)
        folder->then = (struct view){*rules, false};
    if (!changed)
        return 0;
    rules = asb_map_insert(&walk->snapshot->rules_by_folder, walk->relative, length);
    if (!rules)
        return -ENOMEM;
    *rules = folder->now.rules;
    return 0;
}

int asb_walk_take_rules(struct walk *walk, struct folder *folder, const char *listing, size_t size,
                        struct asb_git_tree **tree)
{
    bool has_git = asb_listing_has(listing, size, ".git");
    bool has_gitignore = asb_listing_has(listing, size, ".gitignore");
    int result = 0;

    if (has_git && folder->depth > 0 && !folder->unseen)
        result = enter_nested_tree(walk, folder, tree);
    if (result == 0 && has_gitignore && !folder->now.hidden)
        result = add_rules(walk, folder, walk->path, ".gitignore");
    if (result == 0)
        result = note_rules(
            walk, folder, !folder->now.hidden && (has_git || has_gitignore || folder->depth == 0));
    return result;
}

/*
 * A workspace that is part of a work tree takes the rules from above. Returns 1 if those ignore
 * the workspace itself, which then has nothing to do with that repository.
 */
static int descend(struct walk *walk, struct folder *folder, const char *top)
{
    const char *workspace = walk->scope->workspace;
    int result = 0;

    for (size_t at = strlen(top); result == 0 && workspace[at] == '/';) {
        *(char *)mempcpy(walk->path, workspace, at) = '\0';
        result = add_rules(walk, folder, walk->path, ".gitignore");
        at += 1 + strcspn(workspace + at + 1, "/");
        *(char *)mempcpy(walk->path, workspace, at) = '\0';
        folder->length = at + 1;
        if (result == 0 && asb_ignore_covers(folder->now.rules, walk->path, true))
            return 1;
    }
    return result;
}

int asb_walk_enter_workspace(struct walk *walk, struct folder *folder, struct asb_git_tree *tree)
{
    const char *workspace = walk->scope->workspace;
    char top[PATH_MAX];
    int result = 1;

    stpcpy(top, workspace);
    if (asb_git_repository_above(top, walk->scope->home, &tree->repository)) {
        folder->length = strlen(top) + 1;
        result = enter_tree(walk, folder, tree, top);
        if (result == 0)
            result = descend(walk, folder, top);
    }
    folder->length = (size_t)(stpcpy(stpcpy(walk->path, workspace), "/") - walk->path);
    walk->relative = walk->path + folder->length;
    if (result <= 0)
        return result;
    *tree = (struct asb_git_tree){0};
    return enter_tree(walk, folder, tree, workspace);
}
