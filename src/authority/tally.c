#include "authority/tally.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#define PRUNED_FILE ".pruned"

enum {
    VERSION = 1,
    DAY = 86400,
    GRACE = 7 * DAY,
};

static int prune_entry(void *context, int folder, const struct dirent *entry)
{
    ASB_AUTO_CLOSE int fd = asb_open_no_links(folder, entry->d_name, O_RDONLY | O_NONBLOCK, 0);
    const time_t *now = context;
    struct asb_tally tally;

    /* One that says nothing yet is being made. */
    if (fd >= 0 && read(fd, &tally, sizeof tally) == sizeof tally && tally.version == VERSION &&
        tally.expires > 0 && tally.expires < *now - GRACE)
        unlinkat(folder, entry->d_name, 0);
    return 0;
}

/* What fails here is tried again another day. */
static void prune(int folder)
{
    time_t now = time(NULL);
    struct stat status;

    if (fstatat(folder, PRUNED_FILE, &status, 0) == 0 && llabs(now - status.st_mtime) < DAY)
        return;
    if (asb_replace_file(folder, PRUNED_FILE, "", 0, 0600) < 0 ||
        asb_each_entry(folder, ".", prune_entry, &now) < 0)
        return;
}

static int map(int fd, struct asb_tally **tally)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (status.st_size != 0 && status.st_size != sizeof **tally)
        return -EBADMSG;
    /* With its block set aside, a full disk fails here and not at a later store. */
    if (status.st_size == 0 && fallocate(fd, 0, 0, sizeof **tally) < 0 &&
        (errno != EOPNOTSUPP || ftruncate(fd, sizeof **tally) < 0))
        return -errno;
    void *memory = mmap(NULL, sizeof **tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *tally = memory;
    return 0;
}

static int claim(struct asb_tally *tally, int64_t expires)
{
    uint32_t version = tally->version;
    int64_t known = tally->expires;

    if (version == 0 && atomic_compare_exchange_strong(&tally->version, &version, VERSION))
        version = VERSION;
    if (version != VERSION)
        return -EBADMSG;
    while (known < expires && !atomic_compare_exchange_weak(&tally->expires, &known, expires))
        continue;
    return 0;
}

int asb_tally_open(int folder, const char *id, int64_t expires, struct asb_tally **tally)
{
    ASB_AUTO_CLOSE int fd = asb_open_no_links(folder, id, O_RDWR | O_CREAT | O_EXCL, 0600);
    bool made = fd >= 0;

    *tally = NULL;
    if (fd == -EEXIST)
        fd = asb_open_no_links(folder, id, O_RDWR, 0);
    if (made)
        prune(folder);
    int result = fd < 0 ? fd : map(fd, tally);
    if (*tally)
        result = claim(*tally, expires);
    if (result < 0)
        asb_tally_close(tally);
    return result < 0 ? result : made;
}

int asb_tally_sync(struct asb_tally *tally, int folder)
{
    if (msync(tally, sizeof *tally, MS_SYNC) < 0)
        return -errno;
    return folder >= 0 && fsync(folder) < 0 ? -errno : 0;
}

void asb_tally_close(struct asb_tally **tally)
{
    if (*tally)
        munmap(*tally, sizeof **tally);
    *tally = NULL;
}
