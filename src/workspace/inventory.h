/* What a snapshot is made of, and the steps that make one. Only snapshot.c calls these. */
#pragma once

#include "base/map.h"
#include "crypto/sha256.h"
#include "git/ignore.h"
#include "workspace/snapshot.h"

#include <sys/stat.h>

#define ASB_INVENTORY_FILE_LIMIT 4000000
#define ASB_INVENTORY_NAMES_LIMIT ((size_t)1 << 30)
#define ASB_COST_OF_OPENING 8192 /* as bytes to hash */

/* The letters are part of the hash's definition. */
enum asb_kind {
    ASB_KIND_PENDING = 0, /* not read yet */
    ASB_KIND_GONE = 1,    /* it vanished before it was read */
    ASB_KIND_FILE = 'f',
    ASB_KIND_PROGRAM = 'x',
    ASB_KIND_LARGE_FILE = 'F',
    ASB_KIND_LARGE_PROGRAM = 'X',
    ASB_KIND_LINK = 'l',
    ASB_KIND_OPAQUE = 'o',  /* a file or folder that cannot be read */
    ASB_KIND_LISTING = 'd', /* only among a snapshot's folders, and so never in the hash */
};

struct asb_item {
    uint8_t digest[ASB_SHA256_SIZE];
    uint64_t stamp; /* see asb_inventory_stamp(); 0 if the file must be read again next time */
    uint32_t name;  /* an offset into the inventory's names */
    uint8_t kind;
    uint8_t hidden;   /* ignored now: it counts for changes, but not for the hash */
    uint8_t revealed; /* no longer ignored, but untouched: the other way round */
    uint8_t unused;
};

/* Sorted by path. */
struct asb_inventory {
    struct asb_item *items;
    size_t count;
    struct asb_buffer names;
};

struct asb_snapshot {
    struct asb_inventory files; /* and links */
    /* Each path ends with a slash, and is followed by the listing that the item's digest is of. */
    struct asb_inventory folders;
    size_t listed;           /* how many of those had to be read */
    unsigned char key[16];   /* of the stamps */
    struct timespec started; /* by the clock that stamps files */
    char workspace[PATH_MAX];
    char hash[ASB_SHA256_HEX_SIZE];
    /* From a folder's relative path, with its slash, to the rules that start to apply there. */
    struct asb_map rules_by_folder;
    struct asb_ignore **rules; /* owns them */
    size_t rules_count;
};

static inline const char *asb_inventory_path(const struct asb_inventory *inventory, size_t index)
{
    return inventory->names.data + inventory->items[index].name;
}

/* The listing of a folder, as asb_listing_read() made it. */
const char *asb_inventory_listing(const struct asb_inventory *folders, size_t index, size_t *size);

/*
 * Lists the workspace, open at `top`, into a new snapshot. Items that `known` vouches for get their
 * digest from it, and the others are left pending. Returns about how many bytes those hold.
 */
ASB_MUST_CHECK int64_t asb_inventory_walk(struct asb_snapshot *snapshot, int top,
                                          const struct asb_snapshot_scope *scope,
                                          const struct asb_snapshot *before,
                                          const struct asb_snapshot *known,
                                          struct asb_error *error);

/* Reads the pending items, on every core if `bytes` is worth it. */
ASB_MUST_CHECK int asb_inventory_read(struct asb_snapshot *snapshot, int top, int64_t bytes,
                                      void (*progress)(int percent), struct asb_error *error);

/*
 * A keyed hash of a file's identity, size and times with its item's kind and digest. If it still
 * fits, the file is unchanged and the item undamaged. Never 0.
 */
uint64_t asb_inventory_stamp(const struct asb_snapshot *snapshot, const struct asb_item *item,
                             const struct stat *status);

/* Whether what was read after this `status` was taken may be stamped. */
bool asb_inventory_is_settled(const struct asb_snapshot *snapshot, const struct stat *status);

/* Gives `item` the kind and digest of something that cannot be read. */
void asb_inventory_opaque(struct asb_item *item, const struct stat *status);

/*
 * The stat cache, which holds a snapshot's inventories and key. Without a sound one they are left
 * empty; failing to store is no fault.
 */
void asb_inventory_load(struct asb_snapshot *known, const struct asb_state *state,
                        const char *workspace);
void asb_inventory_store(const struct asb_snapshot *snapshot, const struct asb_state *state);

void asb_inventory_release(struct asb_inventory *inventory);
