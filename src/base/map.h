/*
 * A hash table from byte strings to fixed-size values. The hash is keyed at random, since keys are
 * often names that the sandbox chose. Set `value_size` in a zeroed map and it is ready.
 */
#pragma once

#include "base/attributes.h"

#include <stddef.h>

struct asb_map_entry;

struct asb_map {
    size_t value_size;
    size_t count;
    size_t bucket_count;
    struct asb_map_entry **buckets;
    unsigned char seed[16];
};

/* The value under `key`, or NULL. It stays at that address until it is removed. */
void *asb_map_find(const struct asb_map *map, const void *key, size_t length);

/* As asb_map_find(), adding a zeroed value if there is none. NULL when memory runs out. */
ASB_MUST_CHECK void *asb_map_insert(struct asb_map *map, const void *key, size_t length);

void asb_map_remove(struct asb_map *map, const void *key, size_t length);

/* Visits in no set order until `visit` returns non-zero, and returns that. Keys end with NUL. */
int asb_map_each(const struct asb_map *map,
                 int (*visit)(void *context, const char *key, void *value), void *context);

void asb_map_release(struct asb_map *map);
