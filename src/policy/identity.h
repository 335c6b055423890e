/* The `identity` section: whom a run may act for, and what proves it. */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct asb_entry;
struct asb_settings;

/* What is not set is NULL, empty or false. Files are absolute. */
struct asb_identity_settings {
    const char *agent;
    const char *deployer;
    bool require_principal;
    bool require_grant;
    struct asb_list trusted_keys;
    const char *issuer;
    const char *audience;
    const char *key_set; /* a file, or a URL */
    const char *principal_claim;
    const char *authorized_party;
    struct asb_list required_claims; /* each NAME=GLOB */
};

ASB_MUST_CHECK int asb_check_claim(const struct asb_entry *entry, struct asb_error *error);

ASB_MUST_CHECK int asb_identity_settings_compile(struct asb_identity_settings *identity,
                                                 const struct asb_settings *settings);

void asb_identity_settings_release(struct asb_identity_settings *identity);
