/* The keeper's side of checking an OIDC ID token. */
#pragma once

#include "authority/identity.h"
#include "base/buffer.h"
#include "decide/decide.h"

/*
 * Appends the token in `file`, or if that is NULL in ASB_ID_TOKEN_VARIABLE, or else nothing. Either
 * way the variable is wiped and unset.
 */
ASB_MUST_CHECK int asb_id_token_take(const char *file, struct asb_buffer *token,
                                     struct asb_error *error);

/* Has the helper check it, and appends the principal. -EKEYREJECTED if the token does not hold. */
ASB_MUST_CHECK int asb_id_token_check(const struct asb_context *context,
                                      const struct asb_buffer *token,
                                      const struct asb_identity_settings *settings,
                                      struct asb_buffer *principal, struct asb_error *error);
