/* `packages.clients`: opening the registries that the user's own package clients are set to. */
#pragma once

#include "policy/client_files.h"

int asb_check_client(const struct asb_entry *entry, struct asb_error *error);

ASB_MUST_CHECK int asb_client_open(struct asb_opening *opening, const struct asb_entry *entry);

/* The rest serves the clients' own files. Each reads its preferences, and opens what they name. */
struct asb_client {
    struct asb_opening *opening;
    struct asb_preferences preferences;
    size_t opened;
};

typedef int asb_client_reader(struct asb_client *client);
asb_client_reader asb_client_npm, asb_client_pip, asb_client_cargo, asb_client_go;

/* Opens `url`, from `preference`, for downloads. 0 if it is no web address, as a folder is; else 1.
 */
ASB_MUST_CHECK int asb_client_allow(struct asb_client *client,
                                    const struct asb_preference *preference, const char *url,
                                    struct asb_web_address *address);

#define ASB_TOKEN_NAME_SIZE 40

/* Keeps a secret outside, and names the variable that has its placeholder; "" if it cannot. */
ASB_MUST_CHECK int asb_client_keep_token(struct asb_client *client, const char *token,
                                         const struct asb_web_address *address,
                                         char variable[ASB_TOKEN_NAME_SIZE]);

/*
 * Opens each URL in a preference, which may be NULL, and sets `variable` to them. A password, from
 * the URL or from .netrc, gives way to a placeholder. `separators` part them.
 */
ASB_MUST_CHECK int asb_client_pass_urls(struct asb_client *client,
                                        const struct asb_preference *preference,
                                        const char *variable, const char *separators);
