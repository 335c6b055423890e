/*
 * A file that had several names before the run may have one that is protected, or lies outside, as
 * in the stores of pnpm and uv. Those cannot be found, so a change goes to a copy under this name.
 */
#pragma once

#include "broker/resolve.h"

/* Whether `node` is a regular file with more than one name. */
bool asb_has_twin(const struct asb_node *node);

/* Call it before giving `node` another name. Names that the run gave stay one file. */
ASB_MUST_CHECK int asb_hard_links_note(const struct asb_broker *broker, struct asb_node *node);

/* Whether the run itself gave the file all its names, and so has saved the original of each. */
bool asb_hard_links_are_own(const struct asb_broker *broker, const struct asb_node *node);

/* Puts a copy in the place of `node`, if it has names that the run did not give it. */
ASB_MUST_CHECK int asb_hard_links_part(struct asb_broker *broker, struct asb_node *node);
