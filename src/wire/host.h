/* Host names and address literals, in one spelling each, so that strcmp() compares them. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ASB_HOST_SIZE = 254,                    /* the longest name, and a NUL */
    ASB_AUTHORITY_SIZE = ASB_HOST_SIZE + 6, /* and ":65535" */
};

struct asb_host {
    int family;               /* AF_UNSPEC for a name, AF_INET or AF_INET6 for a literal */
    uint8_t address[16];      /* of a literal; IPv4 takes the first four bytes */
    char text[ASB_HOST_SIZE]; /* lower case, no final dot, no brackets */
};

/*
 * Reads a name (labels of letters, digits, "-" and "_"), a dotted quad, or an IPv6 address with or
 * without brackets. An IPv4-mapped address becomes IPv4. Refuses zones, and every other form that
 * some resolver takes for a number, such as 0x7f.1, 017.0.0.1 or 2130706433.
 */
ASB_MUST_CHECK int asb_host_parse(const char *text, size_t length, struct asb_host *host,
                                  struct asb_error *error);

/* Reads HOST or HOST:PORT, with IPv6 in brackets and no user name. `*port` is 0 if absent. */
ASB_MUST_CHECK int asb_authority_parse(const char *text, size_t length, struct asb_host *host,
                                       uint16_t *port, struct asb_error *error);

/* Writes HOST:PORT, or HOST alone if `port` is 0, with IPv6 in brackets. */
void asb_authority_format(char out[ASB_AUTHORITY_SIZE], const struct asb_host *host, uint16_t port);
