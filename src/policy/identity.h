/* The `identity` section: whom a run may act for, and what proves it. */
#pragma once

#include "base/list.h"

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
