#include "jail/jail.h"

#include "base/cleanup.h"
#include "base/process.h"
#include "jail/sweep.h"
#include "jail/warden.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

void asb_message_send(int channel, const struct asb_message *message)
{
    (void)TEMP_FAILURE_RETRY(send(channel, message, sizeof *message, MSG_NOSIGNAL));
}

int asb_message_receive(int channel, struct asb_message *message)
{
    ssize_t size = TEMP_FAILURE_RETRY(recv(channel, message, sizeof *message, 0));

    /* A peer that closed with messages unread shows as a reset, ahead of what it had sent. */
    if (size < 0 && errno == ECONNRESET)
        size = recv(channel, message, sizeof *message, 0);
    message->error.message[sizeof message->error.message - 1] = '\0';
    return size == sizeof *message ? 0 : -EPIPE;
}

/*
 * A PID namespace takes in only the children of the process that makes it, so this process forks
 * the warden, tells the keeper its pid and leaves. fork(3), unlike a bare clone, keeps libc sound.
 */
static _Noreturn void enter_namespaces(struct asb_jail_plan *plan, int channel, int pid_pipe)
{
    struct asb_message message = {.kind = ASB_MESSAGE_NO_NAMESPACES};
    pid_t warden = -1;

    plan->broker.host_root = open("/", O_PATH | O_CLOEXEC);
    if (asb_nest_enter(plan->nest, &message.error) == 0) {
        warden = fork();
        if (warden == 0)
            asb_warden_run(plan, channel);
        asb_fail_system(&message.error, errno, "cannot start a process in the namespaces");
    }
    if (warden < 0)
        asb_message_send(channel, &message);
    _exit(write(pid_pipe, &warden, sizeof warden) < 0);
}

/* Returns the warden's pid, 0 if it has said why there is none, or a negative errno. */
static pid_t fork_warden(const struct asb_jail_plan *given, int channel)
{
    struct asb_jail_plan plan = *given;
    int ends[2] = {-1, -1};
    pid_t warden = -1;

    if (plan.broker.namespaces && pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    ASB_AUTO_CLOSE int reader = ends[0];
    ASB_AUTO_CLOSE int writer = ends[1];
    pid_t child = fork();
    if (child == 0 && plan.broker.namespaces)
        enter_namespaces(&plan, channel, writer);
    if (child == 0)
        asb_warden_run(&plan, channel);
    if (child < 0 || !plan.broker.namespaces)
        return child < 0 ? -errno : child;

    /* Once that process has gone, the warden is our own child, and its pid cannot be reused. */
    asb_close(&writer);
    waitpid(child, NULL, 0);
    return read(reader, &warden, sizeof warden) == sizeof warden && warden > 0 ? warden : 0;
}

int asb_jail_spawn(const struct asb_jail_plan *plan, struct asb_jail *jail, struct asb_error *error)
{
    int ends[2];

    *jail = (struct asb_jail){
        .channel = -1, .warden = -1, .namespaces = plan->broker.namespaces, .plan = plan};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return asb_fail_system(error, errno, "cannot start the warden");
    jail->channel = ends[0];
    ASB_AUTO_CLOSE int theirs = ends[1];
    pid_t warden = fork_warden(plan, theirs);
    jail->warden_pid = warden;
    if (warden > 0)
        warden = jail->warden = asb_process_hold(warden);
    return warden < 0 ? asb_fail_system(error, warden, "cannot start the warden") : 0;
}

/* Takes the `result` of receiving a message, which should be of that kind. */
static int expect(int result, const struct asb_message *message, enum asb_message_kind kind,
                  struct asb_error *error)
{
    if (result < 0)
        return asb_fail(error, EPIPE, "the warden died while it was setting the sandbox up");
    *error = message->error;
    return message->kind == kind ? 0 : -EPERM;
}

int asb_jail_await_shape(struct asb_jail_plan *plan, struct asb_jail *jail, struct asb_error *error)
{
    struct asb_message message = {0};
    int result = asb_message_receive(jail->channel, &message);

    /* Some hosts kill a process that tries, so silence counts as a no as well. */
    if (jail->namespaces && (result < 0 || message.kind == ASB_MESSAGE_NO_NAMESPACES)) {
        asb_jail_release(jail);
        plan->broker.namespaces = false;
        plan->broker.reads = ASB_READS_STRICT;
        result = asb_jail_spawn(plan, jail, error);
        if (result < 0)
            return result;
        result = asb_message_receive(jail->channel, &message);
    }
    result = expect(result, &message, ASB_MESSAGE_SHAPED, error);
    if (result == 0)
        plan->broker.reads = message.reads;
    return result;
}

int asb_jail_await_ready(struct asb_jail *jail, struct asb_error *error)
{
    struct asb_message message = {0};
    int result =
        expect(asb_message_receive(jail->channel, &message), &message, ASB_MESSAGE_READY, error);

    if (result == 0)
        jail->command = message.value;
    return result;
}

/* The warden has no capabilities left. This process is outside the PID namespace, out of reach. */
static _Noreturn void become_sweeper(const struct asb_jail *jail, pid_t keeper, bool first)
{
    struct asb_jail_plan plan = *jail->plan;
    struct asb_message answer = {.kind = ASB_MESSAGE_SWEPT};
    int kept[] = {jail->channel, jail->warden, plan.broker.claims};

    answer.value = asb_close_all_but(kept, ASB_COUNT(kept));
    plan.broker.host_root = open("/", O_PATH | O_CLOEXEC);
    if (answer.value < 0 || setns(jail->warden, CLONE_NEWUSER | CLONE_NEWNS) < 0)
        answer.value = asb_fail_system(&answer.error, errno, "cannot join the jail's namespaces");
    /* The warden would not learn of the keeper's death while we hold the channel. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != keeper)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, "asb-sweeper");
    if (answer.value == 0)
        answer.value = asb_sweep(&plan, first, &answer.error);
    asb_message_send(jail->channel, &answer);
    _exit(EXIT_SUCCESS);
}

static void dismiss_sweeper(struct asb_jail *jail)
{
    if (jail->sweeper > 0) {
        kill(jail->sweeper, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(jail->sweeper, NULL, 0));
    }
    jail->sweeper = 0;
}

void asb_jail_sweep(struct asb_jail *jail, enum asb_sweep_need need)
{
    struct asb_message answer = {.kind = ASB_MESSAGE_SWEPT};
    pid_t keeper = getpid();

    dismiss_sweeper(jail);
    jail->sweeper = fork();
    if (jail->sweeper == 0)
        become_sweeper(jail, keeper, need == ASB_SWEEP_FIRST);
    if (jail->sweeper > 0)
        return;
    answer.value = asb_fail_system(&answer.error, errno, "cannot start a sweep");
    asb_message_send(jail->channel, &answer);
}

void asb_jail_kill(const struct asb_jail *jail)
{
    syscall(SYS_pidfd_send_signal, jail->warden, SIGKILL, NULL, 0);
}

void asb_jail_release(struct asb_jail *jail)
{
    dismiss_sweeper(jail);
    if (jail->channel >= 0)
        asb_message_send(jail->channel, &(struct asb_message){.kind = ASB_MESSAGE_STOP});
    if (jail->warden >= 0)
        asb_process_collect(jail->warden);
    asb_close(&jail->channel);
    asb_close(&jail->warden);
}
