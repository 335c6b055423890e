#include "workspace/snapshot.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/inventory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#define HASH_PREFIX "agent-sandbox.workspace/1\n"
#define FEW_FOLDERS 16

static void compute_hash(struct asb_snapshot *snapshot)
{
    const struct asb_inventory *inventory = &snapshot->files;
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    asb_sha256_add(&hash, HASH_PREFIX, strlen(HASH_PREFIX));
    for (size_t i = 0; i < inventory->count; i++) {
        const struct asb_item *item = &inventory->items[i];
        const char *path = asb_inventory_path(inventory, i);

        if (item->hidden)
            continue;
        asb_sha256_add(&hash, &item->kind, 1);
        asb_sha256_add(&hash, item->digest, sizeof item->digest);
        asb_sha256_add(&hash, path, strlen(path) + 1);
    }
    asb_sha256_finish_hex(&hash, snapshot->hash);
}

static bool same_contents(const struct asb_item *left, const struct asb_item *right)
{
    return left->kind == right->kind && memcmp(left->digest, right->digest, ASB_SHA256_SIZE) == 0;
}

/* As after most commands, which then need neither a new hash nor a search for changes. */
static bool are_identical(const struct asb_inventory *left, const struct asb_inventory *right)
{
    return left->count > 0 && left->count == right->count &&
           left->names.length == right->names.length &&
           memcmp(left->items, right->items, left->count * sizeof *left->items) == 0 &&
           memcmp(left->names.data, right->names.data, left->names.length) == 0;
}

static bool same_stamps(const struct asb_inventory *left, const struct asb_inventory *right)
{
    if (left->count != right->count)
        return false;
    for (size_t i = 0; i < left->count; i++)
        if (left->items[i].stamp != right->items[i].stamp ||
            (left->items[i].stamp != 0 && !same_contents(&left->items[i], &right->items[i])) ||
            strcmp(asb_inventory_path(left, i), asb_inventory_path(right, i)) != 0)
            return false;
    return true;
}

/* A run's receipt alone changes a folder, and listing a few again is cheaper than writing all. */
static bool is_worth_storing(const struct asb_snapshot *snapshot, const struct asb_snapshot *known,
                             bool identical)
{
    return (!identical && !same_stamps(&known->files, &snapshot->files)) ||
           snapshot->listed > FEW_FOLDERS + snapshot->folders.count / FEW_FOLDERS;
}

static int fill(struct asb_snapshot *snapshot, const struct asb_snapshot_scope *scope,
                const struct asb_snapshot *before, struct asb_error *error)
{
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *cache = calloc(1, sizeof *cache);
    const struct asb_snapshot *known = before ? before : cache;
    ASB_AUTO_CLOSE int top =
        asb_open_no_links(AT_FDCWD, scope->workspace, O_RDONLY | O_DIRECTORY, 0);

    if (!cache)
        return asb_fail_system(error, ENOMEM, "cannot take a snapshot");
    if (top < 0 || asb_path_join(snapshot->workspace, scope->workspace, "") < 0)
        return asb_fail_system(error, top, "cannot open the workspace %s", scope->workspace);
    if (!before && scope->state)
        asb_inventory_load(cache, scope->state, snapshot->workspace);
    memcpy(snapshot->key, known->key, sizeof known->key);
    if (known->folders.count == 0 && getrandom(snapshot->key, sizeof snapshot->key, 0) < 0)
        return asb_fail_system(error, errno, "cannot get random bytes");
    /* Growing to that size step by step would touch twice the memory. */
    if (!asb_buffer_reserve(&snapshot->files.names, known->files.names.length) ||
        !asb_buffer_reserve(&snapshot->folders.names, known->folders.names.length))
        return asb_fail_system(error, ENOMEM, "cannot take a snapshot");
    clock_gettime(CLOCK_REALTIME_COARSE, &snapshot->started);

    int64_t pending = asb_inventory_walk(snapshot, top, scope, before, known, error);
    int result = pending > 0 ? asb_inventory_read(snapshot, top, pending, scope->progress, error)
                             : (int)pending;
    if (result < 0)
        return result;
    bool identical = are_identical(&known->files, &snapshot->files);

    if (before && identical)
        memcpy(snapshot->hash, before->hash, sizeof before->hash);
    else
        compute_hash(snapshot);
    if (scope->state && is_worth_storing(snapshot, known, identical))
        asb_inventory_store(snapshot, scope->state);
    return 0;
}

int asb_snapshot_take(const struct asb_snapshot_scope *scope, const struct asb_snapshot *before,
                      struct asb_snapshot **snapshot, struct asb_error *error)
{
    *snapshot = calloc(1, sizeof **snapshot);
    if (!*snapshot)
        return asb_fail_system(error, ENOMEM, "cannot take a snapshot");
    (*snapshot)->files.names.limit = ASB_INVENTORY_NAMES_LIMIT;
    (*snapshot)->folders.names.limit = ASB_INVENTORY_NAMES_LIMIT;
    (*snapshot)->rules_by_folder.value_size = sizeof(struct asb_ignore *);
    int result = fill(*snapshot, scope, before, error);
    if (result < 0)
        asb_snapshot_release(snapshot);
    return result;
}

const char *asb_snapshot_hash(const struct asb_snapshot *snapshot)
{
    return snapshot->hash;
}

/* Whether `path` lies in the unreadable folder that comes just before item number `next`. */
static bool is_out_of_sight(const struct asb_inventory *inventory, size_t next, const char *path)
{
    const char *previous = next > 0 ? asb_inventory_path(inventory, next - 1) : "";

    return asb_text_ends(previous, "/") && asb_text_starts(path, previous);
}

int asb_snapshot_compare(const struct asb_snapshot *before, const struct asb_snapshot *after,
                         struct asb_changes *changes)
{
    const struct asb_inventory *old = &before->files;
    const struct asb_inventory *new = &after->files;
    int result = 0;

    if (are_identical(old, new))
        return 0;
    for (size_t i = 0, j = 0; result == 0 && (i < old->count || j < new->count);) {
        int order = (i == old->count) - (j == new->count);

        if (order == 0)
            order = strcmp(asb_inventory_path(old, i), asb_inventory_path(new, j));
        const char *path = order < 0 ? asb_inventory_path(old, i) : asb_inventory_path(new, j);
        if (order < 0)
            result = asb_list_add(
                is_out_of_sight(new, j, path) ? &changes->modified : &changes->deleted, path);
        else if (order > 0 && !new->items[j].revealed)
            result = asb_list_add(&changes->added, path);
        else if (order == 0 && !same_contents(&old->items[i], &new->items[j]))
            result = asb_list_add(&changes->modified, path);
        i += order <= 0;
        j += order >= 0;
    }
    return result;
}

static bool has_item(const struct asb_inventory *inventory, const char *path)
{
    for (size_t low = 0, high = inventory->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(asb_inventory_path(inventory, middle), path);

        if (order == 0)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

bool asb_snapshot_covers(const struct asb_snapshot *snapshot, const char *path)
{
    const struct asb_ignore *rules = NULL;
    char absolute[PATH_MAX];

    if (has_item(&snapshot->files, path))
        return true;
    if (asb_path_join(absolute, snapshot->workspace, path) < 0)
        return false;
    char *relative = absolute + strlen(absolute) - strlen(path);
    for (char *name = relative, *end;; name = end + 1) {
        const struct asb_ignore **starting =
            asb_map_find(&snapshot->rules_by_folder, relative, (size_t)(name - relative));

        rules = starting ? *starting : rules;
        end = strchr(name, '/');
        if (end)
            *end = '\0';
        if (strcmp(name, ".git") == 0 || asb_ignore_covers(rules, absolute, end != NULL))
            return false;
        if (!end)
            return true;
        *end = '/';
    }
}

void asb_snapshot_release(struct asb_snapshot **snapshot)
{
    if (!*snapshot)
        return;
    asb_inventory_release(&(*snapshot)->files);
    asb_inventory_release(&(*snapshot)->folders);
    asb_map_release(&(*snapshot)->rules_by_folder);
    for (size_t i = 0; i < (*snapshot)->rules_count; i++)
        free((*snapshot)->rules[i]);
    free((*snapshot)->rules);
    free(*snapshot);
    *snapshot = NULL;
}
