/* The inside of a scrubber, for src/scan and its tests. Others use scan/scrub.h. */
#pragma once

#include "scan/needles.h"
#include "scan/patterns.h"
#include "scan/scrub.h"

/* The prefilter's rules are the rows of asb_shapes, and then the needles. */
struct asb_scrubber {
    struct asb_prefilter filter;
    struct asb_needles needles;
    pcre2_code *patterns[ASB_PATTERNS_MOST];
    size_t pattern_count;
};
