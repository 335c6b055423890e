/* Host names, addresses, and the patterns that match them. Nothing here looks anything up. */
#pragma once

#include "base/error.h"
#include "policy/origin.h"
#include "wire/host.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ASB_IP_TEXT_SIZE 46 /* INET6_ADDRSTRLEN */

/* In network order. IPv4 is held as ::ffff:a.b.c.d, so both its spellings are one value. */
struct asb_ip {
    uint8_t bytes[16];
};

struct asb_ip asb_ip_from_v4(const void *four_bytes);
bool asb_ip_is_v4(const struct asb_ip *ip);
bool asb_ip_is_loopback(const struct asb_ip *ip);

/* Takes dotted decimal with four parts, or IPv6 without brackets or zone. */
bool asb_ip_parse(const char *text, struct asb_ip *ip);
void asb_ip_format(const struct asb_ip *ip, char text[ASB_IP_TEXT_SIZE]);

struct asb_range {
    struct asb_ip first;
    unsigned bits; /* of 128, so 96 more than an IPv4 prefix's length */
};

/* An IPv6 range holds no IPv4 address, not even ::/0. */
bool asb_range_holds(const struct asb_range *range, const struct asb_ip *ip);

/* A name or an address, with a port. */
struct asb_endpoint {
    char host[ASB_HOST_SIZE]; /* in lower case; no final dot, no brackets */
    bool numeric;             /* it is an address: `ip` */
    struct asb_ip ip;
    uint16_t port; /* 0 if none was given */
};

/* Reads HOST, HOST:PORT, [IPV6]:PORT or IPV6, where a host is as asb_host_parse() takes it. */
bool asb_endpoint_parse(const char *text, size_t length, struct asb_endpoint *endpoint);

/* Whether it is "localhost", or an address of the loopback. */
bool asb_endpoint_is_loopback(const struct asb_endpoint *endpoint);

/* The one spelling that asb_endpoint_parse() reads back. */
void asb_endpoint_format(const struct asb_endpoint *endpoint, char text[ASB_AUTHORITY_SIZE]);

/* Decimal digits for 1 to 65535. */
bool asb_port_parse(const char *text, size_t length, uint16_t *port);

enum asb_host_kind {
    ASB_HOST_ANY,      /* "*" */
    ASB_HOST_NAME,     /* "example.com" */
    ASB_HOST_BELOW,    /* "*.example.com": any depth, never the apex */
    ASB_HOST_RANGE,    /* "10.0.0.0/8", "2001:db8::1" */
    ASB_HOST_LOOPBACK, /* "localhost": that name, 127.0.0.1 and ::1 */
};

/* Each kind may end with ":PORT"; an IPv6 address or range then goes in brackets. */
struct asb_host_pattern {
    const char *text; /* as written */
    struct asb_origin origin;
    enum asb_host_kind kind;
    const char *name; /* within `text`, after any "*."; in any case, and not terminated */
    size_t name_length;
    struct asb_range range;
    uint16_t port; /* 0 for any */
    bool negated;  /* it starts with "!" */
};

/* `text` must outlast the pattern. The message of an error gives the cause and the fix alone. */
ASB_MUST_CHECK int asb_host_pattern_parse(const char *text, struct asb_origin origin,
                                          struct asb_host_pattern *pattern,
                                          struct asb_error *error);

/* Whole labels are compared. An endpoint with no port matches whatever the pattern's port. */
bool asb_host_pattern_matches(const struct asb_host_pattern *pattern,
                              const struct asb_endpoint *endpoint);

/* Whether `outer` matches all that `inner` does. Neither's "!" counts. */
bool asb_host_pattern_covers(const struct asb_host_pattern *outer,
                             const struct asb_host_pattern *inner);

/* Whether some endpoint matches both. */
bool asb_host_patterns_overlap(const struct asb_host_pattern *one,
                               const struct asb_host_pattern *other);

/* An ordered list. Zeroed, it is empty and ready. */
struct asb_hosts {
    struct asb_host_pattern *patterns;
    size_t count;
};

/* Parses and appends. An error starts with FILE:LINE and the entry. */
ASB_MUST_CHECK int asb_hosts_add(struct asb_hosts *hosts, const char *text,
                                 struct asb_origin origin, struct asb_error *error);

/* The last pattern that matches, unless that is an exception; else NULL. */
const struct asb_host_pattern *asb_hosts_match(const struct asb_hosts *hosts,
                                               const struct asb_endpoint *endpoint);

void asb_hosts_release(struct asb_hosts *hosts);
