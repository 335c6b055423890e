/* The values of the policy's credentials, which the keeper and the proxy hold for the sandbox. */
#pragma once

#include "decide/decide.h"

/* The most that a source may give, and how long a command may take. */
#define ASB_CREDENTIAL_BYTES 8192
#define ASB_CREDENTIAL_SECONDS 30

/* Each list has an item for each credential. A zeroed one is empty. */
struct asb_credentials {
    struct asb_list variables;
    struct asb_list placeholders;
    struct asb_list values; /* for the scrubber too */
};

/*
 * Reads every source, before any sandbox starts. A run that has a parent reads none: it takes from
 * `inherited`, which is otherwise NULL. Release the credentials even if this fails.
 */
ASB_MUST_CHECK int asb_credentials_read(const struct asb_context *context,
                                        const struct asb_credentials *inherited,
                                        struct asb_credentials *credentials,
                                        struct asb_error *error);

void asb_credentials_release(struct asb_credentials *credentials);
