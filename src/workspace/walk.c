/*
 * Choosing the files of a snapshot. A second snapshot looks through two sets of ignore rules: the
 * present ones, which define its hash, and the earlier ones, so that no new rule hides a change.
 */
#include "workspace/walk.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/file_system.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/listing.h"

#include <fcntl.h>
#include <string.h>

enum {
    DEPTH_LIMIT = 128,
};

/* Tools make these together with the rule that ignores them, so a new rule may hide a new one. */
static const char *const tool_folders[] = {
    "node_modules/", "target/", "__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/",
    ".hypothesis/",  ".tox/",   ".nox/",        ".venv/",         "venv/",        NULL,
};

static int walk_folder(struct walk *walk, struct folder *folder);

/* Moves to the first known path that does not sort before `wanted`, and returns it. */
static const char *seek(struct known *known, const char *wanted)
{
    for (; known->cursor < known->inventory->count; known->cursor++) {
        const char *path = asb_inventory_path(known->inventory, known->cursor);

        if (strcmp(path, wanted) >= 0)
            return path;
    }
    return "";
}

/* On failure, the status of the inventory's names says why. */
static struct asb_item *add_path(struct asb_inventory *inventory, const char *path)
{
    size_t name = inventory->names.length;

    if (inventory->count == ASB_INVENTORY_FILE_LIMIT)
        inventory->names.status = -EFBIG;
    asb_buffer_add(&inventory->names, path, strlen(path) + 1);
    if (inventory->names.status == 0)
        inventory->names.status =
            asb_array_grow(&inventory->items, inventory->count, sizeof *inventory->items);
    if (inventory->names.status < 0)
        return NULL;
    struct asb_item *item = &inventory->items[inventory->count++];
    item->name = (uint32_t)name;
    return item;
}

static struct asb_item *add_item(struct walk *walk, bool hidden)
{
    struct asb_item *item = add_path(&walk->snapshot->files, walk->relative);

    if (item)
        item->hidden = hidden;
    return item;
}

static void copy_known(struct asb_item *item, const struct known *known)
{
    const struct asb_item *source = &known->inventory->items[known->cursor];

    memcpy(item->digest, source->digest, sizeof item->digest);
    item->kind = source->kind;
    item->stamp = source->stamp;
}

/* Opens a folder that the present path lies in, unless that has been done. */
static int reach(struct walk *walk, struct folder *folder)
{
    char *end = walk->path + folder->length - 1;

    if (folder->fd < 0) {
        *end = '\0';
        folder->fd = asb_open_no_links(walk->top, walk->relative, O_PATH | O_DIRECTORY, 0);
        *end = '/';
    }
    return folder->fd;
}

/* The present path cannot be read; `name` in `fd` tells what can be known of it. */
static int add_opaque(struct walk *walk, int fd, const char *name, bool hidden)
{
    struct stat status;

    if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 &&
        fstat(fd, &status) < 0)
        return -errno;
    struct asb_item *item = add_item(walk, hidden);
    if (!item)
        return walk->snapshot->files.names.status;
    asb_inventory_opaque(item, &status);
    return 0;
}

/* A folder on the way to the present path was locked, removed or replaced since it was listed. */
static int add_unreached(struct walk *walk, int cause, bool hidden)
{
    if (cause == -EACCES || cause == -EPERM)
        return add_opaque(walk, walk->top, "", hidden);
    return cause == -ENOENT || cause == -ENOTDIR || cause == -ELOOP ? 0 : cause;
}

static bool hides(const struct view *view, const char *path, bool folder)
{
    return view->hidden || asb_ignore_covers(view->rules, path, folder);
}

static bool predates(const struct timespec *left, const struct timespec *right)
{
    return left->tv_sec != right->tv_sec ? left->tv_sec < right->tv_sec
                                         : left->tv_nsec < right->tv_nsec;
}

static int add_vouched(struct walk *walk, bool hidden)
{
    struct asb_item *item = add_item(walk, hidden);

    if (!item)
        return walk->snapshot->files.names.status;
    copy_known(item, &walk->files);
    return 0;
}

static int visit_file(struct walk *walk, struct folder *folder)
{
    const char *name = walk->path + folder->length;
    bool is_known = strcmp(seek(&walk->files, walk->relative), walk->relative) == 0;
    int shown = hides(&folder->now, walk->path, false) ? asb_walk_is_tracked(walk, folder) : 1;
    bool shown_then = walk->before && (is_known || !hides(&folder->then, walk->path, false));
    struct stat status;

    if (shown < 0 || (!shown && (!shown_then || folder->excused)))
        return shown;
    if (is_known && asb_voucher_file(walk->voucher, walk->files.cursor))
        return add_vouched(walk, !shown);
    if (reach(walk, folder) < 0)
        return add_unreached(walk, folder->fd, !shown);
    if (strlen(walk->relative) >= PATH_MAX)
        return add_opaque(walk, folder->fd, name, !shown);
    if (fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno == EACCES)
            return add_opaque(walk, folder->fd, "", !shown);
        return errno == ENOENT ? 0 : -errno;
    }
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return 0;
    struct asb_item *item = add_item(walk, !shown);
    if (!item)
        return walk->snapshot->files.names.status;
    item->revealed =
        walk->before && !shown_then && predates(&status.st_ctim, &walk->before->started);
    walk->pending += ASB_COST_OF_OPENING + (status.st_size < INT_MAX ? status.st_size : INT_MAX);
    return 0;
}

static int add_known_listing(struct walk *walk)
{
    struct asb_inventory *folders = &walk->snapshot->folders;
    struct asb_item *item = add_path(folders, walk->relative);
    size_t size;
    const char *listing =
        asb_inventory_listing(walk->folders.inventory, walk->folders.cursor, &size);

    if (item)
        copy_known(item, &walk->folders);
    asb_buffer_add(&folders->names, listing, size);
    return folders->names.status;
}

static int add_listing(struct walk *walk, int fd)
{
    struct asb_inventory *folders = &walk->snapshot->folders;
    struct asb_item *item = add_path(folders, walk->relative);
    struct stat status;
    size_t size;

    if (!item)
        return folders->names.status;
    if (fstat(fd, &status) < 0)
        return -errno;
    /* As in a chroot. What they hold is no part of the project, and may be the host's memory. */
    if (status.st_dev != walk->device && asb_file_system_of(fd) == ASB_FILE_SYSTEM_KERNELS)
        return 0;
    int result = asb_listing_read(fd, &folders->names);
    if (result < 0 || !walk->keeps || status.st_dev != walk->device)
        return result == -ENOENT ? 0 : result;
    const char *listing = asb_inventory_listing(folders, folders->count - 1, &size);
    item->kind = ASB_KIND_LISTING;
    asb_sha256_of(listing, size, item->digest);
    if (asb_inventory_is_settled(walk->snapshot, &status))
        item->stamp = asb_inventory_stamp(walk->snapshot, item, &status);
    walk->snapshot->listed++;
    return 0;
}

/* Adds the listing of the folder at the present path, and returns 1; or 0 if there is none. */
static int enter_folder(struct walk *walk, struct folder *parent, struct folder *folder,
                        const char *name)
{
    bool too_deep = folder->depth > DEPTH_LIMIT || strlen(walk->relative) >= PATH_MAX;

    if (!too_deep && strcmp(seek(&walk->folders, walk->relative), walk->relative) == 0 &&
        asb_voucher_folder(walk->voucher, walk->folders.cursor))
        return add_known_listing(walk) ?: 1;
    if (reach(walk, parent) < 0)
        return add_unreached(walk, parent->fd, folder->unseen);
    if (!too_deep)
        folder->fd = asb_open_no_links(parent->fd, name, O_RDONLY | O_DIRECTORY, 0);
    if (too_deep || folder->fd == -EACCES || folder->fd == -EPERM)
        return add_opaque(walk, parent->fd, name, folder->unseen);
    if (folder->fd < 0)
        return add_unreached(walk, folder->fd, folder->unseen);
    return add_listing(walk, folder->fd) ?: 1;
}

/* The present path ends with the folder's name, and gets its slash here. */
static int visit_folder(struct walk *walk, struct folder *parent, size_t length)
{
    struct folder folder = *parent;
    char name[NAME_MAX + 1];

    stpcpy(name, walk->path + parent->length);
    folder.length = length + 1;
    folder.depth++;
    folder.now.hidden = hides(&parent->now, walk->path, true);
    folder.then.hidden = !walk->before || hides(&parent->then, walk->path, true);
    int shown = folder.now.hidden ? asb_walk_is_tracked(walk, parent) : 1;
    stpcpy(walk->path + length, "/");
    if (shown == 0)
        shown = asb_walk_is_tracked(walk, parent);
    bool is_known =
        walk->before && asb_text_starts(seek(&walk->files, walk->relative), walk->relative);
    folder.excused |=
        walk->before && !is_known && asb_text_among(walk->path + parent->length, tool_folders);
    if (shown < 0 || (!shown && !is_known && (folder.then.hidden || folder.excused)))
        return shown;

    /* What only the earlier rules lead to must not get into the hash by rules of its own. */
    folder.unseen = !shown;
    folder.fd = -1;
    int result = enter_folder(walk, parent, &folder, name);
    if (result > 0)
        result = walk_folder(walk, &folder);
    asb_close(&folder.fd);
    return result;
}

/* The present path ends with the entry's name. */
static int visit(struct walk *walk, struct folder *folder, size_t length)
{
    bool is_folder = walk->path[length - 1] == '/';

    if (is_folder)
        walk->path[--length] = '\0';
    if (strcmp(walk->path + folder->length, ".git") == 0 ||
        (walk->scope->excluded && asb_list_has(walk->scope->excluded, walk->relative)))
        return 0;
    return is_folder ? visit_folder(walk, folder, length) : visit_file(walk, folder);
}

/* Its listing is the latest of the snapshot's. */
static int walk_folder(struct walk *walk, struct folder *folder)
{
    const struct asb_inventory *folders = &walk->snapshot->folders;
    ASB_AUTO(asb_walk_free_tree) struct asb_git_tree *tree = NULL;
    size_t size;
    const char *listing = asb_inventory_listing(folders, folders->count - 1, &size);
    int result = asb_walk_take_rules(walk, folder, listing, size, &tree);

    /* By offset, since the names move as those of deeper folders are added. */
    for (size_t end = folders->names.length, at = end - size; result == 0 && at < end;) {
        size_t length =
            (size_t)(stpcpy(walk->path + folder->length, folders->names.data + at) - walk->path);

        at += length - folder->length + 1;
        result = visit(walk, folder, length);
    }
    return result;
}

static int walk_workspace(struct asb_voucher *voucher, void *context)
{
    ASB_AUTO(asb_git_tree_release) struct asb_git_tree tree = {0};
    struct walk *walk = context;
    struct folder folder = {.fd = walk->top};
    int result = asb_walk_enter_workspace(walk, &folder, &tree);

    walk->voucher = voucher;
    if (result == 0)
        result = add_listing(walk, walk->top);
    return result < 0 ? result : walk_folder(walk, &folder);
}

int64_t asb_inventory_walk(struct asb_snapshot *snapshot, int top,
                           const struct asb_snapshot_scope *scope,
                           const struct asb_snapshot *before, const struct asb_snapshot *known,
                           struct asb_error *error)
{
    struct walk walk = {snapshot, scope, before, {&known->files}, {&known->folders}, .top = top};
    struct stat status;

    if (fstat(top, &status) < 0)
        return asb_fail_system(error, errno, "cannot list %s", scope->workspace);
    walk.device = status.st_dev;
    walk.keeps = asb_file_system_of(top) == ASB_FILE_SYSTEM_LOCAL;
    stpcpy(walk.path, scope->workspace);

    int result = asb_voucher_serve(known, top, walk_workspace, &walk);
    if (result == -EFBIG)
        return asb_fail(
            error, EFBIG,
            "the workspace is limited to %d files, and as many folders, that git does not ignore",
            ASB_INVENTORY_FILE_LIMIT);
    return result < 0 ? asb_fail_system(error, result, "cannot list %s", walk.path) : walk.pending;
}
