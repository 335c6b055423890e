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

/* A walk over the cells that are due, in every history. */
struct walk {
    const struct asb_context *context;
    const struct asb_recall *recall;
    const struct asb_recall *end;
    size_t next;

    /* Where it stands. */
    size_t number;
    const struct asb_cell *cell;
    bool contested; /* a count that the decision found to have room */
};

static struct walk begin(const struct asb_context *context, const struct asb_recalls *recalls)
{
    return (struct walk){context, recalls->of, recalls->of + recalls->count};
}

static bool advance(struct walk *walk)
{
    while (walk->recall < walk->end) {
        const struct asb_recall *recall = walk->recall;

        if (walk->next == ASB_CELLS_MAX || !walk->context->history) {
            *walk = (struct walk){walk->context->parent, recall + 1, walk->end};
            continue;
        }
        uint64_t rest = recall->due.words[walk->next / 64] >> walk->next % 64;
        if (rest == 0) {
            walk->next += 64 - walk->next % 64;
            continue;
        }
        walk->number = walk->next + (size_t)__builtin_ctzll(rest);
        walk->next = walk->number + 1;
        walk->cell = cell_of(walk->context, walk->number);
        walk->contested = walk->cell->type == ASB_CELL_COUNT && !recall->recorded &&
                          !asb_cell_set_has(&recall->held, walk->number);
        return true;
    }
    return false;
}

/* Marks or counts. If the cell is contested, it fails rather than pass the limit. */
static bool claim(const struct walk *walk, int64_t time)
{
    struct asb_history *history = walk->context->history;
    const struct asb_cell *cell = walk->cell;
    bool counts = cell->type == ASB_CELL_COUNT;
    _Atomic uint64_t *slots = history->slots + cell->slot;
    _Atomic uint64_t *place = &history->cells[walk->number];
    uint64_t before = *place;
    uint64_t after;

    do {
        if (counts && cell->window)
            place = slots + asb_slots_oldest(slots, cell->limit, &before);
        after = counts && !cell->window ? before + 1 : asb_stamp(time);
        if (walk->contested &&
            (cell->window ? asb_stamp_within(before, time, cell->window) : before >= cell->limit))
            return false;
    } while (after > before && !atomic_compare_exchange_strong(place, &before, after));
    return true;
}

/* What a window's slot held had just run out, at the latest. */
static void take_back(const struct walk *walk, int64_t time)
{
    struct asb_history *history = walk->context->history;
    const struct asb_cell *cell = walk->cell;
    uint64_t expired = time > cell->window ? asb_stamp(time - cell->window) : 0;

    if (cell->window == 0)
        history->cells[walk->number]--;
    for (size_t i = 0; cell->window && i < cell->limit; i++)
        if (atomic_compare_exchange_strong(&history->slots[cell->slot + i],
                                           &(uint64_t){asb_stamp(time)}, expired))
            break;
}

bool asb_cells_claim(const struct asb_context *context, const struct asb_recalls *recalls,
                     int64_t time)
{
    size_t claimed = 0;
    bool lost = false;

    for (struct walk walk = begin(context, recalls); !lost && advance(&walk);) {
        lost = walk.contested && !claim(&walk, time);
        claimed += walk.contested && !lost;
    }
    /* The rest cannot fail, nor be taken back, so it waits until the counts are in hand. */
    for (struct walk walk = begin(context, recalls); advance(&walk);) {
        if (!lost && !walk.contested) {
            claim(&walk, time);
        } else if (lost && walk.contested && claimed > 0) {
            take_back(&walk, time);
            claimed--;
        }
    }
    return !lost;
}
