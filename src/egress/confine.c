#include "egress/confine.h"

#include "base/seclude.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    SOCKET_TYPE = 0xf
};

int asb_confine_access(const struct asb_list *files, struct asb_error *error)
{
    int result = asb_seclude_access(files, error);

    return result < 0 ? asb_fail_within(error, result, "the proxy") : 0;
}

#define IS(argument, value)                                                                        \
    {                                                                                              \
        argument, SCMP_CMP_EQ, value                                                               \
    }
#define HAS(argument, mask, value)                                                                 \
    {                                                                                              \
        argument, SCMP_CMP_MASKED_EQ, mask, value                                                  \
    }

static const struct asb_allowed_call calls[] = {
    {"splice"},
    {"pipe2"},
    {"connect"},
    {"shutdown"},
    {"recvfrom"},
    {"sendto"},
    {"sendmmsg"},
    {"getsockname"},
    {"getsockopt"},
    {"setsockopt"},
    {"epoll_ctl"},
    {"epoll_wait"},
    {"epoll_pwait"},
    {"epoll_pwait2"},
    {"socket", {IS(0, AF_INET), HAS(1, SOCKET_TYPE, SOCK_STREAM)}},
    {"socket", {IS(0, AF_INET6), HAS(1, SOCKET_TYPE, SOCK_STREAM)}},
    {"socket", {IS(0, AF_INET), HAS(1, SOCKET_TYPE, SOCK_DGRAM)}},
    {"socket", {IS(0, AF_INET6), HAS(1, SOCKET_TYPE, SOCK_DGRAM)}},
    {"openat", {HAS(2, O_ACCMODE | O_CREAT | O_TRUNC | O_PATH, O_RDONLY)}},
    {"fcntl", {IS(1, F_GETFL)}},
    {"fcntl", {IS(1, F_SETFL), HAS(2, O_ASYNC, 0)}},
    {"fcntl", {IS(1, F_SETPIPE_SZ)}},
    {"ioctl", {IS(1, FIONREAD)}},
    {"ioctl", {IS(1, TIOCOUTQ)}},
};

int asb_confine_calls(struct asb_error *error)
{
    int result = asb_seclude_calls(calls, ASB_COUNT(calls), error);

    return result < 0 ? asb_fail_within(error, result, "the proxy") : 0;
}
