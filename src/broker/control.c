/*
 * Calls that act on a process or on the kernel. Their targets are in registers, which no thread can
 * change, so an allowed call can be left to the kernel. We set SO_LINGER ourselves, as it is not.
 */
#include "base/cleanup.h"
#include "broker/gate.h"
#include "broker/handlers.h"
#include "broker/proc.h"

#include <fcntl.h>
#include <linux/ioprio.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Records a refusal, and returns `code` as the caller's errno. */
static int refuse(struct asb_call *call, const char *target, unsigned facts, int code)
{
    return asb_gate_act(call, ASB_ACTION_HOST_CONTROL, target, facts) == -EIO ? -EIO : -code;
}

static int refuse_process(struct asb_call *call, pid_t pid, unsigned facts)
{
    char target[64];

    snprintf(target, sizeof target, "%s %d", call->name, pid);
    return refuse(call, target, facts, EPERM);
}

int asb_serve_refused(struct asb_call *call)
{
    return refuse(call, call->name, (unsigned)asb_call_int(call, 1), asb_call_int(call, 0));
}

static int on_process(struct asb_call *call, pid_t pid, unsigned facts)
{
    struct asb_proc_stat stat;

    if (pid <= 0 || pid == call->thread || asb_proc_is_descendant(pid))
        return ASB_CALL_CONTINUE;
    return asb_proc_stat(pid, &stat) < 0 ? -ESRCH : refuse_process(call, pid, facts);
}

int asb_serve_on_process(struct asb_call *call)
{
    return on_process(call, asb_call_int(call, 0), 0);
}

static int on_group(struct asb_call *call, pid_t group, unsigned facts)
{
    struct asb_proc_stat stat;

    if (call->broker->setup.namespaces || asb_groups_have(&call->broker->groups, group))
        return ASB_CALL_CONTINUE;
    if (asb_proc_stat(group, &stat) < 0 || stat.group != group)
        return -ESRCH;
    return refuse_process(call, -group, facts);
}

struct broadcast {
    pid_t sender;
    int signal;
};

static int signal_other(void *context, pid_t pid)
{
    const struct broadcast *broadcast = context;

    if (pid != broadcast->sender)
        kill(pid, broadcast->signal);
    return 0;
}

/* Signal 0 only asks whether a process exists. */
static unsigned signal_facts(int signal)
{
    return signal == 0 ? ASB_FACT_ROUTINE : 0;
}

int asb_serve_kill(struct asb_call *call)
{
    pid_t target = asb_call_int(call, 0);
    int signal = asb_call_int(call, 1);
    unsigned facts = signal_facts(signal);

    if (target == -1) {
        struct broadcast broadcast = {asb_process_of(&call->broker->processes, call->thread),
                                      signal};

        return asb_proc_each_descendant(signal_other, &broadcast);
    }
    if (target == INT_MIN)
        return -ESRCH;
    return target < 0 ? on_group(call, -target, facts) : on_process(call, target, facts);
}

/* Another thread could swap the descriptor, so we send the signal ourselves. */
int asb_serve_pidfd_signal(struct asb_call *call)
{
    struct asb_proc_text information;
    char name[32];

    snprintf(name, sizeof name, "fdinfo/%d", asb_call_int(call, 0));
    if (asb_proc_read(call->thread, name, &information) < 0)
        return -EBADF;
    pid_t pid = (pid_t)asb_proc_field(&information, "Pid", 10);
    if (pid <= 0)
        return pid == 0 ? -EBADF : -ESRCH;
    if (asb_call_int(call, 3) != 0)
        return -EINVAL;
    int result = on_process(call, pid, signal_facts(asb_call_int(call, 1)));
    return result == ASB_CALL_CONTINUE ? asb_outcome(kill(pid, asb_call_int(call, 1))) : result;
}

int asb_serve_priority(struct asb_call *call)
{
    int process = call->number == SYS_ioprio_set ? IOPRIO_WHO_PROCESS : PRIO_PROCESS;

    /* A group or a user would take in the warden, or the user's other processes. */
    if (asb_call_int(call, 0) != process)
        return refuse(call, call->name, ASB_FACT_ROUTINE, EPERM);
    return on_process(call, asb_call_int(call, 1), 0);
}

int asb_serve_new_group(struct asb_call *call)
{
    struct asb_broker *broker = call->broker;
    pid_t pid = asb_call_int(call, 0);
    pid_t group = asb_call_int(call, 1);

    if (pid < 0 || group < 0)
        return ASB_CALL_CONTINUE;
    if (pid == 0)
        pid = asb_process_of(&broker->processes, call->thread);
    /* The warden's group is the only one in the session with no switch. */
    if (group != 0 && group != pid)
        return group == getpgrp() ? -EPERM : ASB_CALL_CONTINUE;
    if (!asb_proc_is_descendant(pid))
        return -ESRCH;
    int result = asb_groups_arm(&broker->groups, pid);
    return result < 0 ? result : ASB_CALL_CONTINUE;
}

/*
 * A terminal sends its input signal to the foreground job, and the sandbox can make that the
 * warden's. So the signal must be one that the warden blocks: libc keeps those before SIGRTMIN.
 */
static bool can_be_blocked(int signal)
{
    return signal != SIGKILL && signal != SIGSTOP && (signal <= SIGSYS || signal >= SIGRTMIN);
}

int asb_serve_fcntl(struct asb_call *call)
{
    int owner = asb_call_int(call, 2);
    char target[32];

    switch (asb_call_int(call, 1)) {
    case F_SETOWN: /* the owner gets a signal of the caller's choosing */
        if (owner == INT_MIN)
            return -EINVAL;
        return owner < 0 ? on_group(call, -owner, 0) : on_process(call, owner, 0);
    case F_SETOWN_EX: /* the same, with the owner in memory */
        return refuse(call, "fcntl F_SETOWN_EX", ASB_FACT_ROUTINE, EINVAL);
    case F_SETSIG:
        return can_be_blocked(asb_call_int(call, 2)) ? ASB_CALL_CONTINUE
                                                     : refuse(call, "fcntl F_SETSIG", 0, EINVAL);
    case F_SETLEASE: /* it would stall the user's own programs when they open the file */
        return refuse(call, "fcntl F_SETLEASE", ASB_FACT_ROUTINE, EINVAL);
    default: /* so would F_SETDELEG, and what is newer still we cannot judge */
        snprintf(target, sizeof target, "fcntl %d", asb_call_int(call, 1));
        return refuse(call, target, ASB_FACT_ROUTINE, EINVAL);
    }
}

/* It arrives only with FALLOC_FL_KEEP_SIZE, which RLIMIT_FSIZE overlooks. */
int asb_serve_fallocate(struct asb_call *call)
{
    const struct asb_policy *policy = call->broker->setup.context.policy;
    uint64_t limit = asb_file_size_limit(policy);
    uint64_t offset = call->operands[2];
    uint64_t length = call->operands[3];

    if (limit == 0 || (length <= limit && offset <= limit - length))
        return ASB_CALL_CONTINUE;
    asb_broker_record_limit(call->broker,
                            limit == policy->limits[ASB_LIMIT_FILE_BYTES].value
                                ? ASB_LIMIT_FILE_BYTES
                                : ASB_LIMIT_DISK_BYTES,
                            "a file could reserve no more space");
    return -EFBIG;
}

/*
 * Whoever closes a lingering socket last waits for as long as its owner chose, and the sandbox can
 * see to it that this is a keeper or a warden. So a socket may be reset on closing, but not linger.
 */
int asb_serve_setsockopt(struct asb_call *call)
{
    struct linger linger;

    if (asb_call_int(call, 1) != SOL_SOCKET || asb_call_int(call, 2) != SO_LINGER)
        return ASB_CALL_CONTINUE;
    if (asb_call_int(call, 4) < (int)sizeof linger)
        return -EINVAL;
    if (asb_memory_read(call->thread, call->operands[3], &linger, sizeof linger) < 0)
        return -EFAULT;
    ASB_AUTO_CLOSE int fd = asb_sockets_borrow(call, asb_call_int(call, 0));
    if (fd < 0)
        return fd == -EISCONN ? 0 : fd;
    linger.l_onoff = linger.l_onoff && linger.l_linger == 0;
    return asb_outcome(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger));
}

/*
 * splice(2), and sendfile(2) with no offset, hold a pipe's lock while they wait for a socket or a
 * terminal. A keeper that used or closed that pipe would wait too, deaf even to SIGKILL. EINVAL is
 * how the kernel tells a program to read and write instead, so there is nothing to record.
 */
int asb_serve_splice(struct asb_call *call)
{
    (void)call;
    return -EINVAL;
}

/* The filter allows what is known to be harmless. Some of the rest can change a read-only file. */
int asb_serve_ioctl(struct asb_call *call)
{
    unsigned request = (unsigned)asb_call_int(call, 1);
    char target[32];

    if (request == TIOCSTI || request == TIOCLINUX)
        return refuse(call, request == TIOCSTI ? "ioctl TIOCSTI" : "ioctl TIOCLINUX", 0, EPERM);
    snprintf(target, sizeof target, "ioctl %#x", request);
    return refuse(call, target, ASB_FACT_ROUTINE, ENOTTY);
}
