/* Which entries of an untrusted file would widen the network. Every entry has been checked. */
#include "policy/network_keys.h"

#include "policy/addresses.h"
#include "policy/fields.h"
#include "policy/glob.h"

#include <string.h>

static bool parse_host(const char *text, struct asb_host_pattern *pattern)
{
    struct asb_error error;

    return asb_host_pattern_parse(text, (struct asb_origin){0}, pattern, &error) == 0;
}

static bool is_covered(const struct asb_setting *inherited, asb_entry_covers *covers,
                       const char *text)
{
    for (size_t i = 0; i < inherited->count; i++)
        if (covers(inherited->entries[i].text, text))
            return true;
    return false;
}

bool asb_widens_by_exception(const struct asb_settings *merged, const struct asb_entry *entry)
{
    (void)merged;
    return entry->text[0] == '!';
}

bool asb_covers_hosts(const char *outer, const char *inner)
{
    struct asb_host_pattern patterns[2];

    return parse_host(outer, &patterns[0]) && parse_host(inner, &patterns[1]) &&
           asb_host_pattern_covers(&patterns[0], &patterns[1]);
}

bool asb_covers_ports(const char *outer, const char *inner)
{
    struct asb_port_range ranges[2];

    return asb_port_range_parse(outer, &ranges[0]) && asb_port_range_parse(inner, &ranges[1]) &&
           ranges[0].first <= ranges[1].first && ranges[0].last >= ranges[1].last;
}

static bool allows_port(const struct asb_settings *merged, uint16_t port)
{
    const struct asb_setting *ports = &merged->of[ASB_KEY_ALLOWED_PORTS];
    struct asb_port_range range;

    for (size_t i = 0; i < ports->count; i++)
        if (asb_port_range_parse(ports->entries[i].text, &range) && port >= range.first &&
            port <= range.last)
            return true;
    return false;
}

/* To name a port lifts allowed_ports, and to name an address lifts the guard on special ones. */
static bool stays_within(const struct asb_settings *merged, const struct asb_host_pattern *outer,
                         const struct asb_host_pattern *inner)
{
    if (!asb_host_pattern_covers(outer, inner) ||
        (inner->port != outer->port && !allows_port(merged, inner->port)))
        return false;
    if (inner->kind == ASB_HOST_LOOPBACK)
        return outer->kind == ASB_HOST_LOOPBACK;
    if (inner->kind != ASB_HOST_RANGE || outer->kind == ASB_HOST_LOOPBACK)
        return true;
    return !asb_range_names_more(&inner->range,
                                 outer->kind == ASB_HOST_RANGE ? &outer->range : NULL);
}

static bool widens_hosts(const struct asb_settings *merged, enum asb_key_id id, const char *text)
{
    struct asb_host_pattern outer;
    struct asb_host_pattern inner;

    for (size_t i = 0; parse_host(text, &inner) && i < merged->of[id].count; i++)
        if (parse_host(merged->of[id].entries[i].text, &outer) &&
            stays_within(merged, &outer, &inner))
            return false;
    return true;
}

bool asb_widens_domains(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return widens_hosts(merged, ASB_KEY_ALLOWED_DOMAINS, entry->text);
}

bool asb_widens_addresses(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return widens_hosts(merged, ASB_KEY_ALLOWED_ADDRESSES, entry->text);
}

bool asb_widens_private_addresses(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return widens_hosts(merged, ASB_KEY_PRIVATE_ADDRESSES, entry->text);
}

bool asb_widens_ports(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return !is_covered(&merged->of[ASB_KEY_ALLOWED_PORTS], asb_covers_ports, entry->text);
}

bool asb_widens_host_ports(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return !is_covered(&merged->of[ASB_KEY_HOST_PORTS], asb_covers_ports, entry->text);
}

static bool is_same(const char *outer, const char *inner)
{
    return strcmp(outer, inner) == 0;
}

bool asb_widens_host_sockets(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return !is_covered(&merged->of[ASB_KEY_HOST_SOCKETS], is_same, entry->text);
}

bool asb_widens_publish(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return !is_covered(&merged->of[ASB_KEY_PUBLISH], is_same, entry->text);
}

static bool parse_ruled_host(const struct asb_entry *entry, struct asb_host_pattern *pattern)
{
    bool parsed = parse_host(asb_field_find(entry->node, "host")->text, pattern);

    pattern->port = 0;
    return parsed;
}

/* A host's first rule takes away all that it does not match. A further one gives something back. */
bool asb_widens_request_rules(const struct asb_settings *merged, const struct asb_entry *entry)
{
    const struct asb_setting *rules = &merged->of[ASB_KEY_REQUEST_RULES];
    struct asb_host_pattern ruled;
    struct asb_host_pattern host;

    for (size_t i = 0; i < rules->count; i++)
        if (!parse_ruled_host(entry, &host) || !parse_ruled_host(&rules->entries[i], &ruled) ||
            asb_host_patterns_overlap(&ruled, &host))
            return true;
    return false;
}

/* The only wildcard is the star, so a glob that matches another's text matches all that it does. */
static bool covers_glob(const char *outer, const char *inner)
{
    return outer[0] == '\0' ||
           asb_glob_match(outer, *inner ? inner : "*", *inner ? strlen(inner) : 1);
}

static bool covers_package(enum asb_ecosystem ecosystem, const char *outer, const char *inner)
{
    struct asb_package packages[2];
    struct asb_error error;

    return asb_package_parse(ecosystem, outer, &packages[0], &error) == 0 &&
           asb_package_parse(ecosystem, inner, &packages[1], &error) == 0 &&
           covers_glob(packages[0].release.name, packages[1].release.name) &&
           covers_glob(packages[0].release.version, packages[1].release.version);
}

bool asb_covers_npm(const char *outer, const char *inner)
{
    return covers_package(ASB_ECOSYSTEM_NPM, outer, inner);
}

bool asb_covers_pypi(const char *outer, const char *inner)
{
    return covers_package(ASB_ECOSYSTEM_PYPI, outer, inner);
}

/* A package that has pinned hashes can be named only in the very words that pin them. */
static bool widens_packages(enum asb_ecosystem ecosystem, const struct asb_setting *inherited,
                            asb_entry_covers *covers, const char *text)
{
    struct asb_package wanted;
    struct asb_package given;
    struct asb_error error;

    if (asb_package_parse(ecosystem, text, &wanted, &error) < 0)
        return true;
    if (wanted.digests[0] && is_covered(inherited, is_same, text))
        return false;
    for (size_t i = 0; i < inherited->count; i++)
        if (asb_package_parse(ecosystem, inherited->entries[i].text, &given, &error) < 0 ||
            (given.digests[0] && covers_glob(wanted.release.name, given.release.name)))
            return true;
    return !is_covered(inherited, covers, text);
}

bool asb_widens_npm(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return widens_packages(ASB_ECOSYSTEM_NPM, &merged->of[ASB_KEY_NPM], asb_covers_npm,
                           entry->text);
}

bool asb_widens_pypi(const struct asb_settings *merged, const struct asb_entry *entry)
{
    return widens_packages(ASB_ECOSYSTEM_PYPI, &merged->of[ASB_KEY_PYPI], asb_covers_pypi,
                           entry->text);
}
