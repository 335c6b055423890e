#include "jail/host.h"

#include "base/cleanup.h"
#include "broker/address.h"
#include "broker/call.h"
#include "jail/filter.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define YAMA_ADVICE "kernel.yama.ptrace_scope must be 0 or 1, and a container must allow ptrace"

int asb_host_check_access(int child, struct asb_error *error)
{
    /* A fork has this variable at the same address. */
    static const char sample = 1;
    char copy = 0;

    if (asb_memory_read(child, (uintptr_t)&sample, &copy, sizeof copy) < 0)
        return asb_fail(error, EPERM, "cannot read a child's memory: " YAMA_ADVICE);
    return 0;
}

static int check_filter(struct asb_error *error)
{
    int status = 1;
    pid_t child = fork();

    if (child == 0) {
        int listener = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0
                           ? -errno
                           : asb_filter_install(ASB_CONTAINED_NOTHING, error);

        _exit(listener < 0 ? -listener : 0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        return asb_fail_system(error, child < 0 ? errno : WEXITSTATUS(status),
                               "seccomp cannot hand calls to a broker, which needs Linux 6.1 and "
                               "no other such sandbox around this one");
    return 0;
}

int asb_host_check_broker(struct asb_error *error)
{
    int result = check_filter(error);
    pid_t child = result < 0 ? -1 : fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    if (child < 0)
        return result < 0 ? result : asb_fail_system(error, errno, "cannot start a process");
    result = asb_host_check_access(child, error);
    if (result == 0 && ptrace(PTRACE_SEIZE, child, 0, 0) < 0)
        result = asb_fail(error, EPERM, "cannot trace a child: " YAMA_ADVICE);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return result;
}

int asb_host_check_proc(struct asb_error *error)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    if (access(path, R_OK) < 0)
        return asb_fail(error, ENOENT,
                        "/proc must be mounted for this PID namespace, by a kernel "
                        "with CONFIG_PROC_CHILDREN");
    return 0;
}

int asb_host_check_listeners(struct asb_error *error)
{
    struct asb_address address = {.four = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}},
                                  .length = sizeof address.four};
    ASB_AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint64_t cookie;

    if (fd < 0 || bind(fd, &address.any, address.length) < 0 || listen(fd, 1) < 0 ||
        getsockname(fd, &address.any, &address.length) < 0)
        return asb_fail_system(error, errno, "cannot listen on loopback");
    if (asb_address_listener(&address, &cookie) < 0)
        return asb_fail(error, ENOSYS,
                        "without the kernel's tcp_diag module, a command cannot "
                        "connect to its own servers: modprobe tcp_diag");
    return 0;
}
