/* What the verbs for keys and grants share. */
#pragma once

#include "authority/account.h"
#include "authority/grant_file.h"
#include "cli/cli.h"

#include <sys/types.h>

/* `site` points into `home`, so it must stay where it is. */
struct asb_grant_context {
    char home[PATH_MAX];
    struct asb_site site;
    struct asb_state state;
    struct asb_scope scope;
    struct asb_grant_file given;
    struct asb_grant_file made;
    struct asb_account *account; /* of `given` */
};

/* Prepares a context, which must be released even on failure. */
ASB_MUST_CHECK int asb_grant_context_open(struct asb_grant_context *context,
                                          struct asb_error *error);

/* Reads `given`, and opens its account. */
ASB_MUST_CHECK int asb_grant_context_read(struct asb_grant_context *context, const char *file,
                                          struct asb_error *error);

/* Reads `scope`, makes the key of `made`, and fills in the terms. `ttl` may be NULL. */
ASB_MUST_CHECK int asb_grant_context_draft(struct asb_grant_context *context, const char *scope,
                                           const char *ttl, struct asb_terms *terms,
                                           struct asb_error *error);

/* Writes `made` to a new file, or over a grant that has expired. Returns the exit code. */
int asb_grant_context_save(const struct asb_grant_context *context, const char *file);

void asb_grant_context_release(struct asb_grant_context *context);

/* Says the message, and returns the exit code for `result`. */
int asb_grant_fail(int result, const struct asb_error *error);

/* Says which of the verb's first `count` options is missing, if one is. */
bool asb_options_given(const struct asb_option *options, const struct asb_arguments *arguments,
                       size_t count);

/* Makes a file, durably. -EEXIST if the name is taken, even by a link. */
ASB_MUST_CHECK int asb_create_new(const char *file, const struct asb_buffer *text, mode_t mode,
                                  struct asb_error *error);

/* Tells the user if the default policy would let a sandbox read a secret of this name. */
void asb_warn_of_name(const char *file, const char *ending);
