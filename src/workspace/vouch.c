/* Telling which items of an earlier inventory still hold. Most of a warm snapshot's time is here.
 */
#include "workspace/inventory.h"

#include "base/cleanup.h"
#include "base/parallel.h"
#include "workspace/parent.h"

#include <fcntl.h>
#include <sodium/crypto_shorthash.h>
#include <stdatomic.h>
#include <string.h>

enum {
    ITEMS_PER_TURN = 64,
    ITEMS_PER_HELPER = 400,
};

struct job {
    const struct asb_inventory *known;
    int top;
    bool *vouched;
    atomic_size_t next;
};

uint64_t asb_inventory_stamp(const struct asb_inventory *inventory, const struct asb_item *item,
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
    crypto_shorthash((unsigned char *)&stamp, (unsigned char *)facts, sizeof facts, inventory->key);
    return stamp | 1;
}

static void *work(void *context)
{
    struct job *job = context;
    const struct asb_inventory *known = job->known;
    ASB_AUTO(asb_parent_release) struct asb_parent parent = {.workspace = job->top, .fd = -1};

    for (size_t first; (first = atomic_fetch_add(&job->next, ITEMS_PER_TURN)) < known->count;) {
        for (size_t i = first; i < known->count && i < first + ITEMS_PER_TURN; i++) {
            const char *name = asb_parent_enter(&parent, asb_inventory_path(known, i));
            struct stat status;

            job->vouched[i] =
                parent.fd >= 0 && fstatat(parent.fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                asb_inventory_stamp(known, &known->items[i], &status) == known->items[i].stamp;
        }
    }
    return NULL;
}

bool *asb_inventory_vouch(const struct asb_inventory *known, int top)
{
    struct job job = {known, top, calloc(known->count + 1, sizeof *job.vouched)};

    if (job.vouched)
        asb_parallel(work, &job, known->count / ITEMS_PER_HELPER);
    return job.vouched;
}
