#include "decide/cells.h"

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a history is shared between processes");

static const struct asb_cell *cell_of(const struct asb_context *context, size_t number)
{
    const struct asb_rules *rules = &context->policy->conduct->rules;

    return number < rules->cell_count ? &rules->cells[number]
                                      : &context->plan->cells[number - rules->cell_count];
}

size_t asb_slots_oldest(const _Atomic uint64_t *slots, size_t count, uint64_t *stamp)
{
    size_t oldest = 0;

    *stamp = UINT64_MAX;
    for (size_t i = 0; i < count && *stamp != 0; i++) {
        uint64_t value = slots[i];

        if (value < *stamp) {
            *stamp = value;
            oldest = i;
        }
    }
    return oldest;
}

bool asb_cell_holds(const struct asb_context *context, size_t number, int64_t time)
{
    const struct asb_history *history = context->history;
    const struct asb_cell *cell = cell_of(context, number);

    if (!history)
        return false;
    uint64_t value = history->cells[number];

    if (cell->type == ASB_CELL_COUNT && cell->window == 0)
        return value >= cell->limit;
    /* A window keeps its last `limit` times, so it is full if even the oldest lies within it. */
    if (cell->type == ASB_CELL_COUNT)
        asb_slots_oldest(history->slots + cell->slot, cell->limit, &value);
    return asb_stamp_within(value, time, cell->window);
}

/* A change to a count, which can be taken back. */
struct claim {
    _Atomic uint64_t *slot; /* of a window; NULL for a plain count */
    uint64_t before;
};

/* Unless `reached`, it fails rather than pass the limit. */
static bool claim_count(struct asb_history *history, const struct asb_cell *cell, size_t number,
                        bool reached, int64_t time, struct claim *claim)
{
    _Atomic uint64_t *slots = history->slots + cell->slot;
    _Atomic uint64_t *place = &history->cells[number];
    uint64_t after;

    do {
        if (cell->window == 0) {
            *claim = (struct claim){NULL, *place};
            after = claim->before + 1;
        } else {
            place = claim->slot = slots + asb_slots_oldest(slots, cell->limit, &claim->before);
            after = asb_stamp(time) > claim->before ? asb_stamp(time) : claim->before;
        }
        if (!reached && (cell->window ? asb_stamp_within(claim->before, time, cell->window)
                                      : claim->before >= cell->limit))
            return false;
    } while (!atomic_compare_exchange_strong(place, &claim->before, after));
    return true;
}

static void take_back(struct asb_history *history, size_t number, int64_t time,
                      const struct claim *claim)
{
    uint64_t stamp = asb_stamp(time);

    if (claim->slot)
        atomic_compare_exchange_strong(claim->slot, &stamp, claim->before);
    else
        history->cells[number]--;
}

static void mark(_Atomic uint64_t *place, uint64_t stamp)
{
    uint64_t before = *place;

    while (before < stamp && !atomic_compare_exchange_weak(place, &before, stamp))
        continue;
}

static size_t next_due(const struct asb_recall *recall, size_t from)
{
    while (from < ASB_CELLS_MAX) {
        uint64_t rest = recall->due.words[from / 64] >> from % 64;

        if (rest)
            return from + (size_t)__builtin_ctzll(rest);
        from += 64 - from % 64;
    }
    return ASB_CELLS_MAX;
}

/*
 * Claims the counts from cell `from` of `level` on. Marks cannot be taken back, so they are set on
 * the way out, once every count is in hand.
 */
static bool claim_from(const struct asb_context *context, const struct asb_recalls *recalls,
                       size_t level, size_t from, int64_t time)
{
    if (level == recalls->count)
        return true;
    const struct asb_recall *recall = &recalls->of[level];
    struct asb_history *history = context->history;
    size_t number = history ? next_due(recall, from) : ASB_CELLS_MAX;

    if (number == ASB_CELLS_MAX)
        return claim_from(context->parent, recalls, level + 1, 0, time);
    const struct asb_cell *cell = cell_of(context, number);
    bool counts = cell->type == ASB_CELL_COUNT;
    bool reached = recall->recorded || asb_cell_set_has(&recall->held, number);
    struct claim claim = {0};

    if (counts && !claim_count(history, cell, number, reached, time, &claim))
        return false;
    bool claimed = claim_from(context, recalls, level, number + 1, time);

    if (counts && !claimed)
        take_back(history, number, time, &claim);
    if (!counts && claimed)
        mark(&history->cells[number], asb_stamp(time));
    return claimed;
}

bool asb_cells_claim(const struct asb_context *context, const struct asb_recalls *recalls,
                     int64_t time)
{
    return claim_from(context, recalls, 0, 0, time);
}
