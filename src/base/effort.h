/*
 * A limit on the work that a sandbox may order. It is counted and not timed, so the same request
 * meets it on every host. Past it, matching and deciding give up and return nonsense. So only work
 * that records nothing may run under a limit, and its result counts only if asb_effort_lift() says
 * so.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Costs, in units of one byte that a matcher may look at. */
enum {
    ASB_EFFORT_ATTEMPT = 8,
    ASB_EFFORT_STEP = 512, /* a system call, or a whole decision */
};

struct asb_effort {
    bool limited;
    int64_t left;
};

/* Not an argument, since every matcher and each of its callers would have to pass it on. */
extern _Thread_local struct asb_effort asb_effort;

/* 0 is for no limit. Limits do not nest. */
void asb_effort_limit(int64_t units);

/* Ends the limit, and returns whether the work was done in full. */
ASB_MUST_CHECK bool asb_effort_lift(void);

/* Whether to give up, rather than do something of that cost. */
static inline bool asb_effort_is_spent(size_t cost)
{
    return asb_effort.limited && (asb_effort.left -= (int64_t)cost) < 0;
}

/* The same for an attempt that may go through all of `text`. */
static inline bool asb_effort_is_spent_on(const char *text)
{
    return asb_effort.limited && asb_effort_is_spent(ASB_EFFORT_ATTEMPT + strlen(text));
}
