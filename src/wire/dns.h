/*
 * DNS queries (RFC 1035 and 6891), and the few answers that we give. These are bare messages: over
 * TCP, each follows its length in two bytes, high byte first.
 */
#pragma once

#include "wire/host.h"

enum {
    ASB_DNS_QUERY_MAX = 4096,
    ASB_DNS_QUESTION_MAX = 255 + 4,
    ASB_DNS_ANSWER_MAX = 512,
};

enum asb_dns_type {
    ASB_DNS_A = 1,
    ASB_DNS_AAAA = 28,
};

enum asb_dns_code {
    ASB_DNS_NOERROR = 0,
    ASB_DNS_FORMERR = 1,
    ASB_DNS_SERVFAIL = 2,
    ASB_DNS_NXDOMAIN = 3,
    ASB_DNS_NOTIMP = 4,
    ASB_DNS_REFUSED = 5,
    ASB_DNS_BADVERS = 16,
};

struct asb_dns_query {
    char name[ASB_HOST_SIZE]; /* as asb_host_parse() spells it */
    uint16_t type;

    uint16_t id; /* private from here on */
    uint16_t flags;
    bool extended;
    size_t question_length;
    uint8_t question[ASB_DNS_QUESTION_MAX];
};

/*
 * Returns ASB_DNS_NOERROR for a question about a host name, which is the caller's to decide;
 * another code, to be answered as it is; or -EBADMSG for what deserves no answer.
 */
ASB_MUST_CHECK int asb_dns_read(const void *bytes, size_t length, struct asb_dns_query *query);

/*
 * Writes the answer and returns its size. `address` is 4 bytes for an A query and 16 for AAAA; with
 * NULL, another type or another code than ASB_DNS_NOERROR, the answer has no record.
 */
size_t asb_dns_answer(uint8_t out[ASB_DNS_ANSWER_MAX], const struct asb_dns_query *query,
                      enum asb_dns_code code, const void *address, uint32_t seconds_to_live);
