/* Changes that are routine, but that some tool on the host will later run or obey. */
#pragma once

#include "base/list.h"
#include "ledger/event.h"
#include "ledger/facts.h"

/* Past this many, the list ends with "...". */
#define ASB_LATER_MAX_PATHS 100

/* Follows an event. Only events show what happened to files that git ignores. */
ASB_MUST_CHECK int asb_later_note_event(struct asb_list *later, const struct asb_event *event);

/* Adds what the changes show, such as the contents of a moved folder, and sorts the list. */
ASB_MUST_CHECK int asb_later_finish(struct asb_list *later, const struct asb_changes *changes);
