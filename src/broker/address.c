#include "broker/address.h"

#include "base/cleanup.h"
#include "broker/plea.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum {
    /* The kernel takes an IPv6 address without its scope, as RFC 2133 had it. */
    SHORTEST_IPV6 = offsetof(struct sockaddr_in6, sin6_scope_id),
    LOOPBACK_INTERFACE = 1,
};

bool asb_address_is_internet(const struct asb_address *address)
{
    return (address->any.sa_family == AF_INET && address->length >= sizeof address->four) ||
           (address->any.sa_family == AF_INET6 && address->length >= SHORTEST_IPV6);
}

bool asb_address_is_abstract(const struct asb_address *address)
{
    return address->any.sa_family == AF_UNIX && address->local.sun_path[0] == '\0';
}

uint16_t asb_address_port(const struct asb_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->four.sin_port
                                                   : address->six.sin6_port);
}

struct asb_address asb_address_reached(const struct asb_address *address)
{
    struct asb_address reached = *address;

    if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->six.sin6_addr)) {
        reached.four = (struct sockaddr_in){
            AF_INET, address->six.sin6_port, {address->six.sin6_addr.s6_addr32[3]}};
        reached.length = sizeof reached.four;
    }
    if (reached.any.sa_family == AF_INET && reached.four.sin_addr.s_addr == INADDR_ANY)
        reached.four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (reached.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&reached.six.sin6_addr))
        reached.six.sin6_addr = in6addr_loopback;
    return reached;
}

bool asb_address_is_loopback(const struct asb_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->six.sin6_addr);
}

int asb_synthetic_number(int family, const void *bytes)
{
    static const uint8_t prefix[] = {ASB_SYNTHETIC_PREFIX};
    size_t skipped = family == AF_INET6 ? sizeof prefix : 0;
    uint32_t last;

    memcpy(&last, (const char *)bytes + skipped, sizeof last);
    uint32_t number = ntohl(last) - ASB_SYNTHETIC_FIRST;
    return memcmp(bytes, prefix, skipped) == 0 && number < ASB_SYNTHETIC_COUNT ? (int)number : -1;
}

bool asb_address_is_synthetic(const struct asb_address *address)
{
    if (address->any.sa_family == AF_INET)
        return asb_synthetic_number(AF_INET, &address->four.sin_addr) >= 0;
    return asb_synthetic_number(AF_INET6, &address->six.sin6_addr) >= 0;
}

struct asb_address asb_address_mapped(const struct asb_address *four)
{
    struct asb_address mapped = {.six = {AF_INET6, four->four.sin_port},
                                 .length = sizeof mapped.six};

    mapped.six.sin6_addr.s6_addr32[2] = htonl(0xffff);
    mapped.six.sin6_addr.s6_addr32[3] = four->four.sin_addr.s_addr;
    return mapped;
}

static void abstract_text(const struct asb_address *address, char text[ASB_ADDRESS_TEXT_SIZE])
{
    size_t length = 1;

    text[0] = '@';
    for (; offsetof(struct sockaddr_un, sun_path) + length < address->length &&
           length < sizeof address->local.sun_path;
         length++)
        text[length] = address->local.sun_path[length] ? address->local.sun_path[length] : '@';
    text[length] = '\0';
}

void asb_address_text(const struct asb_address *address, char text[ASB_ADDRESS_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN];

    if (address->any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &address->four.sin_addr, host, sizeof host);
        snprintf(text, ASB_ADDRESS_TEXT_SIZE, "%s:%u", host, asb_address_port(address));
    } else if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->six.sin6_addr, host, sizeof host);
        snprintf(text, ASB_ADDRESS_TEXT_SIZE, "[%s]:%u", host, asb_address_port(address));
    } else if (asb_address_is_abstract(address)) {
        abstract_text(address, text);
    } else {
        snprintf(text, ASB_ADDRESS_TEXT_SIZE, "%.*s", (int)sizeof address->local.sun_path,
                 address->local.sun_path);
    }
}

int asb_address_listener(const struct asb_address *address, uint64_t *cookie)
{
    /* Without NLM_F_DUMP the kernel looks the socket up just as it would for a packet. */
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)address->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = htons(asb_address_port(address)),
                .idiag_if = LOOPBACK_INTERFACE,
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg found;
            struct nlmsgerr failure;
        };
    } reply;

    if (address->any.sa_family == AF_INET)
        request.body.id.idiag_src[0] = address->four.sin_addr.s_addr;
    else
        memcpy(request.body.id.idiag_src, &address->six.sin6_addr, sizeof address->six.sin6_addr);

    ASB_AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0 || send(fd, &request, sizeof request, 0) < 0 ||
        recv(fd, &reply, sizeof reply, MSG_DONTWAIT) < 0)
        return -errno;
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return reply.failure.error < 0 ? reply.failure.error : -EPROTO;
    *cookie = (uint64_t)reply.found.id.idiag_cookie[1] << 32 | reply.found.id.idiag_cookie[0];
    return 0;
}
