#include "jail/warden.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "broker/claims.h"
#include "broker/proc.h"
#include "jail/command.h"
#include "jail/confine.h"
#include "jail/host.h"
#include "jail/landlock.h"
#include "jail/meter.h"
#include "jail/namespaces.h"
#include "jail/sweep.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
    /* How often held calls and kept sockets are looked after, while there are any. */
    TICK_MS = 10,
    /* How often a jail is swept while it is being frozen, and then to be sure. */
    FREEZING_MS = 1,
    FROZEN_MS = 250,
    /* The sandbox can make children end or stop for ever, and the limits must have their turn. */
    MAX_REAPED_A_TURN = 64,
};

struct warden {
    struct asb_jail_plan *plan;
    int channel;
    int children; /* a signalfd for SIGCHLD */
    struct asb_view view;
    struct asb_command command;
    struct asb_broker *broker;
    struct asb_meter meter;
    int64_t next_tick;
    int64_t next_sweep;
    bool frozen; /* as the keeper has been told */

    bool over;
    bool orphaned; /* the keeper has died */
    struct asb_message outcome;
};

static int make_namespaces_usable(struct warden *warden, struct asb_error *error)
{
    struct asb_jail_plan *plan = warden->plan;
    int result = asb_namespaces_furnish(error);

    plan->broker.hidden = &warden->view.hidden;
    plan->broker.borrowed = &warden->view.borrowed;
    return result < 0 ? result : asb_namespaces_hide(plan, &warden->view, error);
}

/* The filter cannot be taken back, so unwatched reads need all hidden before the command starts. */
static void settle_reads(const struct warden *warden)
{
    struct asb_jail_plan *plan = warden->plan;
    struct asb_message shape = {ASB_MESSAGE_SHAPED};
    struct asb_error error;

    if (plan->broker.reads == ASB_READS_UNWATCHED &&
        (asb_sweep(plan, true, &error) < 0 || asb_namespaces_hide_warden(&error) < 0)) {
        plan->broker.reads = ASB_READS_WATCHED;
        shape.error = error;
    }
    shape.reads = plan->broker.reads;
    asb_message_send(warden->channel, &shape);
}

static int become_init(struct warden *warden, struct asb_error *error)
{
    int terminal = warden->plan->broker.terminal;
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    warden->children = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (warden->children < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || setsid() < 0 ||
        (terminal >= 0 && ioctl(terminal, TIOCSCTTY, 0) < 0) || chdir("/") < 0)
        return asb_fail_system(error, errno, "cannot start a session");
    prctl(PR_SET_NAME, "asb-warden");
    return 0;
}

/* In any other order the warden could not read the command's memory, or the command could ours. */
static int start_command(struct warden *warden, struct asb_error *error)
{
    struct asb_rulesets rulesets;
    int result = asb_landlock_build(warden->plan, &rulesets, error);

    if (result == 0)
        result = asb_confine_privileges(error);
    if (result == 0)
        result = asb_landlock_enter(rulesets.warden, error);
    if (result == 0)
        result = asb_command_start(warden->plan, rulesets.command, &warden->command, error);
    asb_close(&rulesets.warden);
    asb_close(&rulesets.command);
    return result;
}

static int start_broker(struct warden *warden, struct asb_error *error)
{
    struct asb_jail_plan *plan = warden->plan;
    struct rlimit files;

    /* The broker holds descriptors for the whole tree. The command has the user's limit by now. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    plan->broker.input = plan->streams[0];
    if (asb_host_check_proc(error) < 0 || asb_host_check_access(warden->command.pid, error) < 0)
        return -EPERM;
    int result = asb_broker_new(&plan->broker, warden->command.listener, warden->command.pid,
                                &warden->broker, error);
    for (size_t i = 0; i < ASB_COUNT(plan->streams); i++)
        asb_close(&plan->streams[i]);
    return result;
}

static int set_up(struct warden *warden)
{
    struct asb_error *error = &warden->outcome.error;
    int result = asb_confine_descriptors(warden->plan, warden->channel, error);

    warden->outcome.kind = ASB_MESSAGE_FAILED;
    if (result == 0 && warden->plan->broker.namespaces &&
        make_namespaces_usable(warden, error) < 0) {
        warden->outcome.kind = ASB_MESSAGE_NO_NAMESPACES;
        return -EPERM;
    }
    if (result == 0)
        result = become_init(warden, error);
    if (result < 0)
        return result;
    settle_reads(warden);
    result = start_command(warden, error);
    return result < 0 ? result : start_broker(warden, error);
}

static void end(struct warden *warden, enum asb_message_kind kind, int value)
{
    if (warden->over)
        return;
    warden->over = true;
    warden->outcome.kind = kind;
    warden->outcome.value = value;
}

static void signal_job(const struct warden *warden, int signal)
{
    pid_t job = getpgid(warden->command.pid);
    pid_t foreground = tcgetpgrp(warden->plan->broker.terminal);

    /* A shell inside has its own jobs, and the one at the terminal is the one that is meant. */
    if (signal == SIGINT && foreground > 0 && foreground != getpgrp())
        job = foreground;
    if (job > 0 && job != getpgrp())
        killpg(job, signal);
}

/* Returns the kind of the message. */
static enum asb_message_kind obey_keeper(struct warden *warden)
{
    int terminal = warden->plan->broker.terminal;
    struct asb_message message = {0};

    if (asb_message_receive(warden->channel, &message) < 0) {
        warden->orphaned = true;
        message.kind = ASB_MESSAGE_STOP;
    }
    switch (message.kind) {
    case ASB_MESSAGE_START:
        break;
    case ASB_MESSAGE_HEED:
        warden->frozen = false;
        warden->next_sweep = 0;
        break;
    case ASB_MESSAGE_SWEPT:
        asb_broker_swept(warden->broker, message.value, message.error.message);
        break;
    case ASB_MESSAGE_SIGNAL:
        kill(warden->command.pid, message.value);
        break;
    case ASB_MESSAGE_SIGNAL_GROUP:
        signal_job(warden, message.value);
        break;
    case ASB_MESSAGE_FOREGROUND:
        if (tcgetpgrp(terminal) == getpgrp())
            tcsetpgrp(terminal, getpgid(warden->command.pid));
        signal_job(warden, SIGCONT);
        break;
    default:
        end(warden, ASB_MESSAGE_ENDED, SIGKILL);
        break;
    }
    return message.kind;
}

/* A keeper that is stopped reads nothing, and has enough of these waiting already. */
static void report_suspension(const struct warden *warden, int signal)
{
    struct pollfd room = {.fd = warden->channel, .events = POLLOUT};

    if (poll(&room, 1, 0) > 0)
        asb_message_send(warden->channel, &(struct asb_message){ASB_MESSAGE_SUSPENDED, signal});
}

static void reap(struct warden *warden)
{
    struct signalfd_siginfo ignored;

    if (read(warden->children, &ignored, sizeof ignored) < 0)
        return;
    for (int count = 0; count < MAX_REAPED_A_TURN; count++) {
        siginfo_t child = {0};

        /* Unlike waitpid(2), this tells a stop under our trace from a stop by job control. */
        if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | __WALL) < 0 || !child.si_pid)
            return;
        if (child.si_code == CLD_TRAPPED)
            asb_broker_traced(warden->broker, child.si_pid, child.si_status);
        else if (child.si_pid != warden->command.pid)
            continue;
        else if (child.si_code == CLD_STOPPED)
            report_suspension(warden, child.si_status);
        else
            end(warden, ASB_MESSAGE_ENDED,
                child.si_code == CLD_EXITED ? W_EXITCODE(child.si_status, 0) : child.si_status);
    }
    raise(SIGCHLD);
}

static bool is_halted(const struct warden *warden)
{
    return asb_hotline_is_halted(&warden->plan->broker.line);
}

static int timeout(const struct warden *warden, bool unattended)
{
    int wait = asb_meter_timeout(&warden->meter);
    int most = unattended || asb_broker_waiting(warden->broker) ? TICK_MS : -1;

    if (is_halted(warden))
        most = warden->frozen ? FROZEN_MS : FREEZING_MS;
    return most >= 0 && (wait < 0 || wait > most) ? most : wait;
}

static void heed_line(struct warden *warden)
{
    if (!is_halted(warden)) {
        warden->frozen = false;
        asb_broker_thaw(warden->broker);
    } else if (!warden->over && asb_clock_ms(CLOCK_MONOTONIC) >= warden->next_sweep) {
        bool still = asb_broker_freeze(warden->broker);

        if (still && !warden->frozen)
            asb_message_send(warden->channel, &(struct asb_message){ASB_MESSAGE_FROZEN});
        warden->frozen = still;
        warden->next_sweep = asb_clock_ms(CLOCK_MONOTONIC) + (still ? FROZEN_MS : FREEZING_MS);
    }
}

static void do_rounds(struct warden *warden)
{
    heed_line(warden);
    if (asb_broker_waiting(warden->broker) && asb_clock_ms(CLOCK_MONOTONIC) >= warden->next_tick) {
        asb_broker_tick(warden->broker);
        warden->next_tick = asb_clock_ms(CLOCK_MONOTONIC) + TICK_MS;
    }
    const struct asb_error *failure = asb_broker_failure(warden->broker);
    if (failure) {
        warden->over = true;
        warden->outcome = (struct asb_message){.kind = ASB_MESSAGE_FAILED, .error = *failure};
    }
    if (asb_meter_check_files(&warden->meter))
        end(warden, ASB_MESSAGE_LIMIT, 0);
}

static void ask_for_sweep(const struct warden *warden)
{
    enum asb_sweep_need need = asb_broker_needs_sweep(warden->broker);

    if (need != ASB_SWEEP_NONE)
        asb_message_send(warden->channel, &(struct asb_message){ASB_MESSAGE_SWEEP, need});
}

static void serve(struct warden *warden)
{
    struct pollfd sources[] = {
        {.fd = warden->command.listener, .events = POLLIN},
        {.fd = warden->children, .events = POLLIN},
        {.fd = warden->channel, .events = POLLIN},
        {.fd = -1},
    };

    for (bool listening = true; !warden->over;) {
        ask_for_sweep(warden);
        bool unattended = asb_hotline_is_unattended(&warden->plan->broker.line);
        bool paused = unattended || is_halted(warden) || asb_broker_awaits_sweep(warden->broker);

        sources[0].fd = listening && !paused ? warden->command.listener : -1;
        sources[3] = (struct pollfd){.fd = asb_broker_mounts(warden->broker), .events = POLLPRI};
        nfds_t count = ASB_COUNT(sources) - (sources[3].fd < 0);
        if (poll(sources, count, timeout(warden, unattended)) < 0) {
            /* It will not mend, and a warden that cannot hear would hold the jail for ever. */
            if (errno != EINTR) {
                asb_fail_system(&warden->outcome.error, errno, "the warden cannot wait");
                end(warden, ASB_MESSAGE_FAILED, 0);
            }
            continue;
        }
        if (sources[3].revents)
            asb_broker_remounted(warden->broker);
        if (sources[1].revents)
            reap(warden);
        if ((sources[0].revents & POLLIN) && !is_halted(warden)) {
            asb_broker_serve(warden->broker);
            asb_meter_rouse(&warden->meter);
        } else if (sources[0].revents == POLLHUP) {
            listening = false;
        }
        if (sources[2].revents)
            obey_keeper(warden);
        do_rounds(warden);
    }
}

static int kill_child(void *context, pid_t child)
{
    (void)context;
    kill(child, SIGKILL);
    return 0;
}

static void empty_jail(struct warden *warden)
{
    if (warden->broker)
        asb_broker_kill_all(warden->broker);
    /* That should have been all. Whatever is left becomes our child in the end. */
    for (pid_t child; (child = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (child == 0) {
            asb_proc_each_child(getpid(), kill_child, NULL);
            waitpid(-1, NULL, __WALL);
        }
    }
}

static void settle(struct warden *warden)
{
    struct asb_message *outcome = &warden->outcome;
    int exec_error = asb_command_exec_error(&warden->command);
    const struct asb_limit *limits = warden->plan->broker.context.policy->limits;
    bool over = asb_meter_finish(&warden->meter, &outcome->spent);

    if (outcome->kind == ASB_MESSAGE_ENDED && exec_error != 0)
        *outcome = (struct asb_message){ASB_MESSAGE_NOT_STARTED, exec_error, outcome->spent};
    if (outcome->kind == ASB_MESSAGE_ENDED &&
        (over || (outcome->value == SIGXFSZ && limits[ASB_LIMIT_FILE_BYTES].value)))
        outcome->kind = ASB_MESSAGE_LIMIT;
}

void asb_warden_run(struct asb_jail_plan *plan, int channel)
{
    struct warden warden = {.plan = plan, .channel = channel};
    bool started = false;

    if (set_up(&warden) == 0) {
        asb_message_send(channel, &(struct asb_message){ASB_MESSAGE_READY, warden.command.pid});
        started = obey_keeper(&warden) == ASB_MESSAGE_START &&
                  asb_meter_start(&warden.meter, plan, warden.broker, warden.command.pid,
                                  &warden.outcome.error) == 0;
    }
    if (started)
        serve(&warden);
    empty_jail(&warden);
    if (started)
        settle(&warden);
    asb_broker_free(&warden.broker);
    if (warden.orphaned)
        asb_claims_clear(plan->broker.claims, NULL, NULL);
    asb_message_send(channel, &warden.outcome);
    _exit(EXIT_SUCCESS);
}
