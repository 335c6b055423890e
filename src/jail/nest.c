#include "jail/nest.h"

#include "base/cleanup.h"
#include "base/cores.h"
#include "base/packet.h"
#include "broker/plea.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

/* The user namespace comes first, since it gives the right to join the others. */
static const char *const kinds[ASB_NEST_NAMESPACES] = {"user", "net", "ipc"};

static int write_setting(const char *path, const char *text, struct asb_error *error)
{
    ASB_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return asb_fail_system(error, errno, "cannot write %s", path);
    return 0;
}

static int make_namespaces(struct asb_error *error)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    char user[32];
    char group[32];

    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER) < 0)
        return asb_fail_system(error, errno, "cannot make a user namespace");
    if (write_setting("/proc/self/setgroups", "deny", error) < 0 ||
        write_setting("/proc/self/uid_map", user, error) < 0 ||
        write_setting("/proc/self/gid_map", group, error) < 0)
        return -EPERM;
    if (unshare(CLONE_NEWNET | CLONE_NEWIPC) < 0)
        return asb_fail_system(error, errno, "cannot make a network namespace");

    ASB_AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
        return asb_fail_system(error, errno, "cannot bring loopback up");
    return 0;
}

struct order {
    int family;
    bool resolver;
};

static int become_resolver(int fd)
{
    struct sockaddr_in address = {
        AF_INET, htons(ASB_RESOLVER_PORT), {inet_addr(ASB_RESOLVER_ADDRESS)}};
    struct ifreq alias = {.ifr_name = "lo:dns"};

    /* With AI_ADDRCONFIG, glibc looks up no IPv4 address while 127.0.0.1 is the only one here. */
    memcpy(&alias.ifr_addr, &address, sizeof address);
    if (ioctl(fd, SIOCSIFADDR, &alias) < 0)
        return -1;
    return bind(fd, (struct sockaddr *)&address, sizeof address);
}

static void serve_sockets(int channel)
{
    struct order order;

    while (recv(channel, &order, sizeof order, 0) == sizeof order) {
        /* What the user types at the terminal is not meant for this process. */
        setsid();
        ASB_AUTO_CLOSE int fd =
            socket(order.family, (order.resolver ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0);
        int result = fd < 0 || (order.resolver && become_resolver(fd) < 0) ? -errno : 0;

        if (asb_packet_send(channel, &result, sizeof result, &fd, result == 0, 0) < 0)
            return;
    }
}

/* Sends an empty error on success, then stays until the keeper has no more use for it. */
static _Noreturn void become_maker(int channel)
{
    struct asb_error error = {""};
    int result = make_namespaces(&error);

    if (send(channel, &error, sizeof error, MSG_NOSIGNAL) > 0 && result == 0)
        serve_sockets(channel);
    _exit(EXIT_SUCCESS);
}

void asb_nest_start(struct asb_nest *nest)
{
    int ends[2] = {-1, -1};

    *nest = (struct asb_nest){.maker = -1, .namespaces = {-1, -1, -1}};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
        nest->maker = fork();
    if (nest->maker == 0) {
        close(ends[0]);
        become_maker(ends[1]);
    }
    if (nest->maker > 0)
        asb_cores_send_away(nest->maker);
    asb_close(&ends[1]);
    nest->channel = ends[0];
}

static int open_namespaces(struct asb_nest *nest, struct asb_error *error)
{
    char path[64];

    /* Some hosts kill a process that tries. */
    if (TEMP_FAILURE_RETRY(recv(nest->channel, error, sizeof *error, 0)) != sizeof *error)
        return asb_fail(error, EPERM, "cannot make a user namespace");
    if (error->message[0] != '\0')
        return -EPERM;
    for (size_t i = 0; i < ASB_NEST_NAMESPACES; i++) {
        snprintf(path, sizeof path, "/proc/%d/ns/%s", nest->maker, kinds[i]);
        nest->namespaces[i] = open(path, O_RDONLY | O_CLOEXEC);
        if (nest->namespaces[i] < 0)
            return asb_fail_system(error, errno, "cannot open %s", path);
    }
    return 0;
}

int asb_nest_await(struct asb_nest *nest, struct asb_error *error)
{
    int result = nest->namespaces[ASB_NEST_NAMESPACES - 1] >= 0 ? 0 : open_namespaces(nest, error);

    if (result < 0 || !nest->serves)
        asb_close(&nest->channel);
    return result;
}

int asb_nest_socket(const struct asb_nest *nest, int family, bool resolver)
{
    struct order order = {family, resolver};
    int result = asb_packet_send(nest->channel, &order, sizeof order, NULL, 0, 0);
    int fd = -1;

    if (result == 0 && asb_packet_receive(nest->channel, &result, sizeof result, &fd, 1, 0) < 0)
        return -EPIPE;
    return result < 0 ? result : fd;
}

int asb_nest_enter(const struct asb_nest *nest, struct asb_error *error)
{
    for (size_t i = 0; i < ASB_NEST_NAMESPACES; i++)
        if (setns(nest->namespaces[i], 0) < 0)
            return asb_fail_system(error, errno, "cannot join the %s namespace", kinds[i]);
    if (unshare(CLONE_NEWNS | CLONE_NEWPID) < 0)
        return asb_fail_system(error, errno, "cannot make mount and PID namespaces");
    return 0;
}

void asb_nest_dismiss(struct asb_nest *nest)
{
    if (nest->maker <= 0)
        return;
    kill(nest->maker, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(nest->maker, NULL, 0));
    nest->maker = -1;
}

void asb_nest_release(struct asb_nest *nest)
{
    if (nest->maker == 0)
        return;
    asb_close(&nest->channel);
    for (size_t i = 0; i < ASB_NEST_NAMESPACES; i++)
        asb_close(&nest->namespaces[i]);
    asb_nest_dismiss(nest);
    nest->maker = 0;
}
