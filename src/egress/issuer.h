/* The run's own certificate authority. Its key is made here, and never leaves this process. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "wire/host.h"

#include <openssl/ssl.h>

/* Zeroed, it can issue nothing. */
struct asb_issuer {
    EVP_PKEY *key;
    X509 *certificate;
    /* Made on first use. All leaves have the same key. */
    EVP_PKEY *leaf_key;
    SSL_CTX *context;
    struct asb_map leaves;
};

/* Makes the authority, unless that was done, and appends its certificate in PEM. */
ASB_MUST_CHECK int asb_issuer_start(struct asb_issuer *issuer, struct asb_buffer *pem,
                                    struct asb_error *error);

/* The server's side of a TLS connection that passes for `host` and speaks HTTP/1.1; or NULL. */
SSL *asb_issuer_accept(struct asb_issuer *issuer, const struct asb_host *host);
