/*
 * What a run's sub-agents use, at any depth. They are no descendants of its warden, so their own
 * wardens count for it, in memory that all share. A burden that is NULL counts nothing.
 */
#pragma once

#include "policy/policy.h"

struct asb_burden {
    struct asb_burden *parent;
    /* Milliseconds of processor time, bytes of memory and of disk, and processes. */
    _Atomic int64_t below[ASB_LIMIT_COUNT];
};

/* Leaves *burden NULL if the policy has none of those limits. A sub-agent has all its parent's. */
ASB_MUST_CHECK int asb_burden_new(const struct asb_policy *policy, struct asb_burden *parent,
                                  struct asb_burden **burden);

/* Tells the ancestors that the run uses `change` more. */
void asb_burden_add(const struct asb_burden *burden, enum asb_limit_kind kind, int64_t change);

int64_t asb_burden_below(const struct asb_burden *burden, enum asb_limit_kind kind);

void asb_burden_free(struct asb_burden **burden);
