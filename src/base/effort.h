/*
 * A limit on this thread's processor time, for work that a sandbox orders. Past it, matching and
 * deciding give up and return nonsense. So only work that records nothing may run under a limit,
 * and its result counts only if asb_effort_lift() says so.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Costs, in units of about one attempt to match a name. */
enum {
    ASB_EFFORT_MATCH = 1,
    ASB_EFFORT_STEP = 64, /* a system call, or a whole decision */
};

struct asb_effort {
    int64_t until; /* 0 for no limit */
    unsigned unclocked;
    bool spent;
};

/* Not an argument, since every matcher and each of its callers would have to pass it on. */
extern _Thread_local struct asb_effort asb_effort;

/* The moment at which this thread will have worked for that much longer. */
int64_t asb_effort_after(int milliseconds);

/* Takes such a moment, or 0 for no limit. Limits do not nest. */
void asb_effort_limit(int64_t until);

/* Ends the limit, and returns whether the work was done in full. */
ASB_MUST_CHECK bool asb_effort_lift(void);

bool asb_effort_charge(unsigned cost);

/* Whether to give up, rather than do something of that cost. */
static inline bool asb_effort_is_spent(unsigned cost)
{
    return __builtin_expect(asb_effort.until != 0, 0) && asb_effort_charge(cost);
}
