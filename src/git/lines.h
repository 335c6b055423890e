/* Comparing two texts line by line. */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ASB_LINES_LIMIT 4000000

/* A zeroed value is empty. */
struct asb_lines {
    const char *text; /* borrowed */
    uint32_t *starts; /* one for each line, and the text's size */
    bool *changed;
    size_t count;
};

/* -EFBIG past ASB_LINES_LIMIT lines or 4 GB. Release `lines` even on failure. */
ASB_MUST_CHECK int asb_lines_split(struct asb_lines *lines, const char *text, size_t size);

/*
 * Marks lines as changed so that the rest are the same in both. It marks as few as can be unless
 * that would take long: its time is linear in the texts' sizes.
 */
ASB_MUST_CHECK int asb_lines_compare(struct asb_lines *old, struct asb_lines *new);

void asb_lines_release(struct asb_lines *lines);
