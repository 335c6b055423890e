#include "decide/network.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/packages.h"
#include "decide/rules.h"
#include "decide/verdicts.h"
#include "policy/addresses.h"

#include <string.h>

#define ALLOWED_DOMAINS "network.allowed_domains"
#define DENIED_DOMAINS "network.denied_domains"
#define ALLOWED_ADDRESSES "network.allowed_addresses"
#define PRIVATE_ADDRESSES "network.private_addresses"
#define DENIED_ADDRESSES "network.denied_addresses"
#define ALLOWED_PORTS "network.allowed_ports"
#define BLOCKED_PROTOCOLS "network.blocked_protocols"
#define HOST_PORTS "network.host_ports"
#define HOST_SOCKETS "network.host_sockets"
#define REQUEST_RULES "network.rules"

struct question {
    const struct asb_policy *policy;
    const struct asb_network *network;
    const struct asb_action *action;
    struct asb_web_request to; /* with no path unless it is a request, and no port in a lookup */
};

/* A step that may refuse. It leaves `decision` alone, or cites a better reason to allow. */
typedef void step(const struct question *question, struct asb_decision *decision);

static bool read_url(const char *url, struct asb_web_request *to)
{
    to->secure = asb_text_starts(url, "https://");
    if (!to->secure && !asb_text_starts(url, "http://"))
        return false;
    const char *authority = strchr(url, '/') + 2;
    const char *path = strchrnul(authority, '/');
    if (!asb_endpoint_parse(authority, (size_t)(path - authority), &to->endpoint))
        return false;
    to->path = *path ? path : "/";
    if (to->endpoint.port == 0)
        to->endpoint.port = to->secure ? 443 : 80;
    return true;
}

static bool read_target(const struct asb_action *action, struct asb_web_request *to)
{
    to->method = action->method ? action->method : "GET";
    to->path = NULL;
    to->secure = false;
    if (action->kind == ASB_ACTION_HTTP_REQUEST)
        return read_url(action->target, to);
    return asb_endpoint_parse(action->target, strlen(action->target), &to->endpoint) &&
           (to->endpoint.port == 0) == (action->kind == ASB_ACTION_NET_LOOKUP);
}

bool asb_network_endpoint(const struct asb_action *action, struct asb_endpoint *endpoint)
{
    struct asb_web_request to = {0};
    bool valid = read_target(action, &to);

    *endpoint = to.endpoint;
    return valid;
}

static bool read_question(const struct asb_context *context, const struct asb_action *action,
                          struct question *question)
{
    question->policy = context->policy;
    question->network = context->policy->network;
    question->action = action;
    return read_target(action, &question->to);
}

static struct asb_decision allowed_by(const char *key, const struct asb_host_pattern *pattern)
{
    return asb_citing(asb_allowed(key), pattern->text, pattern->origin);
}

static struct asb_decision refused_by(const char *key, const struct asb_host_pattern *pattern)
{
    return asb_citing(asb_refused(key, ASB_FINDING_NETWORK), pattern->text, pattern->origin);
}

/* A name may be looked up unless it is denied on every port. */
static const struct asb_host_pattern *find_denial(const struct asb_hosts *hosts,
                                                  const struct asb_endpoint *endpoint)
{
    for (size_t i = hosts->count; i-- > 0;) {
        const struct asb_host_pattern *pattern = &hosts->patterns[i];

        if (!asb_host_pattern_matches(pattern, endpoint))
            continue;
        if (pattern->negated)
            return NULL;
        if (endpoint->port || !pattern->port)
            return pattern;
    }
    return NULL;
}

static void check_denials(const struct asb_network *network, const struct asb_endpoint *endpoint,
                          bool resolved, struct asb_decision *decision)
{
    const struct asb_host_pattern *pattern = find_denial(&network->denied_domains, endpoint);

    /* A "*" there is about what was asked for, and may have had its exception. */
    if (pattern && !(resolved && pattern->kind == ASB_HOST_ANY))
        *decision = refused_by(DENIED_DOMAINS, pattern);
    else if ((pattern = find_denial(&network->denied_addresses, endpoint)))
        *decision = refused_by(DENIED_ADDRESSES, pattern);
}

static void check_denied(const struct question *question, struct asb_decision *decision)
{
    check_denials(question->network, &question->to.endpoint, false, decision);
}

static bool names_address(const struct asb_host_pattern *pattern,
                          const struct asb_endpoint *address)
{
    return asb_host_pattern_matches(pattern, address) &&
           (pattern->kind == ASB_HOST_LOOPBACK ||
            (pattern->kind == ASB_HOST_RANGE && asb_range_names(&pattern->range, &address->ip)));
}

/* The last entry that allows the endpoint, though one that names its port comes first. */
static const struct asb_host_pattern *find_allowance(const struct asb_hosts *hosts,
                                                     const struct asb_endpoint *endpoint)
{
    bool special = asb_endpoint_is_loopback(endpoint) ||
                   (endpoint->numeric && asb_address_kind(&endpoint->ip));
    const struct asb_host_pattern *found = NULL;

    for (size_t i = 0; i < hosts->count; i++) {
        const struct asb_host_pattern *pattern = &hosts->patterns[i];

        if ((special ? names_address(pattern, endpoint)
                     : asb_host_pattern_matches(pattern, endpoint)) &&
            (!found || pattern->port || !found->port))
            found = pattern;
    }
    return found;
}

static struct asb_decision refuse_unlisted(const struct question *question)
{
    const struct asb_endpoint *endpoint = &question->to.endpoint;

    /* No finding: a test that waits for its own server to start looks just the same. */
    if (asb_endpoint_is_loopback(endpoint))
        return asb_refused(ASB_RULE_HOST_PORT, ASB_FINDING_NONE);
    if (!question->network->allowed)
        return asb_unlisted(question->policy, "allow_network", ASB_FINDING_NETWORK);
    if (endpoint->numeric && asb_address_kind(&endpoint->ip))
        return asb_citing(asb_refused(ASB_RULE_ADDRESS, ASB_FINDING_NETWORK),
                          asb_address_kind(&endpoint->ip), (struct asb_origin){0});
    bool quiet = asb_hosts_match(&question->network->quiet_domains, endpoint);
    return asb_unlisted(question->policy, ALLOWED_DOMAINS,
                        quiet ? ASB_FINDING_NONE : ASB_FINDING_NETWORK);
}

static bool allows_host_port(const struct question *question, struct asb_decision *decision)
{
    const struct asb_ports *ports = &question->network->host_ports;
    const struct asb_endpoint *endpoint = &question->to.endpoint;

    if (!asb_endpoint_is_loopback(endpoint) || ports->count == 0)
        return false;
    const struct asb_port_range *range =
        endpoint->port ? asb_ports_match(ports, endpoint->port) : &ports->ranges[0];
    if (range)
        *decision = asb_citing(asb_allowed(HOST_PORTS), range->text, range->origin);
    return range;
}

static void check_listed(const struct question *question, struct asb_decision *decision)
{
    const struct asb_network *network = question->network;
    const struct asb_endpoint *endpoint = &question->to.endpoint;

    if (allows_host_port(question, decision))
        return;
    const struct asb_host_pattern *domain = find_allowance(&network->allowed_domains, endpoint);
    const struct asb_host_pattern *address = find_allowance(&network->allowed_addresses, endpoint);
    struct asb_decision refusal = domain || address ? *decision : refuse_unlisted(question);

    if (address && !(domain && domain->port))
        *decision = allowed_by(ALLOWED_ADDRESSES, address);
    else if (domain)
        *decision = allowed_by(ALLOWED_DOMAINS, domain);
    else if (question->action->facts & ASB_FACT_LISTED &&
             strcmp(refusal.rule, ALLOWED_DOMAINS) == 0)
        *decision = asb_allowed(ALLOWED_DOMAINS);
    else
        *decision = refusal;

    bool port_named = (domain && domain->port) || (address && address->port);
    if (decision->verdict == ASB_VERDICT_ALLOW && endpoint->port && !port_named &&
        !asb_ports_match(&network->allowed_ports, endpoint->port))
        *decision = asb_unlisted(question->policy, ALLOWED_PORTS, ASB_FINDING_NETWORK);
}

static bool is_protocol(const struct question *question, const struct asb_protocol *protocol)
{
    const char *seen = question->action->protocol;

    if (question->to.path)
        seen = question->to.secure ? "https" : "http";
    for (const uint16_t *port = protocol->ports; *port; port++)
        if (*port == question->to.endpoint.port)
            return true;
    for (size_t i = 0; seen && i < ASB_COUNT(protocol->sniffed) && protocol->sniffed[i]; i++)
        if (strcmp(protocol->sniffed[i], seen) == 0)
            return true;
    return false;
}

static void check_protocol(const struct question *question, struct asb_decision *decision)
{
    for (size_t i = 0; i < question->network->blocked_protocol_count; i++) {
        const struct asb_blocked_protocol *blocked = &question->network->blocked_protocols[i];

        if (is_protocol(question, blocked->protocol))
            *decision = asb_citing(asb_refused(BLOCKED_PROTOCOLS, ASB_FINDING_NETWORK),
                                   blocked->text, blocked->origin);
    }
}

static bool is_named(const struct asb_network *network, const struct asb_endpoint *address,
                     bool resolved)
{
    const struct asb_hosts *const lists[] = {&network->allowed_domains, &network->allowed_addresses,
                                             resolved ? &network->private_addresses : NULL};

    for (size_t i = 0; i < ASB_COUNT(lists) && lists[i]; i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            if (names_address(&lists[i]->patterns[j], address))
                return true;
    return false;
}

static void filter_address(const struct question *question, const struct asb_endpoint *address,
                           struct asb_decision *decision)
{
    const struct asb_endpoint *asked = &question->to.endpoint;
    const char *kind = asb_address_kind(&address->ip);

    if (!kind && question->action->facts & ASB_FACT_HOST_ADDRESS)
        kind = "one of this host's own addresses";
    check_denials(question->network, address, true, decision);
    if (decision->verdict != ASB_VERDICT_ALLOW || !kind ||
        (asb_endpoint_is_loopback(asked) && asb_endpoint_is_loopback(address)) ||
        is_named(question->network, address, !asked->numeric) ||
        (!asked->numeric && asb_address_is_private(&address->ip) &&
         asb_hosts_match(&question->network->private_addresses, asked)))
        return;
    *decision = asb_citing(asb_refused(ASB_RULE_ADDRESS, ASB_FINDING_NETWORK), kind,
                           (struct asb_origin){0});
}

static void check_address(const struct question *question, struct asb_decision *decision)
{
    const struct asb_action *action = question->action;
    struct asb_endpoint address = question->to.endpoint;
    bool resolved = action->address && action->address[0];

    if (!resolved && !address.numeric)
        return;
    address.numeric = true;
    if (resolved && !asb_ip_parse(action->address, &address.ip)) {
        *decision = asb_refused(ASB_RULE_MALFORMED, ASB_FINDING_NETWORK);
        return;
    }
    filter_address(question, &address, decision);

    struct asb_ip outer = address.ip;
    if (decision->verdict == ASB_VERDICT_ALLOW && asb_address_unwrap(&outer, &address.ip))
        filter_address(question, &address, decision);
}

/* Whether the connection turned out to carry something other than requests that can be read. */
static bool is_opaque(const struct asb_action *action)
{
    static const char *const readable[] = {"tls", "http", "https", NULL};

    return action->facts & ASB_FACT_OPAQUE ||
           (action->protocol && !asb_text_among(action->protocol, readable));
}

static void check_rules(const struct question *question, struct asb_decision *decision)
{
    if (question->action->kind == ASB_ACTION_NET_LOOKUP)
        return;
    struct asb_rules_found found =
        asb_request_rules_find(question->network, question->action, &question->to);
    if (found.first && !found.admitting)
        *decision = refused_by(REQUEST_RULES, &found.first->host);
    else if (found.admitting && asb_request_rule_reads(found.admitting) &&
             is_opaque(question->action))
        *decision = refused_by(REQUEST_RULES, &found.admitting->host);
    else if (found.admitting && question->to.path)
        *decision = allowed_by(REQUEST_RULES, &found.admitting->host);
}

static void check_packages(const struct question *question, struct asb_decision *decision)
{
    const struct asb_registry *registry =
        asb_packages_registry(question->policy->packages, &question->to.endpoint);

    if (registry && is_opaque(question->action))
        *decision = asb_unlisted(question->policy, registry->key, ASB_FINDING_PACKAGE);
    else if (question->to.path)
        asb_packages_decide(question->policy, &question->to, decision);
}

static void check_facts(const struct question *question, struct asb_decision *decision)
{
    static const struct {
        enum asb_fact fact;
        const char *rule;
        enum asb_finding finding;
    } faults[] = {
        {ASB_FACT_OPAQUE, ASB_RULE_OPAQUE, ASB_FINDING_NETWORK},
        {ASB_FACT_WRONG_HASH, ASB_RULE_PACKAGE_HASH, ASB_FINDING_PACKAGE},
        {ASB_FACT_NAMES_DISAGREE, ASB_RULE_NAMES, ASB_FINDING_NETWORK},
    };

    for (size_t i = 0; i < ASB_COUNT(faults); i++)
        if (question->action->facts & faults[i].fact)
            *decision = asb_refused(faults[i].rule, faults[i].finding);
}

static struct asb_decision decide_destination(const struct question *question)
{
    static step *const steps[] = {check_denied, check_listed,   check_protocol, check_address,
                                  check_rules,  check_packages, check_facts};
    struct asb_decision decision = asb_allowed("allow_network");

    if (question->action->facts & ASB_FACT_ALIAS) {
        decision = asb_allowed(DENIED_DOMAINS);
        check_denied(question, &decision);
        return decision;
    }
    if (!question->network->allowed)
        return refuse_unlisted(question);
    for (size_t i = 0; decision.verdict == ASB_VERDICT_ALLOW && i < ASB_COUNT(steps); i++)
        steps[i](question, &decision);
    return decision;
}

static struct asb_decision decide_socket(const struct asb_context *context, const char *target)
{
    const struct asb_network *network = context->policy->network;
    const char *state = context->layout ? context->layout->state : NULL;

    /* The runs' control sockets are there. */
    if (state && target[0] == '/' && asb_path_below(target, state))
        return asb_refused(ASB_RULE_STATE, ASB_FINDING_HOST_ACCESS);
    for (size_t i = 0; network->allowed && i < network->host_socket_count; i++) {
        const struct asb_host_socket *socket = &network->host_sockets[i];

        if (socket->path && strcmp(socket->path, target) == 0)
            return asb_citing(asb_allowed(HOST_SOCKETS), socket->text, socket->origin);
    }
    return asb_waivable(context->policy, asb_refused(ASB_RULE_HOST, ASB_FINDING_HOST_ACCESS));
}

struct asb_decision asb_decide_network(const struct asb_context *context,
                                       const struct asb_action *action)
{
    static const enum asb_fact exceeded[ASB_BUDGET_COUNT] = {
        [ASB_BUDGET_REQUESTS_PER_MINUTE] = ASB_FACT_OVER_RATE,
        [ASB_BUDGET_PAYLOAD_BYTES] = ASB_FACT_OVER_PAYLOAD,
        [ASB_BUDGET_CONNECTIONS] = ASB_FACT_OVER_CONNECTIONS,
    };
    struct question question;

    if (action->facts & ASB_FACT_OWN)
        return asb_allowed(ASB_RULE_OWN);
    if (action->kind == ASB_ACTION_NET_CONNECT && action->target[0] &&
        strchr("/@", action->target[0]))
        return decide_socket(context, action->target);
    if (action->facts & ASB_FACT_MALFORMED || !read_question(context, action, &question))
        return asb_refused(ASB_RULE_MALFORMED, ASB_FINDING_NETWORK);

    struct asb_decision decision = decide_destination(&question);
    if (decision.verdict != ASB_VERDICT_ALLOW)
        decision = asb_waivable(context->policy, decision);
    /* Limits hold in audit mode too. */
    for (size_t i = 0; asb_decision_permits(&decision) && i < ASB_BUDGET_COUNT; i++) {
        const struct asb_limit *limit = &question.network->budgets[i];

        if (action->facts & exceeded[i])
            decision = asb_citing(asb_refused(limit->key, ASB_FINDING_LIMIT), NULL, limit->origin);
    }
    return decision;
}

bool asb_network_needs_requests(const struct asb_context *context,
                                const struct asb_action *connection)
{
    struct question question;

    for (; context && read_question(context, connection, &question); context = context->parent) {
        struct asb_rules_found found =
            asb_request_rules_find(question.network, connection, &question.to);

        if ((found.admitting && asb_request_rule_reads(found.admitting)) ||
            asb_packages_registry(context->policy->packages, &question.to.endpoint))
            return true;
    }
    return false;
}

bool asb_network_ends_tls(const struct asb_context *context, const struct asb_action *connection)
{
    struct question question;

    if (asb_network_needs_requests(context, connection))
        return true;
    for (; context && read_question(context, connection, &question); context = context->parent) {
        if (asb_packages_anywhere(context->policy->packages))
            return true;
        for (size_t i = 0; i < question.network->credential_count; i++)
            if (asb_hosts_match(&question.network->credentials[i].hosts, &question.to.endpoint))
                return true;
    }
    return false;
}

bool asb_network_wants_program_hash(const struct asb_context *context)
{
    for (; context; context = context->parent) {
        const struct asb_network *network = context->policy->network;

        for (size_t i = 0; i < network->rule_count; i++)
            for (size_t j = 0; j < network->rules[i].binary_count; j++)
                if (network->rules[i].binaries[j].sha256)
                    return true;
    }
    return false;
}

uint64_t asb_network_budget(const struct asb_context *context, enum asb_budget budget)
{
    uint64_t least = 0;

    for (; context; context = context->parent) {
        uint64_t value = context->policy->network->budgets[budget].value;

        if (value && (!least || value < least))
            least = value;
    }
    return least;
}

void asb_network_pinned_digests(const struct asb_context *context, const struct asb_action *request,
                                struct asb_buffer *digests)
{
    struct question question;

    asb_buffer_truncate(digests, 0);
    for (; context && read_question(context, request, &question); context = context->parent) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer own = {0};

        if (question.to.path && strcmp(question.to.method, "GET") == 0)
            asb_packages_digests(context->policy->packages, &question.to, &own);
        /* The reply is held to one set. A sub-agent's pins must not stand in for its parent's. */
        if (own.length > 0 || own.status < 0) {
            asb_buffer_release(digests);
            *digests = own;
            own = (struct asb_buffer){0};
        }
    }
}
