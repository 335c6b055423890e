/* The values of the policy's credentials, which the keeper and the proxy hold for the sandbox. */
#pragma once

#include "decide/decide.h"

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

enum asb_credential_reach {
    ASB_CREDENTIAL_NOT_HERE,
    ASB_CREDENTIAL_OVER_TLS,
    ASB_CREDENTIAL_EVEN_CLEARTEXT,
};

/* How far the context and all its ancestors let the credential in `variable` go to a host. */
enum asb_credential_reach asb_credentials_reach(const struct asb_context *context,
                                                const char *variable, const char *host,
                                                uint16_t port);

/* The header that the run which read it has named for it, or NULL. */
const char *asb_credentials_header(const struct asb_context *context, const char *variable);

void asb_credentials_release(struct asb_credentials *credentials);
