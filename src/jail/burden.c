#include "jail/burden.h"

#include "base/shared.h"

#include <errno.h>

int asb_burden_new(const struct asb_policy *policy, struct asb_burden *parent,
                   struct asb_burden **burden)
{
    const struct asb_limit *limits = policy->limits;

    *burden = NULL;
    if (!limits[ASB_LIMIT_CPU_SECONDS].value && !limits[ASB_LIMIT_MEMORY_BYTES].value &&
        !limits[ASB_LIMIT_PROCESSES].value && !limits[ASB_LIMIT_DISK_BYTES].value)
        return 0;
    *burden = asb_shared_new(sizeof **burden);
    if (!*burden)
        return -ENOMEM;
    (*burden)->parent = parent;
    return 0;
}

void asb_burden_add(const struct asb_burden *burden, enum asb_limit_kind kind, int64_t change)
{
    for (struct asb_burden *above = burden ? burden->parent : NULL; above; above = above->parent)
        above->below[kind] += change;
}

int64_t asb_burden_below(const struct asb_burden *burden, enum asb_limit_kind kind)
{
    return burden ? burden->below[kind] : 0;
}

void asb_burden_free(struct asb_burden **burden)
{
    asb_shared_free(burden, sizeof **burden);
}
