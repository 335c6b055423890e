#include "policy/hosts.h"

#include "base/list.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOCALHOST "localhost"

enum {
    V4_OFFSET = 12,
    V4_BITS = 8 * V4_OFFSET,
    ALL_BITS = 128,
};

static const struct asb_ip v4_prefix = {{[10] = 0xff, 0xff}};
static const struct asb_ip loopbacks[] = {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, {{[15] = 1}}};

/* Part of a longer text. */
struct span {
    const char *text;
    size_t length;
};

struct asb_ip asb_ip_from_v4(const void *four_bytes)
{
    struct asb_ip ip = v4_prefix;

    memcpy(ip.bytes + V4_OFFSET, four_bytes, 4);
    return ip;
}

bool asb_ip_is_v4(const struct asb_ip *ip)
{
    return memcmp(ip, &v4_prefix, V4_OFFSET) == 0;
}

static bool is_localhost(const struct asb_ip *ip)
{
    return memcmp(ip, &loopbacks[0], sizeof *ip) == 0 || memcmp(ip, &loopbacks[1], sizeof *ip) == 0;
}

bool asb_ip_is_loopback(const struct asb_ip *ip)
{
    return is_localhost(ip) || (asb_ip_is_v4(ip) && ip->bytes[V4_OFFSET] == 127);
}

bool asb_ip_parse(const char *text, struct asb_ip *ip)
{
    *ip = v4_prefix;
    return inet_pton(AF_INET, text, ip->bytes + V4_OFFSET) == 1 ||
           inet_pton(AF_INET6, text, ip->bytes) == 1;
}

void asb_ip_format(const struct asb_ip *ip, char text[ASB_IP_TEXT_SIZE])
{
    if (asb_ip_is_v4(ip))
        inet_ntop(AF_INET, ip->bytes + V4_OFFSET, text, ASB_IP_TEXT_SIZE);
    else
        inet_ntop(AF_INET6, ip->bytes, text, ASB_IP_TEXT_SIZE);
}

static struct asb_ip masked(struct asb_ip ip, unsigned bits)
{
    for (unsigned i = bits / 8; i < sizeof ip.bytes; i++)
        ip.bytes[i] &= i == bits / 8 ? (uint8_t)(0xff00 >> bits % 8) : 0;
    return ip;
}

bool asb_range_holds(const struct asb_range *range, const struct asb_ip *ip)
{
    struct asb_ip first = masked(*ip, range->bits);

    return asb_ip_is_v4(&range->first) == asb_ip_is_v4(ip) &&
           memcmp(&first, &range->first, sizeof first) == 0;
}

static bool parse_decimal(struct span span, unsigned most, unsigned *number)
{
    *number = 0;
    for (size_t i = 0; i < span.length; i++) {
        if (span.text[i] < '0' || span.text[i] > '9' || *number > most)
            return false;
        *number = *number * 10 + (unsigned)(span.text[i] - '0');
    }
    return span.length > 0 && *number <= most;
}

bool asb_port_parse(const char *text, size_t length, uint16_t *port)
{
    unsigned number;

    if (!parse_decimal((struct span){text, length}, UINT16_MAX, &number) || number == 0)
        return false;
    *port = (uint16_t)number;
    return true;
}

/* Takes any port and brackets off `host`. */
static bool split_port(struct span *host, uint16_t *port)
{
    const char *end = host->text + host->length;
    const char *colon = memrchr(host->text, ':', host->length);

    *port = 0;
    if (host->length > 0 && host->text[0] == '[') {
        const char *close = memchr(host->text, ']', host->length);

        if (!close)
            return false;
        *host = (struct span){host->text + 1, (size_t)(close - host->text - 1)};
        if (!memchr(host->text, ':', host->length))
            return false;
        if (close + 1 == end)
            return true;
        if (close + 1 != colon)
            return false;
    } else if (!colon || colon != memchr(host->text, ':', host->length)) {
        return true;
    } else {
        host->length = (size_t)(colon - host->text);
    }
    return asb_port_parse(colon + 1, (size_t)(end - colon - 1), port);
}

static bool parse_host(struct span span, struct asb_endpoint *endpoint)
{
    struct asb_host host;
    struct asb_error error;

    if (asb_host_parse(span.text, span.length, &host, &error) < 0)
        return false;
    memcpy(endpoint->host, host.text, sizeof host.text);
    endpoint->numeric = host.family != AF_UNSPEC;
    memcpy(endpoint->ip.bytes, host.address, sizeof host.address);
    if (host.family == AF_INET)
        endpoint->ip = asb_ip_from_v4(host.address);
    return true;
}

bool asb_endpoint_parse(const char *text, size_t length, struct asb_endpoint *endpoint)
{
    struct span host = {text, length};

    return split_port(&host, &endpoint->port) && parse_host(host, endpoint);
}

bool asb_endpoint_is_loopback(const struct asb_endpoint *endpoint)
{
    return endpoint->numeric ? asb_ip_is_loopback(&endpoint->ip)
                             : strcmp(endpoint->host, LOCALHOST) == 0;
}

void asb_endpoint_format(const struct asb_endpoint *endpoint, char text[ASB_AUTHORITY_SIZE])
{
    if (endpoint->port == 0)
        snprintf(text, ASB_AUTHORITY_SIZE, "%s", endpoint->host);
    else if (strchr(endpoint->host, ':'))
        snprintf(text, ASB_AUTHORITY_SIZE, "[%.45s]:%hu", endpoint->host, endpoint->port);
    else
        snprintf(text, ASB_AUTHORITY_SIZE, "%s:%hu", endpoint->host, endpoint->port);
}

static int parse_range(struct span host, const char *slash, struct asb_range *range,
                       struct asb_error *error)
{
    struct span address = {host.text, (size_t)(slash - host.text)};
    unsigned skipped = memchr(address.text, ':', address.length) ? 0 : V4_BITS;
    struct asb_endpoint endpoint;
    unsigned bits;

    if (!parse_host(address, &endpoint) || !endpoint.numeric)
        return asb_fail(error, EINVAL, "write the host alone; paths go under network.rules");
    if (!parse_decimal((struct span){slash + 1, host.length - address.length - 1},
                       ALL_BITS - skipped, &bits))
        return asb_fail(error, EINVAL, "write a prefix length of 0 to %u after the slash",
                        ALL_BITS - skipped);
    *range = (struct asb_range){masked(endpoint.ip, bits + skipped), bits + skipped};
    if (memcmp(&range->first, &endpoint.ip, sizeof endpoint.ip) == 0)
        return 0;
    asb_ip_format(&range->first, endpoint.host);
    return asb_fail(error, EINVAL,
                    "bits are set past the prefix; write %s/%u, or the address alone",
                    endpoint.host, bits);
}

static int fail_host(struct span host, struct asb_error *error)
{
    if (memchr(host.text, '*', host.length))
        return asb_fail(error, EINVAL,
                        "a star stands only for leading labels, as in *.example.com");
    if (host.length > 0 && host.text[0] == '.')
        return asb_fail(error, EINVAL, "to match subdomains, start it with \"*.\"");
    for (size_t i = 0; i < host.length; i++)
        if ((unsigned char)host.text[i] >= 0x80)
            return asb_fail(error, EINVAL, "write an international name in its xn-- form");
    return asb_fail(error, EINVAL,
                    "this is no host; write one name, address or range, such as example.com, "
                    "*.example.com:443 or 10.0.0.0/8");
}

int asb_host_pattern_parse(const char *text, struct asb_origin origin,
                           struct asb_host_pattern *pattern, struct asb_error *error)
{
    bool negated = text[0] == '!';
    struct span host = {text + negated, strlen(text + negated)};
    struct asb_endpoint endpoint;

    *pattern = (struct asb_host_pattern){text, origin, .negated = negated};
    if (strstr(text, "://"))
        return asb_fail(error, EINVAL, "write the host alone, such as example.com, not a URL");
    if (!split_port(&host, &pattern->port))
        return asb_fail(error, EINVAL,
                        "write HOST:PORT or [IPV6]:PORT with a port of 1 to 65535, or no port");
    if (host.length == 1 && host.text[0] == '*')
        return 0;
    pattern->kind = ASB_HOST_RANGE;
    const char *slash = memchr(host.text, '/', host.length);
    if (slash)
        return parse_range(host, slash, &pattern->range, error);

    bool below = host.length > 2 && memcmp(host.text, "*.", 2) == 0;
    struct span name = below ? (struct span){host.text + 2, host.length - 2} : host;
    if (!parse_host(name, &endpoint))
        return fail_host(name, error);
    if (endpoint.numeric) {
        pattern->range = (struct asb_range){endpoint.ip, ALL_BITS};
        return below ? fail_host(host, error) : 0;
    }
    pattern->name = name.text;
    pattern->name_length = strlen(endpoint.host);
    pattern->kind = below                                   ? ASB_HOST_BELOW
                    : strcmp(endpoint.host, LOCALHOST) == 0 ? ASB_HOST_LOOPBACK
                                                            : ASB_HOST_NAME;
    return 0;
}

static bool is_named(const struct asb_host_pattern *pattern, struct span name)
{
    return name.length == pattern->name_length &&
           strncasecmp(name.text, pattern->name, name.length) == 0;
}

static bool matches_name(const struct asb_host_pattern *pattern, struct span name)
{
    size_t length = pattern->name_length;

    if (pattern->kind != ASB_HOST_BELOW)
        return pattern->kind != ASB_HOST_RANGE && is_named(pattern, name);
    return name.length > length && name.text[name.length - length - 1] == '.' &&
           is_named(pattern, (struct span){name.text + name.length - length, length});
}

static bool matches_ip(const struct asb_host_pattern *pattern, const struct asb_ip *ip)
{
    if (pattern->kind == ASB_HOST_LOOPBACK)
        return is_localhost(ip);
    return pattern->kind == ASB_HOST_RANGE && asb_range_holds(&pattern->range, ip);
}

bool asb_host_pattern_matches(const struct asb_host_pattern *pattern,
                              const struct asb_endpoint *endpoint)
{
    if (pattern->port && endpoint->port && pattern->port != endpoint->port)
        return false;
    if (pattern->kind == ASB_HOST_ANY)
        return true;
    if (endpoint->numeric)
        return matches_ip(pattern, &endpoint->ip);
    return matches_name(pattern, (struct span){endpoint->host, strlen(endpoint->host)});
}

static bool covers_hosts(const struct asb_host_pattern *outer, const struct asb_host_pattern *inner)
{
    struct span name = {inner->name, inner->name_length};

    if (outer->kind == ASB_HOST_ANY || inner->kind == ASB_HOST_ANY)
        return outer->kind == ASB_HOST_ANY;
    if (inner->kind == ASB_HOST_RANGE)
        return matches_ip(outer, &inner->range.first) &&
               inner->range.bits >= (outer->kind == ASB_HOST_RANGE ? outer->range.bits : ALL_BITS);
    if (inner->kind == ASB_HOST_BELOW)
        return outer->kind == ASB_HOST_BELOW &&
               (is_named(outer, name) || matches_name(outer, name));
    return matches_name(outer, name);
}

bool asb_host_pattern_covers(const struct asb_host_pattern *outer,
                             const struct asb_host_pattern *inner)
{
    return (outer->port == 0 || outer->port == inner->port) && covers_hosts(outer, inner);
}

static bool shares_localhost(const struct asb_host_pattern *one,
                             const struct asb_host_pattern *other)
{
    return one->kind == ASB_HOST_LOOPBACK &&
           (matches_ip(other, &loopbacks[0]) || matches_ip(other, &loopbacks[1]));
}

bool asb_host_patterns_overlap(const struct asb_host_pattern *one,
                               const struct asb_host_pattern *other)
{
    if (one->port && other->port && one->port != other->port)
        return false;
    return covers_hosts(one, other) || covers_hosts(other, one) || shares_localhost(one, other) ||
           shares_localhost(other, one);
}

int asb_hosts_add(struct asb_hosts *hosts, const char *text, struct asb_origin origin,
                  struct asb_error *error)
{
    struct asb_host_pattern pattern;
    int result = asb_host_pattern_parse(text, origin, &pattern, error);

    if (result < 0)
        return asb_fail_in_entry(error, result, origin, text);
    if (asb_array_grow(&hosts->patterns, hosts->count, sizeof pattern) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep %s", text);
    hosts->patterns[hosts->count++] = pattern;
    return 0;
}

const struct asb_host_pattern *asb_hosts_match(const struct asb_hosts *hosts,
                                               const struct asb_endpoint *endpoint)
{
    for (size_t i = hosts->count; i-- > 0;)
        if (asb_host_pattern_matches(&hosts->patterns[i], endpoint))
            return hosts->patterns[i].negated ? NULL : &hosts->patterns[i];
    return NULL;
}

void asb_hosts_release(struct asb_hosts *hosts)
{
    free(hosts->patterns);
    *hosts = (struct asb_hosts){0};
}
