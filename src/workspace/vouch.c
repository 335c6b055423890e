#include "workspace/vouch.h"

#include "base/cleanup.h"
#include "base/parallel.h"
#include "workspace/parent.h"

#include <fcntl.h>
#include <pthread.h>
#include <sodium/crypto_shorthash.h>
#include <stdatomic.h>
#include <string.h>

enum {
    ITEMS_PER_TURN = 200, /* each turn opens its first folder anew */
    ITEMS_PER_HELPER = 400,
};

enum answer {
    UNKNOWN,
    CHANGED,
    HOLDS,
};

/* Here items are numbered in one row: the folders, and then the files. */
struct asb_voucher {
    const struct asb_snapshot *known;
    size_t count;
    int top;
    _Atomic unsigned char *answers;
    atomic_size_t next;

    pthread_t asker;
    struct asb_parent parent; /* the asker's */
    int (*ask)(struct asb_voucher *voucher, void *context);
    void *context;
    int result;
};

uint64_t asb_inventory_stamp(const struct asb_snapshot *snapshot, const struct asb_item *item,
                             const struct stat *status)
{
    uint64_t facts[8 + ASB_SHA256_SIZE / 8] = {
        status->st_dev,
        status->st_ino,
        (uint64_t)status->st_mode << 8 | item->kind,
        (uint64_t)status->st_size,
        (uint64_t)status->st_mtim.tv_sec,
        (uint64_t)status->st_mtim.tv_nsec,
        (uint64_t)status->st_ctim.tv_sec,
        (uint64_t)status->st_ctim.tv_nsec,
    };
    uint64_t stamp;

    memcpy(facts + 8, item->digest, ASB_SHA256_SIZE);
    crypto_shorthash((unsigned char *)&stamp, (unsigned char *)facts, sizeof facts, snapshot->key);
    return stamp | 1;
}

/*
 * Git's rule: a file changed in the tick in which we read it could change again and keep its times.
 * Some file systems count in hundredths of a second, and some in pairs of seconds.
 */
bool asb_inventory_is_settled(const struct asb_snapshot *snapshot, const struct stat *status)
{
    const struct timespec *started = &snapshot->started;
    double tick = status->st_ctim.tv_nsec == 0 ? 2 : 0.01;

    return (double)(started->tv_sec - status->st_ctim.tv_sec) +
               (double)(started->tv_nsec - status->st_ctim.tv_nsec) / 1e9 >
           tick;
}

const char *asb_inventory_listing(const struct asb_inventory *folders, size_t index, size_t *size)
{
    size_t start = folders->items[index].name + strlen(asb_inventory_path(folders, index)) + 1;
    size_t end =
        index + 1 < folders->count ? folders->items[index + 1].name : folders->names.length;

    *size = start < end ? end - start : 0;
    return folders->names.data + end - *size;
}

static bool stamp_fits(const struct asb_snapshot *known, const struct asb_item *item,
                       struct asb_parent *parent, const char *path)
{
    const char *name = asb_parent_enter(parent, path);
    struct stat status;

    return parent->fd >= 0 && fstatat(parent->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           asb_inventory_stamp(known, item, &status) == item->stamp;
}

static bool listing_holds(const struct asb_snapshot *known, size_t index, struct asb_parent *parent)
{
    const struct asb_item *item = &known->folders.items[index];
    const char *with_slash = asb_inventory_path(&known->folders, index);
    size_t length = strlen(with_slash);
    uint8_t digest[ASB_SHA256_SIZE];
    char path[PATH_MAX];
    size_t size;

    if (item->stamp == 0 || length == 0 || length > sizeof path)
        return false;
    /* With its slash, a link in its place would be followed. */
    *(char *)mempcpy(path, with_slash, length - 1) = '\0';
    const char *listing = asb_inventory_listing(&known->folders, index, &size);
    asb_sha256_of(listing, size, digest);
    return memcmp(digest, item->digest, sizeof digest) == 0 &&
           stamp_fits(known, item, parent, path);
}

static bool look(const struct asb_snapshot *known, size_t number, struct asb_parent *parent)
{
    if (number < known->folders.count)
        return listing_holds(known, number, parent);
    size_t index = number - known->folders.count;

    return stamp_fits(known, &known->files.items[index], parent,
                      asb_inventory_path(&known->files, index));
}

/* Returns false if there is none left. */
static bool take_turn(struct asb_voucher *voucher, struct asb_parent *parent)
{
    size_t first = atomic_fetch_add(&voucher->next, ITEMS_PER_TURN);

    for (size_t i = first; i < voucher->count && i < first + ITEMS_PER_TURN; i++)
        atomic_store_explicit(&voucher->answers[i],
                              look(voucher->known, i, parent) ? HOLDS : CHANGED,
                              memory_order_relaxed);
    return first < voucher->count;
}

/* The asker never waits: it helps, and in the end looks at an item that a helper has in hand. */
static bool holds(struct asb_voucher *voucher, size_t number)
{
    while (voucher->answers[number] == UNKNOWN)
        if (!take_turn(voucher, &voucher->parent))
            return look(voucher->known, number, &voucher->parent);
    return voucher->answers[number] == HOLDS;
}

bool asb_voucher_file(struct asb_voucher *voucher, size_t index)
{
    return holds(voucher, voucher->known->folders.count + index);
}

bool asb_voucher_folder(struct asb_voucher *voucher, size_t index)
{
    return holds(voucher, index);
}

static void *work(void *context)
{
    struct asb_voucher *voucher = context;
    ASB_AUTO(asb_parent_release) struct asb_parent parent = {.workspace = voucher->top, .fd = -1};

    if (pthread_equal(pthread_self(), voucher->asker)) {
        voucher->result = voucher->ask(voucher, voucher->context);
        voucher->next = voucher->count;
    }
    while (take_turn(voucher, &parent))
        continue;
    return NULL;
}

int asb_voucher_serve(const struct asb_snapshot *known, int top,
                      int (*ask)(struct asb_voucher *voucher, void *context), void *context)
{
    size_t count = known->folders.count + known->files.count;
    struct asb_voucher voucher = {
        .known = known,
        .count = count,
        .top = top,
        .answers = calloc(count + 1, sizeof *voucher.answers),
        .asker = pthread_self(),
        .parent = {.workspace = top, .fd = -1},
        .ask = ask,
        .context = context,
    };

    if (!voucher.answers)
        return -ENOMEM;
    asb_parallel(work, &voucher, count / ITEMS_PER_HELPER);
    asb_parent_release(&voucher.parent);
    free((void *)voucher.answers);
    return voucher.result;
}
