#include "broker/capture.h"

#include "base/cleanup.h"
#include "base/packet.h"
#include "broker/gate.h"
#include "broker/plea.h"
#include "broker/proc.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum {
    /* On loopback a handshake is over at once, unless the caller's own socket options hinder it. */
    HANDSHAKE_MS = 5000
};

/* Returns the listener, and fills in the port that the kernel chose. */
static int listen_at(struct asb_address *address)
{
    ASB_AUTO_CLOSE int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, &address->any, address->length) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address->any, &address->length) < 0)
        return -errno;
    return asb_take_fd(&fd);
}

/* The listener lasts, since a new port for each connection would soon use them all up. */
static int open_place(struct asb_meeting_place *place, sa_family_t family)
{
    struct asb_address address = {.any.sa_family = family};

    if (place->address.length > 0)
        return 0;
    address.length = family == AF_INET ? sizeof address.four : sizeof address.six;
    address = asb_address_reached(&address);
    place->listener = listen_at(&address);
    if (place->listener < 0)
        return place->listener;
    place->address = address;
    return 0;
}

/* Returns a listener that `socket` can reach at `address`. Many containers have no ::1. */
static int choose_place(struct asb_capture *capture, int socket, struct asb_address *address)
{
    bool six = asb_socket_option(socket, SO_DOMAIN) == AF_INET6;

    if (six && open_place(&capture->six, AF_INET6) == 0) {
        *address = capture->six.address;
        return capture->six.listener;
    }
    int result = open_place(&capture->four, AF_INET);
    *address = six ? asb_address_mapped(&capture->four.address) : capture->four.address;
    return result < 0 ? result : capture->four.listener;
}

/* Without namespaces, any process of the host can call at the listener too. */
static bool is_peer(int socket, const struct asb_address *peer)
{
    struct asb_address own = {.length = sizeof(struct sockaddr_storage)};
    char texts[2][ASB_ADDRESS_TEXT_SIZE];

    if (getsockname(socket, &own.any, &own.length) < 0)
        return false;
    own = asb_address_reached(&own);
    asb_address_text(&own, texts[0]);
    asb_address_text(peer, texts[1]);
    return strcmp(texts[0], texts[1]) == 0;
}

/* Returns the far end of `socket`, having turned all earlier callers away. */
static int accept_only(int listener, int socket)
{
    for (int turn = 0; turn < SOMAXCONN; turn++) {
        struct asb_address peer = {.length = sizeof(struct sockaddr_storage)};
        ASB_AUTO_CLOSE int fd =
            accept4(listener, &peer.any, &peer.length, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (fd >= 0 && is_peer(socket, &peer))
            return asb_take_fd(&fd);
        if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
            return -errno;
        if (fd < 0 && poll(&(struct pollfd){listener, POLLIN}, 1, HANDSHAKE_MS) <= 0)
            break;
    }
    return -ETIMEDOUT;
}

static int meet_on_loopback(struct asb_capture *capture, int socket)
{
    struct asb_address address;
    int listener = choose_place(capture, socket, &address);

    if (listener < 0)
        return listener;
    bool connected = connect(socket, &address.any, address.length) == 0;
    if (!connected && errno != EINPROGRESS)
        return -errno;
    int far = accept_only(listener, socket);
    /* The caller is told that it is connected, so its socket must think so too. */
    if (far >= 0 && !connected)
        (void)!connect(socket, &address.any, address.length);
    return far;
}

/* The sandbox can reach no name at the top of scratch. */
static int meet_in_scratch(int top, int socket)
{
    static const char name[] = "meeting";
    struct asb_address address = {.local.sun_family = AF_UNIX, .length = sizeof address.local};

    snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s/%s", asb_fd_path(top).text,
             name);
    unlinkat(top, name, 0);
    ASB_AUTO_CLOSE int listener = listen_at(&address);
    /* The broker's own thread may have a caller's umask in force just now. */
    if (listener >= 0 &&
        (fchmodat(top, name, 0600, 0) < 0 || connect(socket, &address.any, address.length) < 0))
        return -errno;
    return listener < 0 ? listener
                        : asb_outcome(accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

/* Returns what the desk says, and in `talk` where to go on. */
static int ask(int desk, const struct asb_plea *plea, int *talk)
{
    int ends[2];
    int reply;

    asb_close(talk);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *talk = ends[0];
    int result = asb_packet_send(desk, plea, sizeof *plea, &ends[1], 1, 0);
    close(ends[1]);
    if (result < 0 || recv(*talk, &reply, sizeof reply, 0) != sizeof reply)
        return -ENETDOWN;
    return reply;
}

static int plead(const struct asb_call *call, int socket, int program, void *argument)
{
    struct asb_broker *broker = call->broker;
    struct asb_capture *capture = &broker->sockets.capture;
    struct asb_plea *plea = argument;
    ASB_AUTO_CLOSE int talk = -1;
    int result = ask(broker->setup.desk, plea, &talk);

    if (result == ASB_PLEA_HASH) {
        plea->hashed = true;
        if (asb_program_hash(&capture->programs, program, plea->program_sha256) < 0)
            plea->program_sha256[0] = '\0';
        result = ask(broker->setup.desk, plea, &talk);
    }
    if (result != 0)
        return result;

    pthread_mutex_lock(&capture->lock);
    ASB_AUTO_CLOSE int far = asb_names_unix_socket(plea->target)
                                 ? meet_in_scratch(broker->setup.claims, socket)
                                 : meet_on_loopback(capture, socket);
    pthread_mutex_unlock(&capture->lock);
    if (far < 0)
        return far;
    return asb_packet_send(talk, "", 1, &far, 1, 0) < 0 ? -ENETDOWN : 0;
}

static int hold_plea(struct asb_call *call, int socket, struct asb_plea *plea)
{
    char link[32];

    snprintf(link, sizeof link, "/proc/%d/exe", call->thread);
    ASB_AUTO_CLOSE int program = open(link, O_PATH | O_CLOEXEC);
    /* A file that has lost its name has " (deleted)" after it, and so passes for no other. */
    if (program < 0 || readlink(asb_fd_path(program).text, plea->program, PATH_MAX - 1) < 0)
        return -errno;
    /* An exec in another thread would have ended this call, so the program is the caller's. */
    if (!asb_call_is_waiting(call))
        return -ESRCH;
    plea->jail = call->broker->setup.jail;
    plea->pid = asb_gate_introduce(call);
    return plea->pid < 0 ? plea->pid
                         : asb_hold_task(call, plead, socket, program, plea, sizeof *plea);
}

int asb_capture_address(struct asb_call *call, int socket, const struct asb_address *address)
{
    struct asb_plea plea = {.port = asb_address_port(address)};
    bool six = address->any.sa_family == AF_INET6;
    struct tcp_info tcp;

    /* Programs connect again to learn how the first try went. That is no new connection. */
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof tcp}) < 0)
        return -errno;
    if (tcp.tcpi_state != TCP_CLOSE)
        return tcp.tcpi_state == TCP_SYN_SENT ? -EALREADY : -EISCONN;
    if (plea.port == 0)
        return -ECONNREFUSED;
    inet_ntop(address->any.sa_family,
              six ? (const void *)&address->six.sin6_addr : &address->four.sin_addr, plea.target,
              sizeof plea.target);
    return hold_plea(call, socket, &plea);
}

int asb_capture_path(struct asb_call *call, int socket, const char *path, unsigned facts)
{
    struct asb_plea plea = {.facts = facts};

    snprintf(plea.target, sizeof plea.target, "%s", path);
    return hold_plea(call, socket, &plea);
}

void asb_capture_release(struct asb_capture *capture)
{
    if (capture->four.address.length > 0)
        asb_close(&capture->four.listener);
    if (capture->six.address.length > 0)
        asb_close(&capture->six.listener);
}
