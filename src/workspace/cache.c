/* The stat cache: for each workspace, a header, then an inventory's items and names as they are. */
#include "workspace/inventory.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#define FOLDER "snapshots"
#define MAGIC "asb-stat-cache/1"

enum {
    CACHE_LIMIT = 100,
    MAX_AGE_SECONDS = 30 * 24 * 60 * 60,
};

struct header {
    char magic[16];
    unsigned char key[16];
    uint64_t count;
    uint64_t names_size;
};

void asb_inventory_release(struct asb_inventory *inventory)
{
    free(inventory->items);
    asb_buffer_release(&inventory->names);
    *inventory = (struct asb_inventory){0};
}

static bool read_exactly(int fd, void *bytes, size_t size)
{
    return read(fd, bytes, size) == (ssize_t)size;
}

/* Only the structure is checked here. A damaged item fails its stamp, and its file is read. */
static bool read_inventory(int fd, struct asb_inventory *inventory)
{
    struct header header;
    struct stat status;

    if (fstat(fd, &status) < 0 || !read_exactly(fd, &header, sizeof header) ||
        memcmp(header.magic, MAGIC, sizeof header.magic) != 0 || header.count == 0 ||
        header.count > ASB_INVENTORY_FILE_LIMIT || header.names_size > ASB_INVENTORY_NAMES_LIMIT)
        return false;
    size_t items_size = header.count * sizeof *inventory->items;
    if ((uint64_t)status.st_size != sizeof header + items_size + header.names_size)
        return false;
    inventory->items = malloc(items_size);
    inventory->names.limit = ASB_INVENTORY_NAMES_LIMIT;
    char *names = asb_buffer_reserve(&inventory->names, header.names_size);
    if (!inventory->items || !names || !read_exactly(fd, inventory->items, items_size) ||
        !read_exactly(fd, names, header.names_size))
        return false;
    asb_buffer_commit(&inventory->names, header.names_size);
    memcpy(inventory->key, header.key, sizeof header.key);
    for (inventory->count = 0; inventory->count < header.count; inventory->count++)
        if (inventory->items[inventory->count].name >= header.names_size)
            return false;
    return true;
}

void asb_inventory_load(struct asb_inventory *inventory, const struct asb_state *state,
                        const char *workspace)
{
    char path[sizeof FOLDER + ASB_SHA256_HEX_SIZE] = FOLDER "/";

    asb_sha256_hex_of(workspace, strlen(workspace), path + sizeof FOLDER);
    ASB_AUTO_CLOSE int fd = asb_open_no_links(state->fd, path, O_RDONLY | O_NONBLOCK, 0);
    if (fd >= 0 && !read_inventory(fd, inventory))
        asb_inventory_release(inventory);
}

struct pruning {
    time_t now;
    size_t kept;
    time_t oldest_time;
    char oldest[NAME_MAX + 1];
};

static int prune_entry(void *context, int folder, const struct dirent *entry)
{
    struct pruning *pruning = context;
    struct stat status;

    if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (pruning->now - status.st_mtime > MAX_AGE_SECONDS) {
        unlinkat(folder, entry->d_name, 0);
    } else if (pruning->kept++ == 0 || status.st_mtime < pruning->oldest_time) {
        pruning->oldest_time = status.st_mtime;
        stpcpy(pruning->oldest, entry->d_name);
    }
    return 0;
}

/* Makes room for one more. */
static void prune(int folder)
{
    struct pruning pruning;

    do {
        pruning = (struct pruning){.now = time(NULL)};
    } while (asb_each_entry(folder, ".", prune_entry, &pruning) == 0 &&
             pruning.kept >= CACHE_LIMIT && unlinkat(folder, pruning.oldest, 0) == 0);
}

/*
 * Each writer has a file of its own, and a reader refuses one that is still short. Renaming over
 * the old file would be no safer, and makes ext4 start writing to disk.
 */
void asb_inventory_store(const struct asb_inventory *inventory, const struct asb_state *state,
                         const char *workspace)
{
    struct header header = {.count = inventory->count, .names_size = inventory->names.length};
    char name[ASB_SHA256_HEX_SIZE];
    struct asb_error unused;
    ASB_AUTO_CLOSE int folder = asb_state_folder(state, FOLDER, &unused);

    if (folder < 0)
        return;
    memcpy(header.magic, MAGIC, sizeof header.magic);
    memcpy(header.key, inventory->key, sizeof header.key);
    asb_sha256_hex_of(workspace, strlen(workspace), name);
    if (unlinkat(folder, name, 0) < 0)
        prune(folder);
    ASB_AUTO_CLOSE int fd = asb_open_no_links(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd >= 0 &&
        (asb_write_all(fd, &header, sizeof header) < 0 ||
         asb_write_all(fd, inventory->items, inventory->count * sizeof *inventory->items) < 0 ||
         asb_write_all(fd, inventory->names.data, inventory->names.length) < 0))
        unlinkat(folder, name, 0);
}
