#include "base/map.h"

#include <errno.h>
#include <sodium/crypto_shorthash.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct asb_map_entry {
    struct asb_map_entry *next;
    uint64_t hash;
    size_t length;
    alignas(max_align_t) char value[]; /* then the key, then NUL */
};

static uint64_t hash_key(const struct asb_map *map, const void *key, size_t length)
{
    uint64_t hash;

    crypto_shorthash((unsigned char *)&hash, key, length, map->seed);
    return hash;
}

/* The link that points at the key's entry, or the empty one at the end of its bucket. */
static struct asb_map_entry **locate(const struct asb_map *map, uint64_t hash, const void *key,
                                     size_t length)
{
    struct asb_map_entry **link = &map->buckets[hash & (map->bucket_count - 1)];

    while (*link && ((*link)->hash != hash || (*link)->length != length ||
                     memcmp((*link)->value + map->value_size, key, length) != 0))
        link = &(*link)->next;
    return link;
}

static int grow(struct asb_map *map)
{
    size_t count = map->bucket_count ? map->bucket_count * 2 : 16;

    if (!map->buckets && getrandom(map->seed, sizeof map->seed, 0) < 0)
        return -errno;
    struct asb_map_entry **buckets = calloc(count, sizeof(struct asb_map_entry *));
    if (!buckets)
        return -ENOMEM;
    for (size_t i = 0; map->buckets && i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            struct asb_map_entry *entry = map->buckets[i];

            map->buckets[i] = entry->next;
            entry->next = buckets[entry->hash & (count - 1)];
            buckets[entry->hash & (count - 1)] = entry;
        }
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
    return 0;
}

void *asb_map_find(const struct asb_map *map, const void *key, size_t length)
{
    if (map->count == 0)
        return NULL;
    struct asb_map_entry *entry = *locate(map, hash_key(map, key, length), key, length);
    return entry ? entry->value : NULL;
}

void *asb_map_insert(struct asb_map *map, const void *key, size_t length)
{
    if (map->count >= map->bucket_count && grow(map) != 0)
        return NULL;

    uint64_t hash = hash_key(map, key, length);
    struct asb_map_entry **link = locate(map, hash, key, length);
    if (!*link) {
        *link = calloc(1, sizeof **link + map->value_size + length + 1);
        if (!*link)
            return NULL;
        (*link)->hash = hash;
        (*link)->length = length;
        memcpy((*link)->value + map->value_size, key, length);
        map->count++;
    }
    return (*link)->value;
}

void asb_map_remove(struct asb_map *map, const void *key, size_t length)
{
    if (map->count == 0)
        return;
    struct asb_map_entry **link = locate(map, hash_key(map, key, length), key, length);
    struct asb_map_entry *entry = *link;
    if (entry) {
        *link = entry->next;
        free(entry);
        map->count--;
    }
}

int asb_map_each(const struct asb_map *map,
                 int (*visit)(void *context, const char *key, void *value), void *context)
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        for (struct asb_map_entry *entry = map->buckets[i]; entry; entry = entry->next) {
            int result = visit(context, entry->value + map->value_size, entry->value);

            if (result != 0)
                return result;
        }
    }
    return 0;
}

void asb_map_release(struct asb_map *map)
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            struct asb_map_entry *entry = map->buckets[i];

            map->buckets[i] = entry->next;
            free(entry);
        }
    }
    free(map->buckets);
    *map = (struct asb_map){.value_size = map->value_size};
}
