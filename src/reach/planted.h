/*
 * Paths and variables that a sandbox could have bent: this run's, or an earlier one's in the same
 * workspace. Nothing that works outside the sandbox may trust them.
 */
#pragma once

#include "base/list.h"
#include "decide/decide.h"

/* Follows the name of a variable that asb_planted_authorities() gives, in a message. */
#define ASB_PLANTED_ADVICE                                                                         \
    " is ignored outside the sandbox, which could change what it names; give the absolute path "   \
    "of a copy outside the workspace and allowed_paths_write"

/*
 * Whether resolving `named`, which is absolute and shorter than PATH_MAX, looks into the workspace,
 * where anyone may have planted a link. True in doubt.
 */
bool asb_leads_through(const char *workspace, const char *named);

/*
 * Adds each link that resolving such a path follows, and each folder that it climbs out of. While
 * these and the folders above them and its end stay in place, it leads to the same place.
 */
ASB_MUST_CHECK int asb_list_turnings(const char *named, struct asb_list *turnings);

/*
 * Whether a sandbox could write, make or redirect `path`, or fill it if it is a folder. Only the
 * policy of the topmost run counts, since that is the widest. True in doubt, and if it is relative.
 */
bool asb_is_within_reach(const struct asb_context *context, const char *path);

/* Whether NAME=VALUE names such a path. Of relative ones, only authorities' can be recognised. */
bool asb_variable_is_planted(const struct asb_context *context, const char *entry);

/*
 * Adds this process's variables that match `patterns`, such as "TZ=*", but for the planted ones.
 * PATH loses only such folders. Outside a run `context` is NULL, and nothing is left out.
 */
ASB_MUST_CHECK int asb_variables_pass(const struct asb_context *context,
                                      const char *const *patterns, struct asb_list *environment);

/* The same for a helper that speaks https: the company proxy, and the authorities to trust. */
ASB_MUST_CHECK int asb_variables_pass_https(const struct asb_context *context,
                                            struct asb_list *environment);

/* The name of a variable of authorities that those two leave out, or NULL. */
const char *asb_planted_authorities(const struct asb_context *context);
