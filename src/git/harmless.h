/* Which changes to a repository's configuration cannot hurt its user later, outside the sandbox. */
#pragma once

#include "git/document.h"

/* Follows the header of a remote that a sandbox added beside the user's own. */
#define ASB_GIT_SANDBOX_MARK " # added in a sandbox"

/*
 * Why `real` may not take the values that `written` has for the key of `key`, which may be none.
 * NULL if it may.
 */
const char *asb_git_objection(const struct asb_git_document *real,
                              const struct asb_git_document *written,
                              const struct asb_git_item *key);

/* Whether any remote has an address. */
bool asb_git_has_remotes(const struct asb_git_document *document);
