/* The parts of the host, beyond the system's own folders, that a jail must be able to reach. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct asb_exposure {
    char *named; /* as the environment or the policy spells it; it need not exist */
    char *real;  /* the same without links */
    char *root;  /* what the kernel must grant: `real`, or the nearest existing folder above it */
    bool writable;
};

struct asb_exposures {
    struct asb_exposure *items;
    size_t count;
};
