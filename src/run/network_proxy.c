/* Starting the proxy, telling it what it needs to know, and ending it. */
#include "run/network_desk.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/helper.h"
#include "base/process.h"
#include "base/text.h"
#include "reach/planted.h"
#include "run/network_command.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    /* A proxy that takes longer to start, or to read its channel, is given up. */
    PATIENCE_SECONDS = 10,
    FAREWELL_MS = 1000,
};

int asb_proxy_send(struct asb_desk *desk, const struct asb_errand *errand, const int *descriptors,
                   size_t count)
{
    int result = desk->proxy_fault
                     ? -EPIPE
                     : asb_errand_send(desk->errands.fd, errand, descriptors, count, 0);

    if (!desk->proxy_fault && (result == -EAGAIN || result == -EPIPE || result == -ECONNRESET))
        desk->proxy_fault = result == -EAGAIN ? "stopped listening" : "ended";
    return result;
}

/* The first of the variables that has a value. Where both spellings do, curl takes the small. */
static const char *first_set(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);

        if (value && value[0] != '\0')
            return value;
    }
    return NULL;
}

static void choose_company_proxy(const struct asb_network *rules, struct asb_errand *setup)
{
    static const char *const http[] = {"http_proxy", "HTTP_PROXY", NULL};
    static const char *const https[] = {"https_proxy", "HTTPS_PROXY", NULL};
    static const char *const exceptions[] = {"no_proxy", "NO_PROXY", NULL};

    if (rules->proxy && strcasecmp(rules->proxy, "none") == 0)
        return;
    setup->http_proxy = rules->proxy ?: first_set(http);
    setup->https_proxy = rules->proxy ?: first_set(https);
    setup->no_proxy = rules->no_proxy ?: first_set(exceptions);
}

int asb_proxy_set_up(struct asb_desk *desk, struct asb_error *error)
{
    const struct asb_network *rules = asb_desk_routes(desk);
    /* No grant of an app's makes the proxy end TLS, and a CA takes much memory. */
    bool is_app = asb_desk_context(desk)->layout->app_data;
    struct asb_errand setup = {.kind = ASB_ERRAND_SETUP,
                               .flags = is_app ? 0 : ASB_ERRAND_AUTHORITY};
    ASB_AUTO_CLOSE int authorities =
        rules->ca_file ? open(rules->ca_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    if (rules->ca_file && authorities < 0)
        return asb_fail_system(error, errno, "cannot read network.ca_file %s", rules->ca_file);
    choose_company_proxy(rules, &setup);
    int result = asb_proxy_send(desk, &setup, &authorities, authorities >= 0);
    if (result == -EINVAL)
        return asb_fail(error, EINVAL,
                        "HTTP_PROXY, HTTPS_PROXY or NO_PROXY is too long, or holds a control "
                        "character");
    return result < 0 ? asb_fail_system(error, result, "cannot reach the proxy") : 0;
}

static int send_credentials(struct asb_desk *desk, struct asb_error *error)
{
    const struct asb_credentials *credentials = desk->setup.credentials;

    for (size_t i = 0; i < credentials->variables.count; i++) {
        const char *variable = credentials->variables.items[i];
        struct asb_errand errand = {
            .kind = ASB_ERRAND_CREDENTIAL,
            .index = (uint8_t)i,
            .header = asb_credentials_header(asb_desk_context(desk), variable),
            .placeholder = credentials->placeholders.items[i],
            .value = credentials->values.items[i],
        };
        int result = asb_proxy_send(desk, &errand, NULL, 0);

        if (result < 0)
            return asb_fail_system(error, result, "cannot give the proxy %s", variable);
    }
    return 0;
}

/* Whoever could write an authority for it could pass for the hosts that get the credentials. */
static pid_t spawn(const struct asb_context *context, int channel, struct asb_error *error)
{
    static const char *const passed[] = {
        "SSL_CERT_FILE=*",
        "SSL_CERT_DIR=*",
        "*SAN_OPTIONS=*",
        "AGENT_SANDBOX_LANDLOCK_ABI=*",
        (ASB_PATIENCE_VARIABLE "=*"),
        NULL,
    };
    ASB_AUTO(asb_list_release) struct asb_list environment = {0};

    if (asb_variables_pass(context, passed, &environment) < 0)
        return asb_fail_system(error, ENOMEM, "cannot start the proxy");
    return asb_helper_start("proxy", channel, environment.items, error);
}

int asb_proxy_start(struct asb_desk *desk, struct asb_error *error)
{
    int64_t sending_ms = asb_patience_ms(PATIENCE_SECONDS);
    struct timeval sending = {sending_ms / 1000, sending_ms % 1000 * 1000};
    struct timeval starting = {PATIENCE_SECONDS};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return asb_fail_system(error, errno, "cannot start the proxy");
    desk->errands.fd = ends[0];
    ASB_AUTO_CLOSE int theirs = ends[1];
    if (setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &sending, sizeof sending) < 0 ||
        setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &starting, sizeof starting) < 0)
        return asb_fail_system(error, errno, "cannot start the proxy");
    pid_t pid = spawn(asb_desk_context(desk), theirs, error);
    if (pid < 0)
        return pid;
    /* Whoever reaps the keeper's orphans may reap the proxy too, and its pid is then free. */
    desk->proxy = asb_process_hold(pid);
    if (desk->proxy < 0)
        return asb_fail_system(error, desk->proxy, "cannot start the proxy");
    int result = asb_proxy_set_up(desk, error);
    return result < 0 ? result : send_credentials(desk, error);
}

int asb_proxy_await(struct asb_desk *desk, struct asb_buffer *certificate, struct asb_error *error)
{
    struct asb_errand_packet packet;
    int result = asb_errand_receive(desk->errands.fd, ASB_FROM_PROXY, &packet, 0);

    if (result < 0)
        return asb_fail(error, EPIPE, "the proxy %s while it was starting",
                        result == -EAGAIN ? "stalled" : "died");
    if (packet.errand.kind != ASB_ERRAND_READY)
        return asb_fail(error, EINVAL, "cannot start the proxy: %s", packet.errand.text);
    asb_buffer_add_text(certificate, packet.errand.certificate);
    return 0;
}

static void end_unreported(struct asb_desk *desk, struct asb_circuit *circuit)
{
    asb_circuit_ended(desk, circuit, 0, 0);
}

static void bid_farewell(struct asb_desk *desk)
{
    int64_t deadline = asb_clock_ms(CLOCK_MONOTONIC) + FAREWELL_MS;

    asb_desk_each_circuit(desk, asb_circuit_close);
    while (desk->circuits.count > 0 && !desk->proxy_fault) {
        int64_t left = deadline - asb_clock_ms(CLOCK_MONOTONIC);

        if (left <= 0 || poll(&(struct pollfd){desk->errands.fd, POLLIN}, 1, (int)left) <= 0)
            return;
        asb_desk_hear_errands(desk, NULL);
    }
}

void asb_proxy_stop(struct asb_desk *desk)
{
    bid_farewell(desk);
    asb_desk_discard(desk, &desk->errands);
    if (desk->proxy >= 0) {
        asb_process_await(desk->proxy, 0);
        asb_process_collect(desk->proxy);
    }
    asb_close(&desk->proxy);
    asb_desk_each_circuit(desk, end_unreported);
}
