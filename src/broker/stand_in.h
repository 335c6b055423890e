/* Files that the sandbox gets in another form than they have on disk. */
#pragma once

#include "broker/resolve.h"

/* Whether the file is served through asb_stand_in_serve() under this decision on reading it. */
bool asb_stand_in_applies(const struct asb_broker *broker, const struct asb_node *node,
                          const struct asb_decision *decision);

/* Records the read and answers an open(2) with `flags`. */
ASB_MUST_CHECK int asb_stand_in_serve(struct asb_call *call, struct asb_node *node,
                                      const struct asb_decision *decision, int flags);
