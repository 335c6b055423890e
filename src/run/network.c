/* Opening and closing the desk, and its loop. */
#include "run/network_desk.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/thread.h"

#include <ifaddrs.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum {
    LAST_WORDS_MS = 1000
};

int asb_desk_watch(struct asb_desk *desk, struct asb_desk_source *source, uint32_t events)
{
    struct epoll_event event = {events, {source}};

    if (epoll_ctl(desk->epoll, EPOLL_CTL_ADD, source->fd, &event) == 0)
        return 0;
    return errno == EEXIST && epoll_ctl(desk->epoll, EPOLL_CTL_MOD, source->fd, &event) == 0
               ? 0
               : -errno;
}

void asb_desk_unwatch(struct asb_desk *desk, struct asb_desk_source *source)
{
    if (source->fd >= 0)
        epoll_ctl(desk->epoll, EPOLL_CTL_DEL, source->fd, NULL);
}

/* Closing alone would not do: the proxy or a fork may hold the same socket. */
void asb_desk_discard(struct asb_desk *desk, struct asb_desk_source *source)
{
    asb_desk_unwatch(desk, source);
    asb_close(&source->fd);
}

static void hear_bell(struct asb_desk *desk, void *unused)
{
    eventfd_t rings;

    (void)unused;
    eventfd_read(desk->bell.fd, &rings);
    if (atomic_exchange(&desk->must_close_all, false))
        asb_desk_each_circuit(desk, asb_circuit_close);
}

static void take_turn(struct asb_desk *desk, int timeout)
{
    struct epoll_event event;

    /* One at a time, since each may free the owner of another. The kernel takes them in turn. */
    if (epoll_wait(desk->epoll, &event, 1, timeout) == 1) {
        struct asb_desk_source *source = event.data.ptr;

        source->ready(desk, source->owner);
    }
    if (desk->proxy_fault && desk->errands.fd >= 0) {
        asb_desk_notice(desk, "proxy", "the proxy %s, so the network was closed from then on",
                        desk->proxy_fault);
        asb_proxy_stop(desk);
    }
}

/* A program may write and exit at once. Clients of TLS, or of a proxy, wait for their replies. */
static int may_hold_last_words(void *unused, const char *ticket, void *value)
{
    const struct asb_circuit *circuit = value;

    (void)unused;
    (void)ticket;
    return circuit->admitted && circuit->kind != ASB_CIRCUIT_CLIENT &&
           strcmp(circuit->protocol, "tls") != 0 && strcmp(circuit->protocol, "https") != 0;
}

static void *serve(void *argument)
{
    struct asb_desk *desk = argument;

    while (!desk->stopping)
        take_turn(desk, -1);
    for (size_t i = 0; i < desk->door_count; i++)
        asb_desk_discard(desk, &desk->doors[i].source);

    int64_t deadline = asb_clock_ms(CLOCK_MONOTONIC) + LAST_WORDS_MS;
    while (!asb_desk_is_closed(desk) && asb_map_each(&desk->circuits, may_hold_last_words, NULL)) {
        int64_t left = deadline - asb_clock_ms(CLOCK_MONOTONIC);

        if (left <= 0)
            break;
        take_turn(desk, (int)left);
    }
    return NULL;
}

static int prepare(struct asb_desk *desk)
{
    const struct asb_desk *parent = desk->setup.parent;
    int ends[2];

    desk->circuits.value_size = sizeof(struct asb_circuit);
    desk->names.numbers.value_size = sizeof(int);
    desk->budgets = asb_budgets_new(parent ? parent->budgets : NULL);
    desk->epoll = epoll_create1(EPOLL_CLOEXEC);
    desk->bell.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!desk->budgets || desk->epoll < 0 || desk->bell.fd < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    desk->pleas.fd = ends[0];
    desk->channel = ends[1];
    return 0;
}

int asb_network_open(const struct asb_network_setup *setup, struct asb_desk **opened,
                     struct asb_error *error)
{
    const struct asb_policy *policy = setup->enforcer->context.policy;

    *opened = NULL;
    if (!policy->network->allowed && policy->mode != ASB_MODE_AUDIT)
        return 0;
    struct asb_desk *desk = *opened = malloc(sizeof *desk);
    if (!desk)
        return asb_fail_system(error, ENOMEM, "cannot open the network");
    *desk = (struct asb_desk){
        .setup = *setup,
        .enforcer = *setup->enforcer,
        .lent = PTHREAD_MUTEX_INITIALIZER,
        .epoll = -1,
        .bell = {-1, hear_bell},
        .channel = -1,
        .proxy = -1,
        .pleas = {-1, asb_desk_hear_plea},
        .errands = {-1, asb_desk_hear_errands},
        .datagrams = {-1, asb_desk_hear_datagram},
        .timer = {-1},
    };
    setup->nest->serves = policy->mode != ASB_MODE_AUDIT;

    int result = prepare(desk);
    if (result < 0)
        return asb_fail_system(error, result, "cannot open the network");
    result = asb_doors_take(desk, error);
    return result < 0 ? result : asb_proxy_start(desk, error);
}

int asb_network_channel(const struct asb_desk *desk)
{
    return desk ? desk->channel : -1;
}

static int start_watching(struct asb_desk *desk)
{
    struct asb_desk_source *sources[] = {&desk->bell, &desk->pleas, &desk->errands,
                                         &desk->datagrams};
    int result = asb_reload_start(desk);

    if (result == 0 && desk->namespaces) {
        desk->datagrams.fd = asb_nest_socket(desk->setup.nest, AF_INET, true);
        result = desk->datagrams.fd < 0 ? desk->datagrams.fd : 0;
    }
    for (size_t i = 0; result == 0 && i < ASB_COUNT(sources); i++)
        if (sources[i]->fd >= 0)
            result = asb_desk_watch(desk, sources[i], EPOLLIN);
    return result < 0 ? result : asb_thread_start(&desk->thread, serve, desk);
}

int asb_network_start(struct asb_desk *desk, bool namespaces, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer certificate = {0};

    if (!desk)
        return 0;
    desk->namespaces = namespaces;
    /* The run may have added to it since, such as its grant's account. */
    desk->enforcer = *desk->setup.enforcer;
    int result = asb_doors_open(desk, error);
    if (result == 0)
        result = asb_proxy_await(desk, &certificate, error);
    if (result == 0)
        result = asb_desk_furnish(desk, asb_buffer_text(&certificate), error);
    if (result < 0)
        return result;
    result = start_watching(desk);
    desk->running = result == 0;
    return result < 0 ? asb_fail_system(error, result, "cannot open the network") : 0;
}

void asb_network_cut(struct asb_desk *desk, bool cut)
{
    if (!desk)
        return;
    desk->cut = cut;
    if (cut) {
        desk->must_close_all = true;
        eventfd_write(desk->bell.fd, 1);
    }
}

void asb_network_close(struct asb_desk **address)
{
    struct asb_desk *desk = *address;

    if (!desk)
        return;
    if (desk->running) {
        desk->stopping = true;
        eventfd_write(desk->bell.fd, 1);
        pthread_join(desk->thread, NULL);
    }
    asb_proxy_stop(desk);
    for (size_t i = 0; i < desk->door_count; i++)
        asb_close(&desk->doors[i].source.fd);
    asb_close(&desk->timer.fd);
    asb_close(&desk->datagrams.fd);
    asb_close(&desk->pleas.fd);
    asb_close(&desk->channel);
    asb_close(&desk->bell.fd);
    asb_close(&desk->epoll);
    if (desk->interfaces)
        freeifaddrs(desk->interfaces);
    asb_policy_free(&(struct asb_policy *){desk->reloaded});
    asb_names_release(&desk->names);
    asb_map_release(&desk->circuits);
    asb_budgets_free(&desk->budgets);
    free(desk);
    *address = NULL;
}
