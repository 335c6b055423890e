/* A company's own proxy, through which destinations are reached unless NO_PROXY excepts them. */
#pragma once

#include "base/buffer.h"
#include "wire/host.h"

#define ASB_COMPANY_PASSWORD_ADVICE ": check the user name and password in its URL"

/* Plain data. Zeroed, it is no proxy. */
struct asb_company {
    struct asb_host host;
    uint16_t port;
    char authorization[3072]; /* the value of Proxy-Authorization, or empty */
};

/* Reads [http://][USER[:PASSWORD]@]HOST[:PORT][/], or nothing. No message quotes the password. */
ASB_MUST_CHECK int asb_company_parse(const char *url, struct asb_company *company,
                                     struct asb_error *error);

/* What no reply may quote of the login; NULL if there is none, or no `company`. */
const char *asb_company_secret(const struct asb_company *company);

/*
 * Whether a destination is dialled directly: a loopback, link-local or metadata address, and
 * whatever `no_proxy` lists. Commas or spaces part its entries: "*"; a name, which covers those
 * below it, with or without "." or "*." before it; an address; either of those with a port; a range
 * such as 10.0.0.0/8.
 */
bool asb_company_bypassed(const char *no_proxy, const struct asb_host *host, uint16_t port);
