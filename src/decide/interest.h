/* What an enforcement point must be able to show to the decision function. */
#pragma once

#include "decide/decide.h"

struct asb_endpoint;

/* Whether a rule, plan or grant of the context or an ancestor has a say on that kind of action. */
bool asb_context_governs(const struct asb_context *context, enum asb_action_kind kind);

/* Whether one of their rules names the calling program, so that actions must carry `program`. */
bool asb_context_wants_program(const struct asb_context *context, enum asb_action_kind kind);

/* Whether one of their rules or plans looks at requests to `host`, so that TLS must be ended. */
bool asb_context_wants_requests(const struct asb_context *context, const char *host);

/* Likewise for this context alone. An endpoint with no port stands for every port. */
bool asb_context_inspects(const struct asb_context *context, const struct asb_endpoint *endpoint);
