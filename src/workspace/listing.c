#include "workspace/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void add_entry(struct asb_listing *listing, int fd, const struct dirent64 *entry)
{
    const char *name = entry->d_name;
    unsigned type = entry->d_type;
    struct stat status;

    if (name[0] == '.') {
        bool git = strcmp(name, ".git") == 0;

        listing->has_git |= git;
        listing->has_gitignore |= strcmp(name, ".gitignore") == 0;
        if (git || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            return;
    }
    if (type == DT_UNKNOWN && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        type = IFTODT(status.st_mode);
    if (type != DT_REG && type != DT_LNK && type != DT_DIR && type != DT_UNKNOWN)
        return;
    asb_buffer_add_text(&listing->storage, name);
    asb_buffer_add(&listing->storage, type == DT_DIR ? "/" : "", type == DT_DIR ? 2 : 1);
    listing->count++;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Not readdir(), which costs three more system calls a folder. */
int asb_listing_read(struct asb_listing *listing, int fd)
{
    alignas(struct dirent64) char chunk[8192];
    ssize_t size = 0;

    while (listing->storage.status == 0 && (size = getdents64(fd, chunk, sizeof chunk)) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(chunk + at);

            add_entry(listing, fd, entry);
            at += entry->d_reclen;
        }
    }
    int result = size < 0 ? -errno : asb_buffer_status(&listing->storage);
    if (result < 0 || listing->count == 0)
        return result;
    listing->names = calloc(listing->count, sizeof *listing->names);
    if (!listing->names)
        return -ENOMEM;
    const char *name = listing->storage.data;
    for (size_t i = 0; i < listing->count; i++, name += strlen(name) + 1)
        listing->names[i] = name;
    qsort(listing->names, listing->count, sizeof *listing->names, compare_names);
    return 0;
}

void asb_listing_release(struct asb_listing *listing)
{
    free(listing->names);
    asb_buffer_release(&listing->storage);
    *listing = (struct asb_listing){0};
}
