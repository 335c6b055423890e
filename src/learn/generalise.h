/* From the paths that were used to a few patterns that cover them. */
#pragma once

#include "learn/draft.h"
#include "learn/trail.h"

/*
 * Appends at most `most` patterns for the paths of a workspace that have one of the marks in
 * `uses`. It widens them step by step until they are few enough, at last to the whole workspace.
 */
ASB_MUST_CHECK int asb_generalise_workspace(const struct asb_trail *top, unsigned uses, size_t most,
                                            struct asb_draft_list *list);

/* The same for the host, where it never widens to a folder: what does not fit is left out. */
ASB_MUST_CHECK int asb_generalise_host(const struct asb_trail *top, unsigned uses, size_t most,
                                       const char *home, struct asb_draft_list *list);
