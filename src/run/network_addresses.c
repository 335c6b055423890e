/* Telling the host's own addresses, which look public, from those of other machines. */
#include "run/network_desk.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/addresses.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <string.h>

enum {
    INTERFACES_FRESH_MS = 1000
};

static bool has_address(const struct sockaddr *interface, int family, const uint8_t *bytes)
{
    if (!interface || interface->sa_family != family)
        return false;
    if (family == AF_INET)
        return memcmp(&((const struct sockaddr_in *)interface)->sin_addr, bytes, 4) == 0;
    return memcmp(&((const struct sockaddr_in6 *)interface)->sin6_addr, bytes, 16) == 0;
}

static bool may_be_on_an_interface(struct asb_desk *desk, int family, const uint8_t *bytes)
{
    int64_t now = asb_clock_ms(CLOCK_MONOTONIC);

    if (desk->interfaces && now - desk->interfaces_time > INTERFACES_FRESH_MS) {
        freeifaddrs(desk->interfaces);
        desk->interfaces = NULL;
    }
    if (!desk->interfaces)
        desk->interfaces_time = now;
    if (!desk->interfaces && getifaddrs(&desk->interfaces) < 0)
        return true;
    for (const struct ifaddrs *each = desk->interfaces; each; each = each->ifa_next)
        if (has_address(each->ifa_addr, family, bytes))
            return true;
    return false;
}

/* A local route, or a prefix on the loopback device, gives the host addresses that none lists. */
static bool may_be_routed_here(int family, const uint8_t *bytes)
{
    size_t size = family == AF_INET ? 4 : 16;
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        uint8_t destination[16];
    } message = {
        {NLMSG_SPACE(sizeof message.route) + RTA_LENGTH(size), RTM_GETROUTE, NLM_F_REQUEST},
        {.rtm_family = (uint8_t)family, .rtm_dst_len = (uint8_t)(8 * size)},
        {(uint16_t)RTA_LENGTH(size), RTA_DST},
    };
    ASB_AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    memcpy(message.destination, bytes, size);
    if (fd < 0 || send(fd, &message, message.header.nlmsg_len, 0) < 0 ||
        recv(fd, &message, sizeof message, MSG_DONTWAIT) < 0)
        return true;
    /* The reply is an error if there is no route at all. */
    return message.header.nlmsg_type == RTM_NEWROUTE && message.route.rtm_type == RTN_LOCAL;
}

unsigned asb_desk_address_facts(struct asb_desk *desk, const char *address)
{
    struct asb_ip outer;
    struct asb_ip ip;

    if (!asb_ip_parse(address, &outer))
        return ASB_FACT_HOST_ADDRESS;
    if (!asb_address_unwrap(&outer, &ip))
        ip = outer;
    int family = asb_ip_is_v4(&ip) ? AF_INET : AF_INET6;
    const uint8_t *bytes = family == AF_INET ? ip.bytes + 12 : ip.bytes;

    return may_be_on_an_interface(desk, family, bytes) || may_be_routed_here(family, bytes)
               ? ASB_FACT_HOST_ADDRESS
               : 0;
}
