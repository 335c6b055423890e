/* One link of a grant, to and from its token. */
#pragma once

#include "authority/grant.h"

/* Verifies `token` as the next link of `grant`, which may have none yet, and adds it. */
ASB_MUST_CHECK int asb_link_accept(struct asb_grant *grant, const char *token,
                                   const struct asb_site *site, struct asb_error *error);

/* Fails with -EPERM unless `link` may follow the last of `grant` in depth, lifetime and scope. */
ASB_MUST_CHECK int asb_link_narrows(const struct asb_link *link, const struct asb_grant *grant,
                                    struct asb_error *error);

/*
 * Appends the token of the link that follows `grant`, which may have none yet but has its names.
 * It reads the link's agent, times, scope and holder, and checks nothing.
 */
ASB_MUST_CHECK int asb_link_sign(struct asb_buffer *out, const struct asb_link *link,
                                 const struct asb_grant *grant, const struct asb_key *signer);

void asb_link_release(struct asb_link *link);
