#include "workspace/locate.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/way.h"
#include "git/settings.h"

#include <fcntl.h>
#include <string.h>

enum {
    PATH_LIMIT = 1024,
};

struct collector {
    const struct asb_place *place;
    const char *top; /* of the work tree, where git runs hooks */
    const char *folder;
    struct asb_list *paths;
};

/* The workspace itself, or a folder above it, would make the whole of it read-only. */
static int add_path(const struct collector *collector, const char *path)
{
    if (asb_path_below(collector->place->workspace, path) || asb_list_has(collector->paths, path))
        return 0;
    return collector->paths->count < PATH_LIMIT ? asb_list_add(collector->paths, path) : -E2BIG;
}

/* Like realpath(), but it adds each link on the way, and the end need not exist. */
static int add_route(const struct collector *collector, const char *path, char end[PATH_MAX])
{
    struct asb_way way;

    for (asb_way_begin(&way, path, end); way.next;) {
        if (asb_way_advance(&way) < 0)
            return 0;
        int linked = asb_way_follow(&way);
        int result = linked ? add_path(collector, way.link) : 0;

        if (result < 0 || linked < 0)
            return result;
    }
    return add_path(collector, end);
}

static int add_file(void *collector, const char *path)
{
    char end[PATH_MAX];

    return add_route(collector, path, end);
}

static int add_linked_hook(void *context, int folder, const struct dirent *entry)
{
    const struct collector *collector = context;
    char path[PATH_MAX];
    /* Not every file system tells an entry's type. */
    bool is_link = entry->d_type == DT_LNK ||
                   (entry->d_type == DT_UNKNOWN && readlinkat(folder, entry->d_name, path, 1) > 0);

    if (!is_link || asb_path_join(path, collector->folder, entry->d_name) < 0)
        return 0;
    return -add_file(context, path);
}

/* Where hooks sit in the workspace's top folder, they are listed one by one. See githooks(5). */
static const char *const hook_names[] = {
    "applypatch-msg",     "pre-applypatch",
    "post-applypatch",    "pre-commit",
    "pre-merge-commit",   "prepare-commit-msg",
    "commit-msg",         "post-commit",
    "pre-rebase",         "post-checkout",
    "post-merge",         "pre-push",
    "pre-receive",        "update",
    "proc-receive",       "post-receive",
    "post-update",        "reference-transaction",
    "push-to-checkout",   "pre-auto-gc",
    "post-rewrite",       "sendemail-validate",
    "fsmonitor-watchman", "post-index-change",
};

static int add_each_hook(struct collector *collector, const char *folder)
{
    char path[PATH_MAX];
    int result = 0;

    for (size_t i = 0; result == 0 && i < ASB_COUNT(hook_names); i++)
        if (asb_path_join(path, folder, hook_names[i]) == 0)
            result = add_file(collector, path);
    return result;
}

static int add_hooks_folder(const struct collector *collector, const char *path)
{
    char end[PATH_MAX];
    struct collector inner = *collector;
    int result = add_route(collector, path, end);

    if (result < 0)
        return result;
    if (asb_path_below(collector->place->workspace, end))
        return add_each_hook(&inner, end);
    inner.folder = end;
    /* The visitor's failures are positive: a folder that cannot be listed is no failure. */
    result = asb_each_entry(AT_FDCWD, end, add_linked_hook, &inner);
    return result > 0 ? -result : 0;
}

static int add_setting(void *context, const struct asb_git_item *item, bool global)
{
    const struct collector *collector = context;
    bool hooks = asb_git_item_is(item, "core", "hookspath");
    char path[PATH_MAX];

    /* The user's files are copied into the next sandbox, so none may become a link to a secret. */
    if ((!hooks && !(global && asb_git_names_user_file(item))) || !item->value || !item->value[0] ||
        asb_git_expand(item->value, collector->place->home, collector->top, path) < 0 ||
        strcmp(path, "/dev/null") == 0)
        return 0;
    return hooks ? add_hooks_folder(collector, path) : add_file(context, path);
}

static int add_defaults(struct collector *collector, const struct asb_git_repository *repository)
{
    static const char *const user_files[] = {"ignore", "attributes"};
    char path[PATH_MAX];
    int result = 0;

    for (size_t i = 0; result == 0 && i < ASB_COUNT(user_files); i++)
        if (asb_git_user_file(collector->place->home, user_files[i], path) == 0)
            result = add_file(collector, path);
    if (result == 0 && repository->common[0] &&
        asb_path_join(path, repository->common, "hooks") == 0)
        result = add_hooks_folder(collector, path);
    return result;
}

/* The policy's own patterns decide about these, and the broker merges changes to the first. */
static bool is_usual(const struct asb_git_repository *repository, const char *path)
{
    const char *name = repository->common[0] ? asb_path_below(path, repository->common) : NULL;

    return name && (strcmp(name, "config") == 0 || strcmp(name, "hooks") == 0);
}

int asb_workspace_hooks(const struct asb_place *place, struct asb_list *hooks,
                        struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list found = {0};
    struct asb_git_repository repository;
    char top[PATH_MAX];
    struct collector collector = {.place = place, .top = top, .paths = &found};
    struct asb_git_reader reader = {
        .home = place->home,
        .repository = &repository,
        .every_include = true,
        .file = add_file,
        .setting = add_setting,
        .context = &collector,
    };

    stpcpy(top, place->workspace);
    if (!asb_git_repository_above(top, place->home, &repository))
        stpcpy(top, place->workspace);
    int result = asb_git_settings_read(&reader);
    if (result == 0)
        result = add_defaults(&collector, &repository);
    for (size_t i = 0; result == 0 && i < found.count; i++)
        if (!is_usual(&repository, found.items[i]))
            result = asb_list_add(hooks, found.items[i]);
    if (result == -E2BIG)
        return asb_fail(error, E2BIG, "git's hooks and configuration span more than %d paths",
                        PATH_LIMIT);
    return result < 0 ? asb_fail_system(error, result, "cannot list git's hooks") : 0;
}
