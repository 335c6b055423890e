#include "git/index.h"

#include "base/cleanup.h"
#include "base/list.h"
#include "git/repository.h"

#include <errno.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 32 << 10,
    HEADER_SIZE = 12,
    STAT_SIZE = 40, /* the times, device, inode, mode, owner and size that start an entry */
    MODE_OFFSET = 24,
    FLAG_EXTENDED = 0x40, /* these two are in the first byte of an entry's flags */
    FLAG_STAGE = 0x30,
    LONGEST_OBJECT_NAME = 32,
    QUESTIONS_UNSORTED = 64, /* a search from end to end costs about a 200th of sorting */
};

#define SHARED_PREFIX "sharedindex."

struct reader {
    int fd;
    uint8_t block[BLOCK_SIZE];
    size_t at;
    size_t end;
    bool exhausted; /* the block holds the rest of the file */

    uint32_t version;
    size_t name_size; /* of an object's name */
    char path[PATH_MAX];
    size_t length;
    char shared[sizeof SHARED_PREFIX + 2 * (size_t)LONGEST_OBJECT_NAME];
};

static uint32_t big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static void refill(struct reader *reader)
{
    reader->end -= reader->at;
    memmove(reader->block, reader->block + reader->at, reader->end);
    reader->at = 0;
    ssize_t got =
        TEMP_FAILURE_RETRY(read(reader->fd, reader->block + reader->end, BLOCK_SIZE - reader->end));

    reader->end += got > 0 ? (size_t)got : 0;
    reader->exhausted = got <= 0;
}

/* Brings up to `size` more bytes into the block, and returns how many of them there are. */
static size_t look_ahead(struct reader *reader, size_t size)
{
    while (reader->end - reader->at < size && !reader->exhausted)
        refill(reader);
    return reader->end - reader->at < size ? reader->end - reader->at : size;
}

static bool take(struct reader *reader, void *bytes, size_t size)
{
    if (look_ahead(reader, size) < size)
        return false;
    memcpy(bytes, reader->block + reader->at, size);
    reader->at += size;
    return true;
}

static bool skip(struct reader *reader, uint32_t size)
{
    off_t unread = (off_t)(reader->end - reader->at);

    reader->at = reader->end;
    reader->exhausted = false;
    return lseek(reader->fd, size - unread, SEEK_CUR) >= 0;
}

/* Version 4 gives each path as how much to cut from the one before, and what to add. */
static bool cut_path(struct reader *reader)
{
    size_t cut = 0;

    for (uint8_t byte; take(reader, &byte, 1);) {
        cut = cut << 7 | (byte & 0x7f);
        if (cut > reader->length)
            return false;
        if (!(byte & 0x80)) {
            reader->length -= cut;
            return true;
        }
        cut++;
    }
    return false;
}

static bool read_path(struct reader *reader, size_t fixed_size)
{
    uint8_t padding[8];

    if (reader->version < 4)
        reader->length = 0;
    else if (!cut_path(reader))
        return false;
    size_t room = look_ahead(reader, PATH_MAX - reader->length);
    size_t added = strnlen((const char *)reader->block + reader->at, room);

    if (added == room || !take(reader, reader->path + reader->length, added + 1))
        return false;
    reader->length += added;
    return reader->version == 4 || take(reader, padding, 7 - (fixed_size + reader->length) % 8);
}

static int read_entry(struct reader *reader, asb_git_index_visitor *visit, void *context)
{
    uint8_t fixed[STAT_SIZE + LONGEST_OBJECT_NAME + 4];
    size_t size = STAT_SIZE + reader->name_size + 2;
    uint8_t *flags = fixed + size - 2;

    if (!take(reader, fixed, size))
        return -EBADMSG;
    size_t extension = flags[0] & FLAG_EXTENDED ? 2 : 0;
    if (!take(reader, fixed + size, extension) || !read_path(reader, size + extension))
        return -EBADMSG;
    flags[0] &= FLAG_STAGE;
    uint8_t *identity = memcpy(fixed + STAT_SIZE - 4, fixed + MODE_OFFSET, 4);
    struct asb_git_index_entry entry = {reader->path, identity, 4 + reader->name_size + 1};
    /* An entry that replaces one of the shared index has no path. */
    return visit(context, &entry);
}

/* Git puts the "link" extension first, or after its table of offsets. */
static void find_shared_name(struct reader *reader)
{
    uint8_t header[8];
    uint8_t name[LONGEST_OBJECT_NAME];

    if (!take(reader, header, sizeof header))
        return;
    if (memcmp(header, "IEOT", 4) == 0 &&
        (!skip(reader, big_endian(header + 4)) || !take(reader, header, sizeof header)))
        return;
    if (memcmp(header, "link", 4) != 0 || !take(reader, name, reader->name_size))
        return;
    sodium_bin2hex(stpcpy(reader->shared, SHARED_PREFIX), 2 * reader->name_size + 1, name,
                   reader->name_size);
}

static int read_entries(struct reader *reader, asb_git_index_visitor *visit, void *context)
{
    uint8_t header[HEADER_SIZE];
    int result = 0;

    if (!take(reader, header, sizeof header) || memcmp(header, "DIRC", 4) != 0)
        return -EBADMSG;
    reader->version = big_endian(header + 4);
    reader->length = 0;
    uint32_t count = big_endian(header + 8);
    if (reader->version < 2 || reader->version > 4 || count > ASB_GIT_INDEX_LIMIT)
        return -EBADMSG;
    for (uint32_t i = 0; result == 0 && i < count; i++)
        result = read_entry(reader, visit, context);
    if (result == 0)
        find_shared_name(reader);
    return result;
}

static int read_file(struct reader *reader, const char *own, const char *name,
                     asb_git_index_visitor *visit, void *context)
{
    ASB_AUTO_CLOSE int fd = asb_git_open(own, name);

    if (fd < 0)
        return fd == -ENOENT ? 0 : -EBADMSG;
    reader->fd = fd;
    reader->at = reader->end = 0;
    reader->exhausted = false;
    return read_entries(reader, visit, context);
}

int asb_git_index_each(const char *own, bool sha256, asb_git_index_visitor *visit, void *context)
{
    struct reader reader = {.name_size = sha256 ? 32 : 20};
    int result = read_file(&reader, own, "index", visit, context);

    if (result == 0 && reader.shared[0])
        result = read_file(&reader, own, reader.shared, visit, context);
    return result;
}

/* FNV-1a. A forged collision can only bring an ignored file into view. */
#define FINGERPRINT_START UINT64_C(0xcbf29ce484222325)

static uint64_t fingerprint_add(uint64_t fingerprint, char byte)
{
    return (fingerprint ^ (uint8_t)byte) * UINT64_C(0x100000001b3);
}

struct loader {
    struct asb_git_tracked *tracked;
    char folder[PATH_MAX]; /* of the previous entry, with its slash */
    size_t folder_length;
    uint64_t folder_fingerprint;
};

static int add_fingerprint(struct asb_git_tracked *tracked, uint64_t fingerprint)
{
    if (tracked->count == 2 * (size_t)ASB_GIT_INDEX_LIMIT)
        return -EBADMSG;
    if (asb_array_grow(&tracked->fingerprints, tracked->count, sizeof fingerprint) < 0)
        return -ENOMEM;
    tracked->fingerprints[tracked->count++] = fingerprint;
    return 0;
}

/* Adds the path, and each folder above it that the previous entry did not lie in. */
static int add_entry(void *context, const struct asb_git_index_entry *entry)
{
    struct loader *loader = context;
    bool is_below = strncmp(entry->path, loader->folder, loader->folder_length) == 0;
    uint64_t fingerprint = is_below ? loader->folder_fingerprint : FINGERPRINT_START;
    size_t at = is_below ? loader->folder_length : 0;
    size_t known = loader->folder_length;
    int result = 0;

    if (!is_below) {
        for (known = 0; entry->path[known] == loader->folder[known];)
            known++;
        loader->folder_length = 0;
        loader->folder_fingerprint = FINGERPRINT_START;
    }
    for (; result == 0 && entry->path[at]; at++) {
        fingerprint = fingerprint_add(fingerprint, entry->path[at]);
        if (entry->path[at] != '/')
            continue;
        loader->folder_length = at + 1;
        loader->folder_fingerprint = fingerprint;
        if (at >= known)
            result = add_fingerprint(loader->tracked, fingerprint);
    }
    memcpy(loader->folder, entry->path, loader->folder_length);
    return result < 0 ? result : add_fingerprint(loader->tracked, fingerprint);
}

static int compare_fingerprints(const void *left_address, const void *right_address)
{
    uint64_t left = *(const uint64_t *)left_address;
    uint64_t right = *(const uint64_t *)right_address;

    return (left > right) - (left < right);
}

int asb_git_tracked_load(struct asb_git_tracked *tracked, const char *own, bool sha256)
{
    struct loader loader = {.tracked = tracked, .folder_fingerprint = FINGERPRINT_START};
    int result = asb_git_index_each(own, sha256, add_entry, &loader);

    return result == -EBADMSG ? 0 : result;
}

bool asb_git_tracked_has(struct asb_git_tracked *tracked, const char *path)
{
    uint64_t fingerprint = FINGERPRINT_START;

    for (; *path; path++)
        fingerprint = fingerprint_add(fingerprint, *path);
    if (tracked->count == 0)
        return false;
    if (tracked->questions < QUESTIONS_UNSORTED) {
        size_t i = 0;

        while (i < tracked->count && tracked->fingerprints[i] != fingerprint)
            i++;
        if (++tracked->questions == QUESTIONS_UNSORTED)
            qsort(tracked->fingerprints, tracked->count, sizeof fingerprint, compare_fingerprints);
        return i < tracked->count;
    }
    return bsearch(&fingerprint, tracked->fingerprints, tracked->count, sizeof fingerprint,
                   compare_fingerprints);
}

void asb_git_tracked_release(struct asb_git_tracked *tracked)
{
    free(tracked->fingerprints);
    *tracked = (struct asb_git_tracked){0};
}
