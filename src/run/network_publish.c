/* Ports of the host's loopback that lead to a server in the sandbox. */
#include "run/network_desk.h"

#include "base/cleanup.h"
#include "broker/address.h"

#include <sys/epoll.h>

static const sa_family_t families[] = {AF_INET, AF_INET6};

/* Returns a listener; -EAFNOSUPPORT if the host's loopback lacks that family. */
static int listen_on_loopback(sa_family_t family, uint16_t port)
{
    struct asb_address address = {.four = {family, htons(port)}};
    ASB_AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    address.length = family == AF_INET ? sizeof address.four : sizeof address.six;
    address = asb_address_reached(&address);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, address.length) < 0 || listen(fd, SOMAXCONN) < 0)
        return errno == EADDRNOTAVAIL && family == AF_INET6 ? -EAFNOSUPPORT : -errno;
    return asb_take_fd(&fd);
}

static int fail_port(struct asb_error *error, int result, uint16_t port)
{
    if (result == -EADDRINUSE)
        return asb_fail(error, EADDRINUSE,
                        "cannot publish port %u: it is in use on the host; stop what uses it, or "
                        "choose another",
                        port);
    return asb_fail_system(error, result, "cannot publish port %u", port);
}

static void hear_visitor(struct asb_desk *desk, void *owner)
{
    const struct asb_door *door = owner;
    ASB_AUTO_CLOSE int visitor = accept4(door->source.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct asb_circuit *circuit = visitor < 0 ? NULL : asb_circuit_new(desk, ASB_CIRCUIT_PUBLISHED);
    struct asb_event event = {.detail = "from the host, through a published port"};

    if (!circuit)
        return;
    circuit->caller.fd = asb_take_fd(&visitor);
    circuit->facts = ASB_FACT_OWN;
    if (asb_circuit_aim(circuit, "127.0.0.1", door->publication->port) == 0 &&
        asb_circuit_admit(desk, circuit, 0, &event, NULL) == ASB_COURSE_PROCEED)
        asb_circuit_advance(desk, circuit);
    else
        asb_circuit_drop(desk, circuit, 0);
}

int asb_doors_take(struct asb_desk *desk, struct asb_error *error)
{
    const struct asb_network *rules = asb_desk_context(desk)->policy->network;

    if (rules->publish_count > 0 && asb_desk_context(desk)->parent)
        return asb_fail(error, EPERM, "a run inside another cannot publish a port");
    for (size_t i = 0; i < rules->publish_count * ASB_COUNT(families); i++) {
        const struct asb_publication *publication = &rules->publish[i / ASB_COUNT(families)];
        struct asb_door *door = &desk->doors[desk->door_count];
        int fd = listen_on_loopback(families[i % ASB_COUNT(families)], publication->host_port);

        if (fd == -EAFNOSUPPORT)
            continue;
        if (fd < 0)
            return fail_port(error, fd, publication->host_port);
        *door = (struct asb_door){{fd, hear_visitor, door}, publication};
        desk->door_count++;
    }
    return 0;
}

/* Without namespaces the server itself takes a port of the host's, which must be free for it. */
static int make_way(struct asb_desk *desk, struct asb_door *door, struct asb_error *error)
{
    uint16_t port = door->publication->port;

    if (port == door->publication->host_port) {
        asb_desk_discard(desk, &door->source);
        return 0;
    }
    ASB_AUTO_CLOSE int fd = listen_on_loopback(AF_INET, port);
    return fd < 0 ? fail_port(error, fd, port) : 0;
}

int asb_doors_open(struct asb_desk *desk, struct asb_error *error)
{
    for (struct asb_door *door = desk->doors; door < desk->doors + desk->door_count; door++) {
        int result = desk->namespaces ? 0 : make_way(desk, door, error);

        if (result < 0)
            return result;
        result = door->source.fd < 0 ? 0 : asb_desk_watch(desk, &door->source, EPOLLIN);
        if (result < 0)
            return fail_port(error, result, door->publication->host_port);
    }
    return 0;
}
