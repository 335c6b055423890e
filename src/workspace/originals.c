/*
 * The saver. A path's first record is the one that counts, so the table of saved paths is only a
 * shortcut: it can be rebuilt from the file, and may stop growing.
 */
#include "workspace/originals.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "workspace/saved.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sodium/crypto_shorthash.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    FIRST_SLOTS = 1 << 10,
    SLOT_LIMIT = 1 << 18,
};

struct asb_originals {
    int run_folder;
    int workspace;
    int paths; /* -1 until the first save */
    int contents;
    uint64_t size; /* of `paths` */
    bool overflowed;
    bool on_tmpfs;

    uint64_t *slots; /* keyed fingerprints of paths, by open addressing */
    size_t slot_count;
    size_t used;
    unsigned char key[crypto_shorthash_KEYBYTES];
};

int asb_originals_open(int run_folder, int workspace, struct asb_originals **originals)
{
    *originals = calloc(1, sizeof **originals);
    if (!*originals)
        return -ENOMEM;
    **originals = (struct asb_originals){run_folder, workspace, .paths = -1, .contents = -1};
    return 0;
}

void asb_originals_release(struct asb_originals **originals)
{
    if (!*originals)
        return;
    asb_close(&(*originals)->paths);
    asb_close(&(*originals)->contents);
    free((*originals)->slots);
    free(*originals);
    *originals = NULL;
}

static uint64_t fingerprint_of(const struct asb_originals *originals, const char *path)
{
    uint64_t fingerprint;

    crypto_shorthash((unsigned char *)&fingerprint, (const unsigned char *)path, strlen(path),
                     originals->key);
    return fingerprint ? fingerprint : 1;
}

/* The slot that holds `fingerprint`, or the empty one where it belongs. */
static uint64_t *find_slot(uint64_t *slots, size_t count, uint64_t fingerprint)
{
    size_t at = fingerprint & (count - 1);

    while (slots[at] != 0 && slots[at] != fingerprint)
        at = (at + 1) & (count - 1);
    return &slots[at];
}

static bool grow(struct asb_originals *originals)
{
    size_t count = originals->slot_count ? originals->slot_count * 2 : FIRST_SLOTS;
    uint64_t *slots = count <= SLOT_LIMIT ? calloc(count, sizeof *slots) : NULL;

    if (!slots)
        return false;
    for (size_t i = 0; originals->slots && i < originals->slot_count; i++)
        if (originals->slots[i] != 0)
            *find_slot(slots, count, originals->slots[i]) = originals->slots[i];
    free(originals->slots);
    originals->slots = slots;
    originals->slot_count = count;
    return true;
}

static void remember(struct asb_originals *originals, uint64_t fingerprint)
{
    if (originals->used >= originals->slot_count / 4 * 3 && !grow(originals))
        return;
    *find_slot(originals->slots, originals->slot_count, fingerprint) = fingerprint;
    originals->used++;
}

/* Takes up where other savers left off, perhaps within a record. The caller holds the lock. */
static int catch_up(struct asb_originals *originals)
{
    ASB_AUTO(asb_saved_end) FILE *file = NULL;
    struct asb_saved state;
    char path[PATH_MAX];

    if (lseek(originals->paths, 0, SEEK_END) == (off_t)originals->size)
        return 0;
    int result =
        asb_saved_begin(originals->run_folder, ASB_ORIGINALS_FOLDER "/" ASB_SAVED_PATHS, &file);
    if (result == 0 && fseeko(file, (off_t)originals->size, SEEK_SET) < 0)
        return -errno;
    while (result >= 0 && (result = asb_saved_next(file, &state, path)) > 0) {
        originals->size += sizeof state + state.path_length;
        originals->overflowed |= (state.flags & ASB_SAVED_OVERFLOW) != 0;
        remember(originals, fingerprint_of(originals, path));
    }
    if (result == 0 && ftruncate(originals->paths, (off_t)originals->size) < 0)
        return -errno;
    return result;
}

static int start(struct asb_originals *originals)
{
    struct statfs system;

    if (!originals->slots && !grow(originals))
        return -ENOMEM;
    if (getrandom(originals->key, sizeof originals->key, 0) < 0 ||
        (mkdirat(originals->run_folder, ASB_ORIGINALS_FOLDER, 0700) < 0 && errno != EEXIST))
        return -errno;
    ASB_AUTO_CLOSE int folder =
        asb_open_no_links(originals->run_folder, ASB_ORIGINALS_FOLDER, O_PATH | O_DIRECTORY, 0);
    if (folder < 0)
        return folder;
    ASB_AUTO_CLOSE int contents =
        asb_open_no_links(folder, ASB_SAVED_CONTENTS, O_WRONLY | O_CREAT, 0600);
    if (contents < 0)
        return contents;
    ASB_AUTO_CLOSE int paths = asb_open_no_links(folder, ASB_SAVED_PATHS, O_WRONLY | O_CREAT, 0600);
    if (paths < 0)
        return paths;

    originals->size = ASB_SAVED_MAGIC_SIZE;
    int result = asb_write_all(paths, ASB_SAVED_MAGIC, ASB_SAVED_MAGIC_SIZE);
    if (result < 0)
        return result;
    originals->on_tmpfs =
        fstatfs(originals->workspace, &system) == 0 && system.f_type == TMPFS_MAGIC;
    originals->contents = asb_take_fd(&contents);
    originals->paths = asb_take_fd(&paths);
    return 0;
}

static int capture(const struct asb_originals *originals, const char *path, struct asb_saved *state)
{
    const char *name;
    ASB_AUTO_CLOSE int parent = asb_parent_open(originals->workspace, path, &name);
    int result = asb_saved_look(parent, name, state);

    if (result == 0)
        result = asb_saved_store(parent, name, originals->contents, ASB_SAVED_TOTAL_LIMIT, state);
    /*
     * On tmpfs a write through a mapping can leave every time alone, and so fool the stat cache.
     * An empty chown moves the change time; it would also clear the set-id bits.
     */
    if (result == 0 && originals->on_tmpfs && S_ISREG(state->mode) &&
        !(state->mode & (S_ISUID | S_ISGID)) &&
        fchownat(parent, name, (uid_t)-1, (gid_t)-1, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == EPERM || errno == EROFS || errno == ENOENT ? 0 : -errno;
    return result;
}

static bool is_done(const struct asb_originals *originals, uint64_t fingerprint)
{
    return originals->overflowed ||
           *find_slot(originals->slots, originals->slot_count, fingerprint);
}

static int save_locked(struct asb_originals *originals, const char *path, uint64_t fingerprint)
{
    struct asb_saved state = {0};
    struct stat status;
    int result = catch_up(originals);

    if (result < 0 || is_done(originals, fingerprint))
        return result;
    if (originals->size >= ASB_SAVED_PATHS_LIMIT) {
        state.flags = ASB_SAVED_OVERFLOW;
        path = "";
    } else if (fstatat(originals->workspace, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) ==
                   0 ||
               errno != ENOENT) {
        result = capture(originals, path, &state);
    }
    /* What we cannot reach, the broker cannot change either. It will ask again when it can. */
    if (result == -EACCES || result == -ENAMETOOLONG)
        return 0;
    if (result == 0)
        result = asb_saved_append(originals->paths, &originals->size, state, path);
    if (result < 0)
        return result;
    originals->overflowed = (state.flags & ASB_SAVED_OVERFLOW) != 0;
    remember(originals, fingerprint);
    return 0;
}

static int save(struct asb_originals *originals, const char *path)
{
    uint64_t fingerprint = fingerprint_of(originals, path);

    if (is_done(originals, fingerprint))
        return 0;
    if (TEMP_FAILURE_RETRY(flock(originals->paths, LOCK_EX)) < 0)
        return -errno;
    int result = save_locked(originals, path, fingerprint);
    flock(originals->paths, LOCK_UN);
    return result;
}

int asb_originals_save(struct asb_originals *originals, const char *path, struct asb_error *error)
{
    int result = strlen(path) < PATH_MAX ? 0 : -ENAMETOOLONG;

    if (result == 0 && (originals->paths < 0 || !originals->slots))
        result = start(originals);
    if (result == 0)
        result = save(originals, path);
    return result < 0 ? asb_fail_system(error, result, "cannot save the original of %s", path) : 0;
}
