#include "workspace/saved.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/tree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int asb_saved_look(int parent, const char *name, struct asb_saved *state)
{
    struct statx status;
    int result = parent;

    *state = (struct asb_saved){0};
    if (parent >= 0 && statx(parent, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
                             STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        result = -errno;
    if (result < 0)
        return result == -ENOENT || result == -ENOTDIR || result == -ELOOP ? 0 : result;
    *state = (struct asb_saved){
        .mode = status.stx_mode,
        .links = status.stx_nlink,
        .owner = status.stx_uid,
        .group = status.stx_gid,
        .device = makedev(status.stx_dev_major, status.stx_dev_minor),
        .inode = status.stx_ino,
        .born = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
        .modified = nanoseconds(status.stx_mtime),
        .changed = nanoseconds(status.stx_ctime),
        .size = status.stx_size,
    };
    return 0;
}

int asb_saved_open(int parent, const char *name, int flags, const struct asb_saved *state)
{
    ASB_AUTO_CLOSE int fd = asb_open_no_links(parent, name, flags | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;

    if (fd < 0)
        return fd == -ENOENT || fd == -ELOOP ? -ESTALE : fd;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_ino != state->inode)
        return -ESTALE;
    return asb_take_fd(&fd);
}

/* Returns how much it copied, which is less than `size` if the file has shrunk. */
static int64_t copy_at_most(int from, int to, uint64_t size)
{
    uint64_t done = 0;

    while (done < size) {
        ssize_t copied = copy_file_range(from, NULL, to, NULL, size - done, 0);

        /* That shares blocks where it can, but does not work between all file systems. */
        if (copied <= 0)
            copied = TEMP_FAILURE_RETRY(sendfile(to, from, NULL, size - done));
        if (copied < 0)
            return -errno;
        if (copied == 0)
            break;
        done += (uint64_t)copied;
    }
    return (int64_t)done;
}

static int64_t copy_link(int parent, const char *name, int to)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(parent, name, target, sizeof target);

    if (length < 0)
        return -ESTALE;
    int result = asb_write_all(to, target, (size_t)length);
    return result < 0 ? result : length;
}

int asb_saved_store(int parent, const char *name, int contents, uint64_t limit,
                    struct asb_saved *state)
{
    if ((!S_ISREG(state->mode) && !S_ISLNK(state->mode)) || state->size > ASB_SAVED_FILE_LIMIT)
        return 0;
    off_t offset = lseek(contents, 0, SEEK_END);
    if (offset < 0)
        return -errno;
    if (state->size > 0 && (uint64_t)offset + state->size > limit)
        return 0;

    int64_t size = 0;
    if (S_ISLNK(state->mode)) {
        size = copy_link(parent, name, contents);
    } else if (state->size > 0) {
        ASB_AUTO_CLOSE int fd = asb_saved_open(parent, name, O_RDONLY, state);

        size = fd < 0 ? fd : copy_at_most(fd, contents, state->size);
    }
    if (size < 0)
        return size == -EACCES || size == -EPERM || size == -ESTALE || size == -EAGAIN ? 0
                                                                                       : (int)size;
    state->flags |= ASB_SAVED_STORED;
    state->offset = (uint64_t)offset;
    state->size = (uint64_t)size;
    return 0;
}

int asb_saved_append(int fd, uint64_t *end, struct asb_saved state, const char *path)
{
    state.path_length = (uint32_t)strlen(path);
    struct iovec parts[] = {{&state, sizeof state}, {(char *)path, state.path_length}};
    ssize_t size = TEMP_FAILURE_RETRY(pwritev(fd, parts, ASB_COUNT(parts), (off_t)*end));

    if (size != (ssize_t)(sizeof state + state.path_length))
        return size < 0 ? -errno : -ENOSPC;
    *end += (uint64_t)size;
    return 0;
}

int asb_saved_begin(int folder, const char *name, FILE **file)
{
    char magic[ASB_SAVED_MAGIC_SIZE];
    int fd = asb_open_no_links(folder, name, O_RDONLY | O_NONBLOCK, 0);

    *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!*file) {
        int result = fd < 0 ? fd : -ENOMEM;

        asb_close(&fd);
        return result;
    }
    /* A saver may have been killed before it wrote any of it. */
    return memcmp(magic, ASB_SAVED_MAGIC, fread(magic, 1, sizeof magic, *file)) == 0 ? 0 : -EBADMSG;
}

static bool stays_inside(const char *path)
{
    for (const char *name = path; path[0]; name++) {
        size_t length = strcspn(name, "/");

        if (length <= 2 && strspn(name, ".") >= length)
            return false;
        name += length;
        if (*name == '\0')
            break;
    }
    return true;
}

int asb_saved_next(FILE *file, struct asb_saved *state, char path[PATH_MAX])
{
    bool whole = fread(state, sizeof *state, 1, file) == 1;

    if (whole && state->path_length >= PATH_MAX)
        return -EBADMSG;
    if (!whole || fread(path, 1, state->path_length, file) != state->path_length)
        return ferror(file) ? -EIO : 0;
    path[state->path_length] = '\0';
    return strlen(path) == state->path_length && stays_inside(path) ? 1 : -EBADMSG;
}

void asb_saved_end(FILE **file)
{
    if (*file)
        fclose(*file);
    *file = NULL;
}

size_t asb_saved_repository(const char *path)
{
    for (const char *at = path; (at = strstr(at, ".git")); at++)
        if ((at == path || at[-1] == '/') && (at[4] == '/' || at[4] == '\0'))
            return (size_t)(at + 4 - path);
    return 0;
}

static int digest_entry(void *hash, const struct asb_git_index_entry *entry)
{
    asb_sha256_add(hash, entry->identity, entry->identity_size);
    asb_sha256_add(hash, entry->path, strlen(entry->path) + 1);
    return 0;
}

bool asb_saved_index_digest(int workspace, const char *path, uint8_t digest[ASB_SHA256_SIZE])
{
    if (!asb_text_ends(path, "/index") || asb_saved_repository(path) == 0)
        return false;
    struct asb_git_tree tree = {0};
    struct asb_sha256 hash;
    char *own = tree.repository.own;
    char by_descriptor[32];

    snprintf(by_descriptor, sizeof by_descriptor, "/proc/self/fd/%d", workspace);
    if (!realpath(by_descriptor, own) || asb_path_join(own, own, path) < 0)
        return false;
    asb_path_cut(own);
    stpcpy(tree.repository.common, own);
    asb_sha256_start(&hash);
    bool sound = asb_git_tree_configure(&tree, own, "/") == 0 &&
                 asb_git_index_each(own, tree.sha256, digest_entry, &hash) == 0;
    asb_sha256_finish(&hash, digest);
    return sound;
}
