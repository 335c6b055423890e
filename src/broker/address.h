/* Socket addresses. Only asb_address_listener() looks at the system. */
#pragma once

#include "base/attributes.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/un.h>

#define ASB_ADDRESS_TEXT_SIZE 128

struct asb_address {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
        struct sockaddr_un local;
        /* One more byte than any address, so that a Unix socket's path always ends. */
        char bytes[sizeof(struct sockaddr_storage) + 1];
    };
    socklen_t length;
};

/* Whether it is a whole IPv4 or IPv6 address. */
bool asb_address_is_internet(const struct asb_address *address);

/* Whether it is a Unix socket's name in the abstract namespace. */
bool asb_address_is_abstract(const struct asb_address *address);

/* An internet address as connect(2) takes it: a wildcard is loopback, and mapped IPv4 is IPv4. */
struct asb_address asb_address_reached(const struct asb_address *address);

/* For what asb_address_reached() gives. */
bool asb_address_is_loopback(const struct asb_address *address);

/*
 * The desk answers lookups with addresses in 198.18.0.0/15, or with these twelve bytes before such
 * a one. They stand for names, and lead nowhere by themselves.
 */
#define ASB_SYNTHETIC_FIRST 0xc6120000U
#define ASB_SYNTHETIC_COUNT 0x20000U
#define ASB_SYNTHETIC_PREFIX 0xfd, 0x61, 0x73, 0x62, 0x6e, 0x65, 0, 0, 0, 0, 0, 0

/* Which of those the 4 or 16 `bytes` are, counting from 0; or -1. */
int asb_synthetic_number(int family, const void *bytes);

/* For what asb_address_reached() gives, too. */
bool asb_address_is_synthetic(const struct asb_address *address);

/* An IPv4 address as an IPv6 socket takes it. */
struct asb_address asb_address_mapped(const struct asb_address *four);

uint16_t asb_address_port(const struct asb_address *address);

/* "1.2.3.4:80", "[::1]:80", a path, or "@" and an abstract name with each NUL as "@". */
void asb_address_text(const struct asb_address *address, char text[ASB_ADDRESS_TEXT_SIZE]);

/*
 * Asks the kernel which TCP socket a connection to `address` would reach, and gives its SO_COOKIE.
 * -ENOENT if there is none.
 */
ASB_MUST_CHECK int asb_address_listener(const struct asb_address *address, uint64_t *cookie);
