/*
 * The memory of a history. Processes change it at the same time and may be frozen or killed at any
 * point, so there is no lock: each change is one atomic exchange.
 */
#pragma once

#include "decide/trial.h"

#include <stdatomic.h>

/* A moment is kept as a stamp, which is never 0. Its low bits may tell one target from another. */
#define ASB_STAMP_TAG_BITS 19

static inline uint64_t asb_stamp(int64_t time)
{
    return (uint64_t)(time > 0 ? time + 1 : 1) << ASB_STAMP_TAG_BITS;
}

/* Whether `stamp` is set, and at most `window` milliseconds before `time`; 0 is any window. */
static inline bool asb_stamp_within(uint64_t stamp, int64_t time, int64_t window)
{
    return stamp != 0 &&
           (window == 0 || (int64_t)(stamp >> ASB_STAMP_TAG_BITS) > time + 1 - window);
}

struct asb_lookout {
    _Atomic uint64_t raised; /* the stamp of its last alert */
    _Atomic uint64_t slots[ASB_WINDOW_MAX];
};

struct asb_history {
    _Atomic uint64_t drift;
    _Atomic uint64_t cells[ASB_CELLS_MAX]; /* a count, or a mark's latest stamp */
    _Atomic uint64_t slots[ASB_RULE_SLOTS_MAX];
    struct asb_lookout lookouts[ASB_ANOMALY_COUNT];
};

/* The place of the least of `count` stamps, which is put in *stamp. */
size_t asb_slots_oldest(const _Atomic uint64_t *slots, size_t count, uint64_t *stamp);

bool asb_cell_holds(const struct asb_context *context, size_t number, int64_t time);

/*
 * Marks and counts an action in every cell that is due. If a count has been reached since the
 * decision read it, it changes nothing and returns false: the action must be decided again.
 */
bool asb_cells_claim(const struct asb_context *context, const struct asb_recalls *recalls,
                     int64_t time);
