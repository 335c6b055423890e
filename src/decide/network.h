/*
 * What the keys `allow_network`, `network` and `packages` say. All of it is pure. The questions
 * after the first are for enforcement points, and take in the context's ancestors.
 */
#pragma once

#include "base/buffer.h"
#include "decide/decide.h"
#include "policy/network.h"

/* For a lookup, connection or request, by this context's policy alone. */
struct asb_decision asb_decide_network(const struct asb_context *context,
                                       const struct asb_action *action);

/* Where such an action goes. False for a Unix socket, or a target that cannot be read. */
bool asb_network_endpoint(const struct asb_action *action, struct asb_endpoint *endpoint);

/*
 * Whether network.rules or `packages` must see the requests on a connection. If so, and they
 * cannot be seen, ask again with ASB_FACT_OPAQUE.
 */
bool asb_network_needs_requests(const struct asb_context *context,
                                const struct asb_action *connection);

/* Whether TLS must be ended: for the above, for a credential, or to look for packages. */
bool asb_network_ends_tls(const struct asb_context *context, const struct asb_action *connection);

/* Whether a rule names a program by its hash, so that actions must carry `program_sha256`. */
bool asb_network_wants_program_hash(const struct asb_context *context);

/* The tightest limit, or 0 for none. */
uint64_t asb_network_budget(const struct asb_context *context, enum asb_budget budget);

/*
 * Fills `digests` with the hashes, parted by spaces, one of which the reply to a request must have.
 * It stays empty if none is pinned. If `digests` has failed, refuse the request.
 */
void asb_network_pinned_digests(const struct asb_context *context, const struct asb_action *request,
                                struct asb_buffer *digests);
