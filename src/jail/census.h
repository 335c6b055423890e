/* One count of what the warden's descendants use, from /proc. */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stdint.h>

enum asb_census_memory {
    ASB_CENSUS_NO_MEMORY,
    ASB_CENSUS_ROUGH, /* never too little */
    ASB_CENSUS_EXACT, /* shares out the pages that processes have in common, which is slow */
};

/* Set the first two members, and zero the rest. */
struct asb_census {
    enum asb_census_memory memory;
    uint64_t most_processes; /* the count stops once past this, unless it is 0 */

    uint64_t processes;
    uint64_t threads;
    uint64_t ticks;
    uint64_t private_bytes;
    uint64_t shared_bytes;
};

/* Fails if the warden lacks the memory or descriptors to look. */
ASB_MUST_CHECK int asb_census_take(struct asb_census *census);

/* The bytes in the jail's System V segments, which need not be attached to any process. */
uint64_t asb_census_segments(bool namespaces);
