/* What `packages` says of a host or a request. */
#pragma once

#include "decide/requests.h"
#include "policy/packages.h"

/* The restricted registry whose index or files are at `endpoint`, or NULL. */
const struct asb_registry *asb_packages_registry(const struct asb_packages *packages,
                                                 const struct asb_endpoint *endpoint);

/* Whether some list is restricted with no registry named, so that any host might be it. */
bool asb_packages_anywhere(const struct asb_packages *packages);

/* False if `packages` has no say. Otherwise it sets `decision`, which is not yet waived. */
bool asb_packages_decide(const struct asb_policy *policy, const struct asb_web_request *request,
                         struct asb_decision *decision);

/* Appends the hashes that are pinned for what the request downloads. */
void asb_packages_digests(const struct asb_packages *packages,
                          const struct asb_web_request *request, struct asb_buffer *digests);
