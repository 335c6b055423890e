/*
 * bench_trap COMMAND...: runs it under a jail's filter, and tells the kernel to go on with every
 * trapped call without so much as reading its path. No broker can cost less. It confines nothing.
 */
#include "base/packet.h"
#include "broker/listener.h"
#include "jail/filter.h"

#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become_command(int channel, char **argv)
{
    struct asb_error error = {""};
    int listener = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0
                       ? -1
                       : asb_filter_install(ASB_CONTAINED_ALL, &error);

    if (listener < 0 || asb_packet_send(channel, "", 1, &listener, 1, 0) < 0)
        errx(1, "cannot install the filter: %s", error.message);
    close(listener);
    execvp(argv[0], argv);
    err(1, "%s", argv[0]);
}

static void serve(int listener)
{
    struct pollfd sources[] = {{listener, POLLIN}};

    asb_listener_share_core(listener);
    while (poll(sources, 1, -1) > 0 && (sources[0].revents & POLLIN)) {
        struct seccomp_notif call = {0};

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
            ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
}

static void *await_command(void *unused)
{
    int status = 1;

    (void)unused;
    _exit(wait(&status) < 0 || status != 0);
}

int main(int count, char **words)
{
    pthread_t waiter;
    int ends[2];
    int listener;
    char byte;

    if (count < 2 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        errx(2, "usage: bench_trap COMMAND...");
    if (fork() == 0)
        become_command(ends[1], words + 1);
    close(ends[1]);
    if (asb_packet_receive(ends[0], &byte, 1, &listener, 1, 0) < 0 ||
        pthread_create(&waiter, NULL, await_command, NULL) != 0)
        errx(1, "cannot start %s", words[1]);
    serve(listener);
    return pthread_join(waiter, NULL);
}
