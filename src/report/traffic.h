/* The hosts that a run reached, and how much it used each, in bounded memory. */
#pragma once

#include "base/buffer.h"
#include "ledger/event.h"

#define ASB_TRAFFIC_MAX_HOSTS 200

struct asb_network_use {
    uint64_t connections;
    uint64_t requests; /* those that could be seen */
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

struct asb_host_use {
    char *name; /* HOST:PORT, or a socket's name */
    struct asb_network_use use;
    bool address_refused;
    bool address_allowed;
    uint64_t failures;
    uint64_t failed_connections;
    uint64_t last_failed; /* the event that opened one */
};

/* A zeroed one is empty and ready. */
struct asb_traffic {
    struct asb_network_use all;
    size_t count;
    struct asb_host_use *hosts; /* in order of appearance */
    bool overflowed;            /* further hosts count only in the total */
};

ASB_MUST_CHECK int asb_traffic_add(struct asb_traffic *traffic, const struct asb_event *event);

/* An allowed host is not reached if all its addresses were refused, or every attempt failed. */
bool asb_host_was_reached(const struct asb_host_use *host);

/* The use of the hosts that were reached. */
struct asb_network_use asb_traffic_total(const struct asb_traffic *traffic);

/* Appends such as "2 connections, 5 requests, 1.2 kB out, 3.0 MB in". */
void asb_traffic_describe(struct asb_buffer *out, const struct asb_network_use *use);

void asb_traffic_release(struct asb_traffic *traffic);
