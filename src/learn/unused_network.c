/* A decision cites one entry, but a connection may use several: its host's, its port's, a rule. */
#include "learn/network.h"

#include "decide/network.h"
#include "decide/requests.h"
#include "policy/settings.h"

#include <string.h>

struct use {
    const struct asb_policy *policy;
    const struct asb_need *need;
    struct asb_endpoint endpoint;
    void (*credit)(void *context, const char *text);
    void *context;
};

/* For a deny list this is an exception, since the need was allowed. */
static void credit_last_match(const struct use *use, const struct asb_hosts *hosts,
                              const struct asb_endpoint *endpoint)
{
    for (size_t i = hosts->count; i-- > 0;) {
        if (asb_host_pattern_matches(&hosts->patterns[i], endpoint)) {
            use->credit(use->context, hosts->patterns[i].text);
            return;
        }
    }
}

static void credit_connection(const struct use *use, const struct asb_decision *decision)
{
    const struct asb_network *network = use->policy->network;
    const struct asb_port_range *ports =
        asb_ports_match(&network->allowed_ports, use->endpoint.port);
    const char *resolved = use->need->event->address;
    struct asb_endpoint address = use->endpoint;
    struct asb_host_pattern cited;
    struct asb_error error;

    if (ports && strcmp(decision->rule, "network.host_ports") != 0 &&
        !(decision->pattern &&
          asb_host_pattern_parse(decision->pattern, decision->origin, &cited, &error) == 0 &&
          cited.port))
        use->credit(use->context, ports->text);
    credit_last_match(use, &network->denied_domains, &use->endpoint);
    if (resolved && !address.numeric && asb_ip_parse(resolved, &address.ip)) {
        address.numeric = true;
        credit_last_match(use, &network->private_addresses, &address);
        credit_last_match(use, &network->private_addresses, &use->endpoint);
        credit_last_match(use, &network->allowed_addresses, &address);
    }
    credit_last_match(use, &network->denied_addresses, &address);
}

/* A rule is used if it would have let the need through on its own. */
static void credit_rules(const struct use *use)
{
    const struct asb_network *network = use->policy->network;
    const struct asb_setting *rules = &use->policy->settings->of[ASB_KEY_REQUEST_RULES];
    struct asb_policy policy = *use->policy;
    struct asb_network alone = *network;

    policy.network = &alone;
    alone.rule_count = 1;
    for (size_t i = 0; i < network->rule_count; i++) {
        alone.rules = &network->rules[i];
        if (asb_host_pattern_matches(&alone.rules->host, &use->endpoint) &&
            (use->need->kind == ASB_ACTION_HTTP_REQUEST || !asb_request_rule_reads(alone.rules)) &&
            asb_need_decide(&policy, use->need).verdict != ASB_VERDICT_DENY)
            use->credit(use->context, rules->entries[i].text);
    }
}

static void credit_credentials(const struct use *use)
{
    const struct asb_network *network = use->policy->network;
    const struct asb_setting *entries = &use->policy->settings->of[ASB_KEY_CREDENTIALS];

    for (const char *const *name = use->need->event->credentials; name && *name; name++)
        for (size_t i = 0; i < network->credential_count; i++)
            if (strcmp(network->credentials[i].env, *name) == 0 &&
                asb_hosts_match(&network->credentials[i].hosts, &use->endpoint))
                use->credit(use->context, entries->entries[i].text);
}

void asb_network_credit(const struct asb_policy *policy, const struct asb_need *need,
                        void (*credit)(void *context, const char *text), void *context)
{
    struct use use = {policy, need, .credit = credit, .context = context};
    struct asb_action action = asb_need_action(need);
    struct asb_decision decision =
        asb_decide_network(&(struct asb_context){policy, need->layout}, &action);

    if (need->kind == ASB_ACTION_NET_LOOKUP || decision.verdict != ASB_VERDICT_ALLOW)
        return;
    credit(context, decision.pattern);
    if (!asb_network_endpoint(&action, &use.endpoint) || action.facts & ASB_FACT_OWN)
        return;
    if (need->kind == ASB_ACTION_NET_CONNECT)
        credit_connection(&use, &decision);
    credit_rules(&use);
    credit_credentials(&use);
}
