/* The sandbox's name server. It asks no other, so a query carries nothing out. */
#include "run/network_desk.h"

#include "base/clock.h"
#include "base/text.h"
#include "wire/dns.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

enum {
    SAME_LOOKUP_MS = 1000,
    SECONDS_TO_LIVE = 60,
    LENGTH_SIZE = 2,
};

/* Servers ask who their clients are, and gRPC asks for a service's settings. */
static bool is_probe(const char *name)
{
    return asb_text_ends(name, ".arpa") || name[0] == '_';
}

static bool judge_name(struct asb_desk *desk, struct asb_circuit *circuit, const char *name)
{
    struct asb_action action = {ASB_ACTION_NET_LOOKUP, name, NULL,
                                is_probe(name) ? ASB_FACT_ROUTINE : 0};
    struct asb_event event = {0};

    if (circuit) {
        action.program = circuit->program;
        action.program_sha256 = asb_circuit_action(circuit, 0).program_sha256;
    }
    return asb_desk_judge(desk, circuit, &action, &event, NULL) == ASB_COURSE_PROCEED;
}

/* An address is of no use without a connection, which is decided afresh. */
static bool allows(struct asb_desk *desk, struct asb_circuit *circuit, const char *name)
{
    struct asb_names *names = &desk->names;
    struct asb_recent_lookup lookup = {.pid = circuit ? circuit->pid : 0,
                                       .revision = desk->enforcer.revision,
                                       .time = asb_clock_ms(CLOCK_MONOTONIC)};

    if (asb_desk_is_closed(desk))
        return judge_name(desk, circuit, name);
    for (size_t i = 0; i < ASB_COUNT(names->recent); i++) {
        const struct asb_recent_lookup *recent = &names->recent[i];

        if (recent->pid == lookup.pid && recent->revision == lookup.revision &&
            lookup.time - recent->time < SAME_LOOKUP_MS && strcmp(recent->name, name) == 0)
            return recent->allowed;
    }
    stpcpy(lookup.name, name);
    lookup.allowed = judge_name(desk, circuit, name);
    names->recent[names->next_recent++ % ASB_COUNT(names->recent)] = lookup;
    return lookup.allowed;
}

static enum asb_dns_code look_up(struct asb_desk *desk, struct asb_circuit *circuit,
                                 const struct asb_dns_query *query, uint8_t address[16])
{
    if (strcmp(query->name, "localhost") == 0 || asb_text_ends(query->name, ".localhost")) {
        memcpy(address, &in6addr_loopback, sizeof in6addr_loopback);
        address[12] = query->type == ASB_DNS_A ? IN_LOOPBACKNET : 0;
        return ASB_DNS_NOERROR;
    }
    if (!allows(desk, circuit, query->name) || is_probe(query->name))
        return ASB_DNS_NXDOMAIN;
    if (asb_names_address(&desk->names, query->name, address) == 0)
        return ASB_DNS_NOERROR;
    asb_desk_notice(desk, "DNS", "the run has looked up %d names, and can have no more",
                    ASB_NAMES_MAX);
    return ASB_DNS_SERVFAIL;
}

/* Returns the size of the answer, or 0 if there is none. */
static size_t answer(struct asb_desk *desk, struct asb_circuit *circuit, const void *bytes,
                     size_t length, uint8_t out[ASB_DNS_ANSWER_MAX])
{
    struct asb_dns_query query;
    uint8_t address[16] = {0};
    int code = asb_dns_read(bytes, length, &query);

    if (code < 0)
        return 0;
    if (code == ASB_DNS_NOERROR)
        code = (int)look_up(desk, circuit, &query, address);
    return asb_dns_answer(out, &query, (enum asb_dns_code)code,
                          query.type == ASB_DNS_A ? address + 12 : address, SECONDS_TO_LIVE);
}

void asb_desk_hear_datagram(struct asb_desk *desk, void *unused)
{
    uint8_t query[ASB_DNS_QUERY_MAX];
    uint8_t out[ASB_DNS_ANSWER_MAX];
    struct sockaddr_in peer;
    socklen_t peer_size = sizeof peer;
    ssize_t length = recvfrom(desk->datagrams.fd, query, sizeof query, MSG_DONTWAIT,
                              (struct sockaddr *)&peer, &peer_size);
    size_t size = length > 0 ? answer(desk, NULL, query, (size_t)length, out) : 0;

    (void)unused;
    if (size > 0)
        sendto(desk->datagrams.fd, out, size, MSG_DONTWAIT, (struct sockaddr *)&peer, peer_size);
}

/* How many bytes the query has in all, as far as those that have come tell. */
static size_t size_expected(const struct asb_buffer *query)
{
    const uint8_t *bytes = (const uint8_t *)query->data;

    return LENGTH_SIZE + (query->length < LENGTH_SIZE ? 0 : (size_t)bytes[0] << 8 | bytes[1]);
}

/* Returns 1 when a whole query has come, 0 if more must, or -1. */
static int read_query(struct asb_circuit *circuit)
{
    struct asb_buffer *query = &circuit->saved;

    for (size_t missing; (missing = size_expected(query) - query->length) > 0;) {
        char *room = missing > ASB_DNS_QUERY_MAX ? NULL : asb_buffer_reserve(query, missing);

        if (!room)
            return -1;
        ssize_t length = recv(circuit->caller.fd, room, missing, MSG_DONTWAIT);
        if (length <= 0)
            return length < 0 && errno == EAGAIN ? 0 : -1;
        asb_buffer_commit(query, (size_t)length);
    }
    return 1;
}

void asb_desk_hear_queries(struct asb_desk *desk, void *owner)
{
    struct asb_circuit *circuit = owner;
    uint8_t out[LENGTH_SIZE + ASB_DNS_ANSWER_MAX];
    int whole = read_query(circuit);
    size_t size = 0;

    if (whole == 0)
        return;
    if (whole > 0)
        size = answer(desk, circuit, circuit->saved.data + LENGTH_SIZE,
                      circuit->saved.length - LENGTH_SIZE, out + LENGTH_SIZE);
    asb_buffer_truncate(&circuit->saved, 0);
    out[0] = (uint8_t)(size >> 8);
    out[1] = (uint8_t)size;
    /* A resolver that does not read its answers loses its connection. */
    if (size == 0 || send(circuit->caller.fd, out, LENGTH_SIZE + size,
                          MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)(LENGTH_SIZE + size))
        asb_circuit_drop(desk, circuit, 0);
}
