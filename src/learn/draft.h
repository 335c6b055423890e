/* One list of a policy in the making. A zeroed one is empty and ready. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

struct asb_draft_entry {
    char *text;
    char *note; /* our own words, or "" */
};

struct asb_draft_list {
    struct asb_draft_entry *entries;
    size_t count;
};

/* Returns 1 if it was added, and 0 if it is too long for a policy. */
ASB_MUST_CHECK ASB_PRINTF(3, 4) int asb_draft_list_add(struct asb_draft_list *list,
                                                       const struct asb_buffer *text,
                                                       const char *note, ...);

/* Whether one of the entries from number `first` on is `text`. */
bool asb_draft_list_has(const struct asb_draft_list *list, size_t first, const char *text);

/* Keeps at most the first `count` entries. */
void asb_draft_list_cut(struct asb_draft_list *list, size_t count);

void asb_draft_list_release(struct asb_draft_list *list);
