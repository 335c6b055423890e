#include "policy/network_keys.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct asb_protocol protocols[] = {
    {"ftp", {"ftp"}, {20, 21, 989, 990}},
    {"ssh", {"ssh"}, {22}},
    {"telnet", {"telnet"}, {23, 992}},
    {"smtp", {"smtp"}, {25, 465, 587, 2525}},
    {"http", {"http", "http2", "h2c"}, {80}},
    {"unknown", {"unknown"}},
    {"dns", .ports = {53, 853}},
    {"imap", .ports = {143, 993}},
    {"pop3", .ports = {110, 995}},
    {"irc", .ports = {194, 6667, 6697}},
    {"ldap", .ports = {389, 636}},
    {"smb", .ports = {139, 445}},
    {"rdp", .ports = {3389}},
    {"vnc", .ports = {5900}},
    {"git", .ports = {9418}},
};

static int fail_entry(const struct asb_entry *entry, const char *advice, struct asb_error *error)
{
    asb_fail(error, EINVAL, "%s", advice);
    return asb_fail_in_entry(error, -EINVAL, entry->origin, entry->text);
}

static int check_host(const struct asb_entry *entry, bool denies, bool numeric,
                      struct asb_error *error)
{
    struct asb_host_pattern pattern;

    if (asb_host_pattern_parse(entry->text, entry->origin, &pattern, error) < 0)
        return asb_fail_in_entry(error, -EINVAL, entry->origin, entry->text);
    if (pattern.negated && !denies)
        return fail_entry(entry, "this list takes no exceptions; put it in a denied_ list", error);
    if (numeric && pattern.kind != ASB_HOST_RANGE && pattern.kind != ASB_HOST_LOOPBACK)
        return fail_entry(entry, "write an address or a range, such as 10.0.0.0/8", error);
    return 0;
}

int asb_check_allowed_host(const struct asb_entry *entry, struct asb_error *error)
{
    return check_host(entry, false, false, error);
}

int asb_check_denied_host(const struct asb_entry *entry, struct asb_error *error)
{
    return check_host(entry, true, false, error);
}

int asb_check_allowed_address(const struct asb_entry *entry, struct asb_error *error)
{
    return check_host(entry, false, true, error);
}

int asb_check_private_address(const struct asb_entry *entry, struct asb_error *error)
{
    if (entry->text[0] == '*' && entry->text[1] != '.')
        return fail_entry(entry, "write a name, an address or a range, such as 10.0.0.0/8", error);
    return check_host(entry, false, false, error);
}

int asb_check_denied_address(const struct asb_entry *entry, struct asb_error *error)
{
    return check_host(entry, true, true, error);
}

/* Reads PORT, which sets both, or two ports around `separator`. */
static bool parse_ports(const char *text, char separator, uint16_t *first, uint16_t *second)
{
    const char *middle = strchrnul(text, separator);
    const char *rest = *middle ? middle + 1 : text;
    /* Programs that write JSON or YAML may give a whole number as 443.0. */
    size_t fraction = !*middle && asb_text_ends(text, ".0") ? strlen(".0") : 0;

    return asb_port_parse(text, (size_t)(middle - text) - fraction, first) &&
           asb_port_parse(rest, strlen(rest) - fraction, second);
}

bool asb_port_range_parse(const char *text, struct asb_port_range *range)
{
    *range = (struct asb_port_range){text, .first = 1, .last = UINT16_MAX};
    return strcmp(text, "*") == 0 ||
           (parse_ports(text, '-', &range->first, &range->last) && range->first <= range->last);
}

int asb_check_ports(const struct asb_entry *entry, struct asb_error *error)
{
    struct asb_port_range range;

    if (asb_port_range_parse(entry->text, &range))
        return 0;
    return fail_entry(entry, "write a port of 1 to 65535, or a range such as 8000-8099", error);
}

const struct asb_port_range *asb_ports_match(const struct asb_ports *ports, uint16_t port)
{
    for (size_t i = ports->count; i-- > 0;)
        if (port >= ports->ranges[i].first && port <= ports->ranges[i].last)
            return &ports->ranges[i];
    return NULL;
}

static const struct asb_protocol *find_protocol(const char *text)
{
    for (size_t i = 0; i < ASB_COUNT(protocols); i++)
        if (strcasecmp(protocols[i].name, text + (text[0] == '!')) == 0)
            return &protocols[i];
    return NULL;
}

int asb_check_protocol(const struct asb_entry *entry, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer advice = {0};

    if (find_protocol(entry->text))
        return 0;
    asb_buffer_add_text(&advice, "this protocol is not known; use allowed_ports, or one of:");
    for (size_t i = 0; i < ASB_COUNT(protocols); i++)
        asb_buffer_format(&advice, "%s %s", i ? "," : "", protocols[i].name);
    return fail_entry(entry, asb_buffer_text(&advice), error);
}

static int read_pinned_host(const struct asb_entry *entry, struct asb_pinned_host *pinned,
                            struct asb_error *error)
{
    const char *name = entry->word->text;
    const char *address = entry->node->kind == ASB_NODE_SCALAR ? entry->node->text : "";
    struct asb_endpoint endpoint;

    if (asb_host_pattern_parse(name, entry->origin, &pinned->name, error) < 0)
        return asb_fail_in_entry(error, -EINVAL, entry->origin, name);
    if (pinned->name.negated || pinned->name.port ||
        (pinned->name.kind != ASB_HOST_NAME && pinned->name.kind != ASB_HOST_BELOW))
        return asb_fail_at(error, entry->origin,
                           "'%.60s' cannot be given an address; write a name with no port", name);
    if (!asb_endpoint_parse(address, strlen(address), &endpoint) || !endpoint.numeric ||
        endpoint.port)
        return asb_fail_at(error, entry->origin,
                           "%.60s needs one address with no port, such as 192.0.2.1", name);
    asb_ip_format(&endpoint.ip, pinned->address);
    return 0;
}

int asb_check_pinned_host(const struct asb_entry *entry, struct asb_error *error)
{
    struct asb_pinned_host pinned;

    return read_pinned_host(entry, &pinned, error);
}

const char *asb_network_pinned_address(const struct asb_network *network, const char *name)
{
    const struct asb_pinned_host *best = NULL;
    struct asb_endpoint endpoint;

    if (!asb_endpoint_parse(name, strlen(name), &endpoint))
        return NULL;
    for (size_t i = 0; i < network->host_count; i++) {
        const struct asb_pinned_host *pinned = &network->hosts[i];

        if (asb_host_pattern_matches(&pinned->name, &endpoint) &&
            (!best || asb_host_pattern_covers(&best->name, &pinned->name)))
            best = pinned;
    }
    return best ? best->address : NULL;
}

int asb_check_proxy(const struct asb_entry *entry, struct asb_error *error)
{
    const char *host = entry->text + (strncasecmp(entry->text, "http://", 7) == 0 ? 7 : 0);
    struct asb_endpoint endpoint;

    /* The message must not quote the password. */
    if (strchr(host, '@'))
        return asb_fail_at(error, entry->origin,
                           "the sandbox can read its policy, so network.proxy takes no password; "
                           "remove the key, and set HTTPS_PROXY and HTTP_PROXY instead");
    if (asb_endpoint_parse(host, strlen(host) - asb_text_ends(host, "/"), &endpoint))
        return 0;
    return fail_entry(entry, "write http://HOST:PORT, or none", error);
}

int asb_check_no_proxy(const struct asb_entry *entry, struct asb_error *error)
{
    struct asb_entry bare = *entry;

    bare.text += bare.text[0] == '.';
    return asb_check_allowed_host(&bare, error);
}

int asb_check_host_socket(const struct asb_entry *entry, struct asb_error *error)
{
    const char *text = entry->text;

    if (text[0] == '$'
            ? asb_is_variable_name(text + 1)
            : (strchr("/@", text[0]) || asb_text_starts(text, "~/")) && !strpbrk(text, "*$"))
        return 0;
    return fail_entry(entry, "write one socket: its absolute path, ~/PATH, @NAME or $VARIABLE",
                      error);
}

int asb_check_publication(const struct asb_entry *entry, struct asb_error *error)
{
    uint16_t ports[2];

    if (parse_ports(entry->text, ':', &ports[0], &ports[1]))
        return 0;
    return fail_entry(entry, "write PORT or HOSTPORT:PORT, each from 1 to 65535", error);
}

/* What follows turns checked entries into members. */

struct compiler {
    const struct asb_links *links;
    struct asb_network *network;
    enum asb_key_id id;
    struct asb_error *error;
};

static int fail_memory(const struct compiler *compiler)
{
    return asb_fail_system(compiler->error, ENOMEM, "cannot compile %s",
                           asb_key(compiler->id)->name);
}

/* Adds a zeroed element to an array, and returns it or NULL. */
static void *grow(void *array, size_t *count, size_t size)
{
    if (asb_array_grow(array, *count, size) < 0)
        return NULL;
    return *(char **)array + (*count)++ * size;
}

static int add_host(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_network *network = compiler->network;
    struct asb_hosts *const lists[] = {
        &network->allowed_domains,   &network->denied_domains,   &network->allowed_addresses,
        &network->private_addresses, &network->denied_addresses, &network->quiet_domains,
    };

    return asb_hosts_add(lists[compiler->id - ASB_KEY_ALLOWED_DOMAINS], entry->text, entry->origin,
                         compiler->error);
}

static int add_ports(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_ports *ports = compiler->id == ASB_KEY_HOST_PORTS
                                  ? &compiler->network->host_ports
                                  : &compiler->network->allowed_ports;
    struct asb_port_range *range = grow(&ports->ranges, &ports->count, sizeof *range);

    if (!range)
        return fail_memory(compiler);
    asb_port_range_parse(entry->text, range);
    range->origin = entry->origin;
    return 0;
}

static int add_protocol(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_network *network = compiler->network;
    const struct asb_protocol *protocol = find_protocol(entry->text);
    size_t kept = 0;

    for (size_t i = 0; i < network->blocked_protocol_count; i++)
        if (network->blocked_protocols[i].protocol != protocol)
            network->blocked_protocols[kept++] = network->blocked_protocols[i];
    network->blocked_protocol_count = kept;
    if (entry->text[0] == '!')
        return 0;
    struct asb_blocked_protocol *blocked =
        grow(&network->blocked_protocols, &network->blocked_protocol_count, sizeof *blocked);
    if (!blocked)
        return fail_memory(compiler);
    *blocked = (struct asb_blocked_protocol){entry->text, entry->origin, protocol};
    return 0;
}

/* Sets *place to a copy of `path` with "~" and links resolved. */
static int locate(const struct compiler *compiler, const char *path, struct asb_origin origin,
                  char **place)
{
    char named[PATH_MAX];
    char real[PATH_MAX];

    if (asb_path_join(named, compiler->links->policy->home,
                      path[0] == '~' ? path + 1 + strspn(path + 1, "/") : path) < 0)
        return asb_fail_at(compiler->error, origin, "the path is too long");
    asb_path_normalise(named);
    int moved = asb_links_follow(compiler->links, named, true, path, origin, real);
    *place = moved < 0 ? NULL : strdup(moved ? real : named);
    return *place ? 0 : fail_memory(compiler);
}

static int add_rule(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_network *network = compiler->network;
    struct asb_request_rule *rule = grow(&network->rules, &network->rule_count, sizeof *rule);

    if (!rule)
        return fail_memory(compiler);
    int result = asb_request_rule_read(entry->node, rule, compiler->error);
    for (size_t i = 0; result == 0 && i < rule->binary_count; i++)
        if (rule->binaries[i].path)
            result =
                locate(compiler, rule->binaries[i].path, entry->origin, &rule->binaries[i].place);
    return result;
}

static int add_credential(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_network *network = compiler->network;

    if (network->credential_count == ASB_CREDENTIALS_MAX)
        return asb_fail_at(compiler->error, entry->origin, "more than %d credentials; remove some",
                           ASB_CREDENTIALS_MAX);
    struct asb_credential *credential =
        grow(&network->credentials, &network->credential_count, sizeof *credential);
    if (!credential)
        return fail_memory(compiler);
    int result = asb_credential_read(entry->node, credential, compiler->error);
    const struct asb_list *tokens = &compiler->links->policy->tokens;
    for (size_t i = 0; result == 0 && credential->from_env && i + 1 < tokens->count; i += 2)
        if (strcmp(tokens->items[i], credential->from_env) == 0)
            credential->found = tokens->items[i + 1];
    for (const struct asb_credential *other = network->credentials;
         result == 0 && other < credential; other++)
        if (strcmp(other->env, credential->env) == 0)
            return asb_fail_at(compiler->error, entry->origin,
                               "%s is also the credential on line %u; join their hosts", other->env,
                               other->origin.line);
    return result;
}

static int add_pinned_host(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_network *network = compiler->network;
    struct asb_pinned_host *pinned = grow(&network->hosts, &network->host_count, sizeof *pinned);

    return pinned ? read_pinned_host(entry, pinned, compiler->error) : fail_memory(compiler);
}

static int add_no_proxy(const struct compiler *compiler, const struct asb_entry *entry)
{
    char *earlier = compiler->network->no_proxy;
    char *joined;

    if (asprintf(&joined, "%s%s%s", earlier ? earlier : "", earlier ? "," : "", entry->text) < 0)
        return fail_memory(compiler);
    free(earlier);
    compiler->network->no_proxy = joined;
    return 0;
}

static int add_host_socket(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_network *network = compiler->network;
    struct asb_host_socket *socket =
        grow(&network->host_sockets, &network->host_socket_count, sizeof *socket);
    const char *path = entry->text;

    if (!socket)
        return fail_memory(compiler);
    *socket = (struct asb_host_socket){path, entry->origin, path[0] == '$' ? path + 1 : NULL};
    if (socket->variable && asb_links_expand(compiler->links, entry->text, &path) < 0)
        return fail_memory(compiler);
    /* As DOCKER_HOST has it. */
    if (path && asb_text_starts(path, "unix://"))
        path += strlen("unix://");
    if (path && (path[0] == '/' || asb_text_starts(path, "~/")))
        return locate(compiler, path, entry->origin, &socket->path);
    if (path && path[0] == '@' && !(socket->path = strdup(path)))
        return fail_memory(compiler);
    return 0;
}

static int add_publication(const struct compiler *compiler, const struct asb_entry *entry)
{
    struct asb_network *network = compiler->network;
    struct asb_publication wanted = {entry->origin};

    parse_ports(entry->text, ':', &wanted.host_port, &wanted.port);
    for (size_t i = 0; i < network->publish_count; i++) {
        if (network->publish[i].host_port != wanted.host_port)
            continue;
        if (network->publish[i].port == wanted.port)
            return 0;
        return fail_entry(entry, "that port of the host is published twice; choose another",
                          compiler->error);
    }
    if (network->publish_count == ASB_PUBLISH_MAX)
        return asb_fail_at(compiler->error, entry->origin, "more than %d published ports",
                           ASB_PUBLISH_MAX);
    struct asb_publication *added = grow(&network->publish, &network->publish_count, sizeof wanted);
    if (!added)
        return fail_memory(compiler);
    *added = wanted;
    return 0;
}

static int (*const adders[ASB_KEY_COUNT])(const struct compiler *, const struct asb_entry *) = {
    [ASB_KEY_ALLOWED_DOMAINS] = add_host,       [ASB_KEY_DENIED_DOMAINS] = add_host,
    [ASB_KEY_ALLOWED_ADDRESSES] = add_host,     [ASB_KEY_PRIVATE_ADDRESSES] = add_host,
    [ASB_KEY_DENIED_ADDRESSES] = add_host,      [ASB_KEY_ALLOWED_PORTS] = add_ports,
    [ASB_KEY_BLOCKED_PROTOCOLS] = add_protocol, [ASB_KEY_REQUEST_RULES] = add_rule,
    [ASB_KEY_CREDENTIALS] = add_credential,     [ASB_KEY_HOSTS] = add_pinned_host,
    [ASB_KEY_QUIET_DOMAINS] = add_host,         [ASB_KEY_NO_PROXY] = add_no_proxy,
    [ASB_KEY_HOST_PORTS] = add_ports,           [ASB_KEY_HOST_SOCKETS] = add_host_socket,
    [ASB_KEY_PUBLISH] = add_publication,
};

int asb_network_compile(const struct asb_links *links, struct asb_error *error)
{
    const struct asb_setting *of = links->policy->settings->of;
    struct asb_network *network = links->policy->network = calloc(1, sizeof *network);
    struct compiler compiler = {links, network, ASB_KEY_NETWORK, error};
    int result = 0;

    if (!network)
        return fail_memory(&compiler);
    network->allowed = of[ASB_KEY_ALLOW_NETWORK].choice->value;
    network->ca_file = of[ASB_KEY_CA_FILE].text;
    network->proxy = of[ASB_KEY_PROXY].text;
    if (network->proxy && strcasecmp(network->proxy, "none") == 0)
        network->proxy = "none";
    for (int budget = 0; budget < ASB_BUDGET_COUNT; budget++) {
        enum asb_key_id id = ASB_KEY_MAX_REQUESTS + budget;

        network->budgets[budget] =
            (struct asb_limit){asb_key(id)->name, of[id].number, of[id].origin};
    }
    for (; compiler.id < ASB_KEY_PACKAGES; compiler.id++)
        for (size_t i = 0; result == 0 && adders[compiler.id] && i < of[compiler.id].count; i++)
            result = adders[compiler.id](&compiler, &of[compiler.id].entries[i]);
    if (!network->allowed)
        network->publish_count = 0;
    return result;
}

void asb_network_free(struct asb_network **network)
{
    struct asb_network *old = *network;

    if (!old)
        return;
    asb_hosts_release(&old->allowed_domains);
    asb_hosts_release(&old->denied_domains);
    asb_hosts_release(&old->allowed_addresses);
    asb_hosts_release(&old->private_addresses);
    asb_hosts_release(&old->denied_addresses);
    asb_hosts_release(&old->quiet_domains);
    for (size_t i = 0; i < old->rule_count; i++)
        asb_request_rule_release(&old->rules[i]);
    for (size_t i = 0; i < old->credential_count; i++)
        asb_credential_release(&old->credentials[i]);
    for (size_t i = 0; i < old->host_socket_count; i++)
        free(old->host_sockets[i].path);
    free(old->allowed_ports.ranges);
    free(old->host_ports.ranges);
    free(old->no_proxy);
    free(old->blocked_protocols);
    free(old->rules);
    free(old->credentials);
    free(old->hosts);
    free(old->host_sockets);
    free(old->publish);
    free(old);
    *network = NULL;
}
