/* The authorities by which upstream certificates are verified: the system's, and the policy's. */
#pragma once

#include "base/list.h"
#include "wire/host.h"

#include <openssl/ssl.h>

struct asb_trust {
    const char *folders; /* hashed, and parted by colons */
    const char *bundle;  /* or NULL */
    STACK_OF(X509_INFO) * extra;
    SSL_CTX *context; /* made on first use */
};

/*
 * Finds the system's authorities, minding SSL_CERT_DIR and SSL_CERT_FILE, and lists the files that
 * may be read later. The system's bundle is slow to load, so it serves only where no folder does.
 */
ASB_MUST_CHECK int asb_trust_open(struct asb_trust *trust, struct asb_list *files);

/* Replaces the extra authorities with those in the PEM file `fd`, or with none if that is -1. */
ASB_MUST_CHECK int asb_trust_extend(struct asb_trust *trust, int fd, struct asb_error *error);

/* The client's side of a TLS connection, whose handshake fails unless the peer is `host`; or NULL.
 */
SSL *asb_trust_connect(struct asb_trust *trust, const struct asb_host *host);
