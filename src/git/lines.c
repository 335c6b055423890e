/*
 * Myers' greedy algorithm ("An O(ND) Difference Algorithm and Its Variations", 1986), in rounds of
 * bounded distance: a round that does not reach the end keeps its furthest path and starts anew.
 */
#include "git/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUND_DISTANCE = 1024,
    STEPS_PER_BYTE = 64,
    STEP_LIMIT = 400000000,
    UNREACHED = -1,
};

struct candidate {
    uint32_t hash;
    uint32_t line;
};

/* The lines of one text that may have a match in the other, from the start of the round on. */
struct side {
    struct asb_lines *lines;
    struct candidate *storage;
    struct candidate *rest;
    int count;
};

struct comparison {
    struct side old;
    struct side new;
    int *reach; /* see row() */
    int64_t steps_left;
};

int asb_lines_split(struct asb_lines *lines, const char *text, size_t size)
{
    size_t count = size > 0 && text[size - 1] != '\n';

    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    if (count > ASB_LINES_LIMIT || size > UINT32_MAX)
        return -EFBIG;
    *lines = (struct asb_lines){text, calloc(count + 1, sizeof *lines->starts),
                                calloc(count + 1, sizeof *lines->changed), count};
    if (!lines->starts || !lines->changed)
        return -ENOMEM;
    for (size_t i = 0, line = 1; i < size; i++)
        if (text[i] == '\n' || i == size - 1)
            lines->starts[line++] = (uint32_t)i + 1;
    return 0;
}

void asb_lines_release(struct asb_lines *lines)
{
    free(lines->starts);
    free(lines->changed);
    *lines = (struct asb_lines){0};
}

/* FNV-1a. Lines with equal hashes are still compared. */
static int hash_lines(struct side *side, struct asb_lines *lines)
{
    side->lines = lines;
    side->rest = side->storage = calloc(lines->count + 1, sizeof *side->storage);
    if (!side->storage)
        return -ENOMEM;
    for (uint32_t line = 0; line < lines->count; line++) {
        uint32_t hash = 0x811c9dc5;

        for (uint32_t at = lines->starts[line]; at < lines->starts[line + 1]; at++)
            hash = (hash ^ (uint8_t)lines->text[at]) * 0x01000193;
        side->rest[side->count++] = (struct candidate){hash, line};
        lines->changed[line] = true;
    }
    return 0;
}

/* Most changed lines occur in one text only, and leaving them out keeps the distance small. */
static int drop_unmatched(struct side *side, const struct side *other)
{
    size_t bits = ((size_t)other->count + 1) * 64 - 1;
    uint8_t *seen = calloc(bits / 8 + 1, 1);
    int kept = 0;

    if (!seen)
        return -ENOMEM;
    for (int i = 0; i < other->count; i++)
        seen[other->rest[i].hash % bits / 8] |= 1 << other->rest[i].hash % bits % 8;
    for (int i = 0; i < side->count; i++)
        if (seen[side->rest[i].hash % bits / 8] & 1 << side->rest[i].hash % bits % 8)
            side->rest[kept++] = side->rest[i];
    side->count = kept;
    free(seen);
    return 0;
}

static bool same_line(struct comparison *comparison, int x, int y)
{
    const struct side *old = &comparison->old;
    const struct side *new = &comparison->new;

    if (x >= old->count || y >= new->count || old->rest[x].hash != new->rest[y].hash)
        return false;
    const uint32_t *left = &old->lines->starts[old->rest[x].line];
    const uint32_t *right = &new->lines->starts[new->rest[y].line];
    size_t size = left[1] - left[0];
    comparison->steps_left -= 1 + (int64_t)size / 64;
    return size == right[1] - right[0] &&
           memcmp(old->lines->text + left[0], new->lines->text + right[0], size) == 0;
}

static void keep_pair(const struct comparison *comparison, int x, int y)
{
    comparison->old.lines->changed[comparison->old.rest[x].line] = false;
    comparison->new.lines->changed[comparison->new.rest[y].line] = false;
}

/* For each number of deletions among `distance` edits, how many old lines a path has got past. */
static int *row(const struct comparison *comparison, int distance)
{
    return comparison->reach + distance * (distance + 1) / 2;
}

/* Where the best path stands just after its last edit, and whether that was a deletion. */
static int last_edit(const struct comparison *comparison, int distance, int deletions,
                     bool *deleted)
{
    if (distance == 0)
        return 0;
    const int *previous = row(comparison, distance - 1);
    int by_insertion = deletions < distance ? previous[deletions] : UNREACHED;
    int by_deletion = deletions > 0 ? previous[deletions - 1] : UNREACHED;

    if (by_insertion + distance - 2 * deletions > comparison->new.count)
        by_insertion = UNREACHED;
    *deleted = by_deletion != UNREACHED && by_deletion < comparison->old.count &&
               by_deletion >= by_insertion;
    return *deleted ? by_deletion + 1 : by_insertion;
}

/* Keeps the lines that the given path matches, and starts the next round at its end. */
static void take_path(struct comparison *comparison, int distance, int deletions)
{
    int end = row(comparison, distance)[deletions];
    int new_end = end + distance - 2 * deletions;

    for (; distance >= 0; distance--) {
        bool deleted = false;

        for (int x = last_edit(comparison, distance, deletions, &deleted);
             x < row(comparison, distance)[deletions]; x++)
            keep_pair(comparison, x, x + distance - 2 * deletions);
        deletions -= deleted;
    }
    comparison->old.rest += end;
    comparison->old.count -= end;
    comparison->new.rest += new_end;
    comparison->new.count -= new_end;
}

static void run_round(struct comparison *comparison)
{
    int whole = comparison->old.count + comparison->new.count;
    int best = -1;
    int best_distance = 0;
    int best_deletions = 0;

    for (int distance = 0; distance < ROUND_DISTANCE && best < whole && comparison->steps_left > 0;
         distance++) {
        for (int deletions = 0; deletions <= distance; deletions++) {
            int shift = distance - 2 * deletions;
            bool deleted;
            int x = last_edit(comparison, distance, deletions, &deleted);

            while (x != UNREACHED && comparison->steps_left > 0 &&
                   same_line(comparison, x, x + shift))
                x++;
            row(comparison, distance)[deletions] = x;
            if (x != UNREACHED && 2 * x + shift > best) {
                best = 2 * x + shift;
                best_distance = distance;
                best_deletions = deletions;
            }
        }
        comparison->steps_left -= distance;
    }
    take_path(comparison, best_distance, best_deletions);
}

static void compare(struct comparison *comparison)
{
    struct side *old = &comparison->old;
    struct side *new = &comparison->new;

    while (old->count > 0 && new->count > 0 &&
           same_line(comparison, old->count - 1, new->count - 1))
        keep_pair(comparison, --old->count, --new->count);
    while (old->count > 0 && new->count > 0 && comparison->steps_left > 0)
        run_round(comparison);
}

int asb_lines_compare(struct asb_lines *old, struct asb_lines *new)
{
    int64_t steps = ((int64_t)old->starts[old->count] + new->starts[new->count]) * STEPS_PER_BYTE;
    struct comparison comparison = {
        .reach = malloc(sizeof(int) * ROUND_DISTANCE * (ROUND_DISTANCE + 1) / 2),
        .steps_left = steps < STEP_LIMIT ? steps : STEP_LIMIT,
    };
    bool ready = comparison.reach && hash_lines(&comparison.old, old) == 0 &&
                 hash_lines(&comparison.new, new) == 0 &&
                 drop_unmatched(&comparison.old, &comparison.new) == 0 &&
                 drop_unmatched(&comparison.new, &comparison.old) == 0;

    if (ready)
        compare(&comparison);
    free(comparison.reach);
    free(comparison.old.storage);
    free(comparison.new.storage);
    return ready ? 0 : -ENOMEM;
}
