/* The desk's answers to the brokers. */
#include "run/network_desk.h"

#include "base/cleanup.h"
#include "base/packet.h"
#include "broker/address.h"
#include "decide/rules.h"
#include "policy/network.h"

#include <string.h>

/* What a plea's address stands for. */
struct goal {
    enum asb_circuit_kind kind;
    const char *host;
};

/* Its bytes are relayed unread, unless the proxy has a credential to put in. */
static struct goal goal_on_loopback(const struct asb_desk *desk, const struct asb_plea *plea,
                                    const struct asb_ip *ip)
{
    const struct asb_network *rules = asb_desk_context(desk)->policy->network;
    struct asb_endpoint endpoint = {.numeric = true, .ip = *ip, .port = plea->port};

    for (size_t i = 0; i < rules->credential_count; i++) {
        const struct asb_host_pattern *named =
            asb_hosts_match(&rules->credentials[i].hosts, &endpoint);

        if (named && named->port)
            return (struct goal){ASB_CIRCUIT_DESTINATION,
                                 named->kind == ASB_HOST_LOOPBACK ? "localhost" : plea->target};
    }
    return (struct goal){ASB_CIRCUIT_HOST, plea->target};
}

static struct goal goal_of(const struct asb_desk *desk, const struct asb_plea *plea)
{
    bool audited = asb_desk_context(desk)->policy->mode == ASB_MODE_AUDIT;
    struct asb_error ignored;
    struct asb_host host;
    struct asb_ip ip;

    if (!asb_ip_parse(plea->target, &ip) ||
        asb_host_parse(plea->target, strlen(plea->target), &host, &ignored) < 0)
        return (struct goal){ASB_CIRCUIT_HOST, plea->target};
    /* An audit keeps the host's name servers, so that resolvers that know only UDP still work. */
    if (plea->port == ASB_RESOLVER_PORT &&
        (audited || strcmp(host.text, ASB_RESOLVER_ADDRESS) == 0))
        return (struct goal){ASB_CIRCUIT_RESOLVER, plea->target};
    if (asb_ip_is_loopback(&ip))
        return goal_on_loopback(desk, plea, &ip);

    int number = asb_synthetic_number(host.family, host.address);
    if (number == ASB_NAME_OF_PROXY && plea->port == ASB_PROXY_PORT)
        return (struct goal){ASB_CIRCUIT_CLIENT, plea->target};
    return (struct goal){ASB_CIRCUIT_DESTINATION,
                         asb_names_find(&desk->names, number) ?: plea->target};
}

static void resume(struct asb_desk *desk, void *owner);

static void admit(struct asb_desk *desk, struct asb_circuit *circuit, unsigned facts)
{
    struct asb_event event = {0};

    if (asb_circuit_admit(desk, circuit, facts, &event, resume) != ASB_COURSE_REFUSE)
        asb_circuit_advance(desk, circuit);
    else if (asb_names_unix_socket(circuit->target))
        asb_circuit_drop(desk, circuit, EACCES);
    else
        asb_circuit_drop(desk, circuit,
                         circuit->host.family == AF_UNSPEC || circuit->kind == ASB_CIRCUIT_HOST
                             ? ECONNREFUSED
                             : ENETUNREACH);
}

static void resume(struct asb_desk *desk, void *owner)
{
    struct asb_circuit *circuit = owner;

    asb_desk_unwatch(desk, &circuit->caller);
    admit(desk, circuit, asb_circuit_take_answer(desk, circuit));
}

static void refuse_as_busy(struct asb_desk *desk, const struct asb_plea *plea, const char *host)
{
    struct asb_circuit circuit = {.jail = plea->jail, .pid = plea->pid};
    struct asb_event event = {.decision = {ASB_VERDICT_DENY, .rule = ASB_RULE_NETWORK_BUSY},
                              .imposed = true};

    if (asb_circuit_aim(&circuit, host, plea->port) < 0)
        return;
    struct asb_action action = asb_circuit_action(&circuit, 0);
    asb_desk_judge(desk, &circuit, &action, &event, NULL);
    free(circuit.target);
}

/* Returns 0 if it has taken `talk` over, and otherwise what to tell the broker. */
static int take_up(struct asb_desk *desk, const struct asb_plea *plea, int *talk)
{
    struct goal goal = goal_of(desk, plea);

    if (!plea->hashed && asb_network_wants_program_hash(asb_desk_context(desk)))
        return ASB_PLEA_HASH;
    struct asb_circuit *circuit = asb_circuit_new(desk, goal.kind);
    if (!circuit) {
        refuse_as_busy(desk, plea, goal.host);
        return -ENOBUFS;
    }
    circuit->talk.fd = asb_take_fd(talk);
    circuit->jail = plea->jail;
    circuit->pid = plea->pid;
    circuit->facts = plea->facts & ASB_FACT_ROUTINE;
    circuit->program = strdup(plea->program);
    stpcpy(circuit->program_sha256, plea->program_sha256);

    int result = circuit->program ? asb_circuit_aim(circuit, goal.host, plea->port) : -ENOMEM;
    /* The resolver and the proxy are ours, and what is then asked of them is decided. */
    if (result < 0)
        asb_circuit_drop(desk, circuit, -result);
    else if (goal.kind == ASB_CIRCUIT_RESOLVER ||
             (goal.kind == ASB_CIRCUIT_CLIENT && !desk->proxy_fault))
        asb_circuit_advance(desk, circuit);
    else
        admit(desk, circuit, 0);
    return 0;
}

void asb_desk_hear_plea(struct asb_desk *desk, void *unused)
{
    ASB_AUTO_CLOSE int talk = -1;
    struct asb_plea plea;

    (void)unused;
    if (asb_packet_receive(desk->pleas.fd, &plea, sizeof plea, &talk, 1, MSG_DONTWAIT) !=
            sizeof plea ||
        talk < 0)
        return;
    plea.target[sizeof plea.target - 1] = plea.program[sizeof plea.program - 1] = '\0';
    plea.program_sha256[sizeof plea.program_sha256 - 1] = '\0';
    int reply = take_up(desk, &plea, &talk);
    if (reply != 0)
        send(talk, &reply, sizeof reply, MSG_DONTWAIT | MSG_NOSIGNAL);
}
