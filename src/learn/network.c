/* Hosts are learnt exactly, each with its port. A wildcard could cover a stranger's. */
#include "learn/network.h"

#include "base/text.h"
#include "decide/network.h"
#include "decide/rules.h"
#include "policy/addresses.h"
#include "policy/network_keys.h"
#include "policy/values.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* An entry that a need calls for. */
struct wish {
    enum asb_network_list list;
    const char *text;
    unsigned reasons; /* not to learn it */
};

typedef int wish_visitor(struct asb_learner *learner, const struct asb_need *need,
                         struct wish wish);

enum asb_key_id asb_network_list_key(enum asb_network_list list)
{
    static const enum asb_key_id keys[ASB_NETWORK_LIST_COUNT] = {
        [ASB_NETWORK_DOMAINS] = ASB_KEY_ALLOWED_DOMAINS,
        [ASB_NETWORK_ADDRESSES] = ASB_KEY_ALLOWED_ADDRESSES,
        [ASB_NETWORK_PRIVATE] = ASB_KEY_PRIVATE_ADDRESSES,
        [ASB_NETWORK_HOST_PORTS] = ASB_KEY_HOST_PORTS,
        [ASB_NETWORK_HOST_SOCKETS] = ASB_KEY_HOST_SOCKETS,
        [ASB_NETWORK_CREDENTIALS] = ASB_KEY_CREDENTIALS,
    };

    return keys[list];
}

bool asb_need_is_network(const struct asb_need *need)
{
    return need->kind == ASB_ACTION_NET_CONNECT || need->kind == ASB_ACTION_NET_LOOKUP ||
           need->kind == ASB_ACTION_HTTP_REQUEST;
}

/* Whether a refusal was for more than being on no allow list. */
static bool objects(const struct asb_decision *decision)
{
    static const char *const unlisted[] = {"allow_network",    "network.allowed_*", ASB_RULE_HOST,
                                           ASB_RULE_HOST_PORT, ASB_RULE_ADDRESS,    NULL};

    return decision && decision->verdict == ASB_VERDICT_DENY &&
           !(decision->rule && asb_text_among(decision->rule, unlisted));
}

/* What the extended policy would say if it listed the host. */
static struct asb_decision ask_base(const struct asb_learner *learner, const struct asb_need *need)
{
    struct asb_policy policy = *learner->lesson->base;
    struct asb_network network = *policy.network;
    struct asb_action action = asb_need_action(need);

    network.allowed = true;
    policy.network = &network;
    action.facts |= ASB_FACT_LISTED;
    return asb_decide_network(&(struct asb_context){&policy, need->layout}, &action);
}

static unsigned reasons_against(const struct asb_learner *learner, const struct asb_need *need)
{
    struct asb_decision base = ask_base(learner, need);
    const struct asb_decision *recorded = need->refusal;

    if (objects(&base) ||
        (recorded && recorded->rule && !strcmp(recorded->rule, ASB_RULE_DATAGRAM)))
        return ASB_OMIT_FIXED;
    return need->stopped || objects(recorded) ? ASB_OMIT_REFUSED : 0;
}

/* The host's own ports and sockets are learnt unasked only if the run's policy named them. */
static int wish_socket(struct asb_learner *learner, const struct asb_need *need,
                       wish_visitor *visit)
{
    const struct asb_event *event = need->event;
    struct wish wish = {ASB_NETWORK_HOST_SOCKETS, event->target, reasons_against(learner, need)};

    if (need->refusal)
        wish.reasons |= ASB_OMIT_PRIVATE;
    else if (event->decision.pattern && event->decision.pattern[0] == '$')
        wish.text = event->decision.pattern;
    return visit(learner, need, wish);
}

static int wish_destination(struct asb_learner *learner, const struct asb_need *need,
                            const struct asb_endpoint *endpoint, wish_visitor *visit)
{
    char text[ASB_AUTHORITY_SIZE];
    struct wish wish = {ASB_NETWORK_DOMAINS, text, reasons_against(learner, need)};

    asb_endpoint_format(endpoint, text);
    if (asb_endpoint_is_loopback(endpoint)) {
        /* A test that waits for its own server is refused in just this way. */
        if (need->stopped || endpoint->port == 0)
            return 0;
        snprintf(text, sizeof text, "%u", endpoint->port);
        wish.list = ASB_NETWORK_HOST_PORTS;
        wish.reasons |= need->refusal ? ASB_OMIT_PRIVATE : 0;
    } else if (endpoint->numeric) {
        wish.list = ASB_NETWORK_ADDRESSES;
        if (asb_address_kind(&endpoint->ip) && ask_base(learner, need).verdict != ASB_VERDICT_ALLOW)
            wish.reasons |= ASB_OMIT_PRIVATE;
    }
    return visit(learner, need, wish);
}

static int wish_address(struct asb_learner *learner, const struct asb_need *need,
                        const struct asb_endpoint *endpoint, wish_visitor *visit)
{
    struct asb_decision base = ask_base(learner, need);
    struct asb_endpoint address = *endpoint;
    char text[ASB_AUTHORITY_SIZE];

    if (endpoint->numeric || asb_endpoint_is_loopback(endpoint) ||
        !asb_ip_parse(need->event->address, &address.ip) ||
        (!asb_address_kind(&address.ip) && !(need->event->decision.facts & ASB_FACT_HOST_ADDRESS)))
        return 0;
    asb_ip_format(&address.ip, address.host);
    asb_endpoint_format(&address, text);
    unsigned reasons = base.verdict == ASB_VERDICT_ALLOW ? 0 : ASB_OMIT_PRIVATE;
    return visit(
        learner, need,
        (struct wish){ASB_NETWORK_PRIVATE, text, reasons | reasons_against(learner, need)});
}

static bool has_credential(const struct asb_network *network, const char *name)
{
    for (size_t i = 0; i < network->credential_count; i++)
        if (strcmp(network->credentials[i].env, name) == 0)
            return true;
    return false;
}

static int wish_credentials(struct asb_learner *learner, const struct asb_need *need,
                            const struct asb_endpoint *endpoint, wish_visitor *visit)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    char host[ASB_AUTHORITY_SIZE];
    int result = 0;

    asb_endpoint_format(endpoint, host);
    for (const char *const *name = need->event->credentials; result == 0 && name && *name; name++) {
        if (need->stopped || !asb_is_variable_name(*name) ||
            has_credential(learner->lesson->base->network, *name))
            continue;
        asb_buffer_truncate(&text, 0);
        asb_buffer_format(&text, "%s %s", *name, host);
        result = text.status < 0
                     ? text.status
                     : visit(learner, need,
                             (struct wish){ASB_NETWORK_CREDENTIALS, text.data, ASB_OMIT_SECRET});
    }
    return result;
}

static int each_wish(struct asb_learner *learner, const struct asb_need *need, wish_visitor *visit)
{
    const struct asb_event *event = need->event;
    struct asb_action action = asb_need_action(need);
    struct asb_endpoint endpoint;

    if (event->decision.rule && strcmp(event->decision.rule, ASB_RULE_OWN) == 0)
        return 0;
    if (need->kind == ASB_ACTION_NET_CONNECT && event->target[0] && strchr("/@", event->target[0]))
        return need->refusal && need->refusal->finding == ASB_FINDING_NONE
                   ? 0
                   : wish_socket(learner, need, visit);
    if (!asb_network_endpoint(&action, &endpoint))
        return visit(learner, need,
                     (struct wish){ASB_NETWORK_DOMAINS, event->target, ASB_OMIT_FIXED});
    if (need->kind == ASB_ACTION_HTTP_REQUEST)
        return wish_credentials(learner, need, &endpoint, visit);
    int result = event->address ? wish_address(learner, need, &endpoint, visit) : 0;
    if (result < 0 || event->decision.facts & ASB_FACT_AGAIN)
        return result;
    return wish_destination(learner, need, &endpoint, visit);
}

static bool is_learnt(const struct asb_learner *learner, struct wish wish)
{
    const unsigned *lists = asb_map_find(&learner->hosts, wish.text, strlen(wish.text));

    return lists && *lists & 1U << wish.list;
}

static int remember(struct asb_learner *learner, enum asb_network_list list, const char *text,
                    size_t length)
{
    unsigned *lists = asb_map_insert(&learner->hosts, text, length);

    if (!lists)
        return -ENOMEM;
    *lists |= 1U << list;
    return 0;
}

static bool fits(const struct asb_learner *learner, struct wish wish)
{
    const struct asb_key *key = asb_key(asb_network_list_key(wish.list));
    struct asb_entry entry = {(char *)wish.text, {"", 0}};
    size_t count = learner->proposal->network[wish.list].count;
    struct asb_error error;

    if (asb_value_check_text(wish.text, &error) < 0)
        return false;
    if (wish.list == ASB_NETWORK_CREDENTIALS)
        return count + learner->lesson->base->network->credential_count < ASB_CREDENTIALS_MAX;
    return count < ASB_LEARN_ENTRIES_MAX && key->check(&entry, &error) == 0;
}

static int learn(struct asb_learner *learner, struct wish wish)
{
    if (wish.reasons & ~learner->lesson->included || is_learnt(learner, wish) ||
        !fits(learner, wish))
        return 0;
    int result = asb_list_add(&learner->proposal->network[wish.list], wish.text);
    if (result == 0)
        result = remember(learner, wish.list, wish.text, strlen(wish.text));
    /* An entry for one port of a name also lets the name be looked up. */
    if (result == 0 && wish.list == ASB_NETWORK_DOMAINS)
        result = remember(learner, wish.list, wish.text, strcspn(wish.text, ":"));
    return result;
}

static int gather(struct asb_learner *learner, const struct asb_need *need, struct wish wish)
{
    return need->kind == ASB_ACTION_NET_LOOKUP ? 0 : learn(learner, wish);
}

static int amend(struct asb_learner *learner, const struct asb_need *need, struct wish wish)
{
    unsigned reasons = wish.reasons & ~learner->lesson->included;

    /* A lookup gives no port. It counts only if it was refused, so that no connection followed. */
    if (need->kind == ASB_ACTION_NET_LOOKUP && !need->stopped)
        return 0;
    int result = learn(learner, wish);
    if (result < 0 || is_learnt(learner, wish))
        return result;
    return asb_learner_omit(learner, need->kind,
                            wish.list == ASB_NETWORK_HOST_PORTS ? need->event->target : wish.text,
                            reasons ? reasons : ASB_OMIT_UNFIT);
}

int asb_learner_gather_network(struct asb_learner *learner, const struct asb_need *need)
{
    return each_wish(learner, need, gather);
}

int asb_learner_amend_network(struct asb_learner *learner, const struct asb_need *need)
{
    return each_wish(learner, need, amend);
}

void asb_learner_finish_network(const struct asb_learner *learner)
{
    const struct asb_policy *base = learner->lesson->base;
    struct asb_proposal *proposal = learner->proposal;

    for (enum asb_network_list list = 0; list < ASB_NETWORK_LIST_COUNT; list++) {
        enum asb_key_id id = asb_network_list_key(list);

        asb_list_sort(&proposal->network[list]);
        proposal->online |= proposal->network[list].count > 0;
        /* An empty allow list must be written, or the inherited one would stay. */
        proposal->written[list] = proposal->network[list].count > 0 ||
                                  (!asb_key(id)->adds && base->settings->of[id].count > 0);
    }
    proposal->was_online = base->network->allowed;
}
