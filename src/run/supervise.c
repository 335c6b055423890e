#include "run/supervise.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How long the warden has to end the jail by itself, and a reader to take the last output. */
enum {
    GRACE_MS = 2000
};

enum {
    SOURCE_WARDEN,
    SOURCE_SIGNALS,
    SOURCE_RELAYS,
    SOURCE_TERMINAL,
    SOURCE_COUNT
};

struct keeper {
    struct asb_supervision with;
    struct asb_message *outcome;
    int64_t deadline; /* 0 for none */
    bool stopping;
    bool suspending; /* we were sent SIGTSTP, and wait for the command to stop */
    bool ended;
    bool impatient;
};

int asb_supervise_signals(struct asb_error *error)
{
    static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH, SIGCONT};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < ASB_COUNT(passed_on); i++)
        sigaddset(&signals, passed_on[i]);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

    /* Blocked rather than ignored, which the command would inherit. Writes then simply fail. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    if (fd < 0 || sigprocmask(SIG_BLOCK, &signals, NULL) < 0)
        return asb_fail_system(error, errno, "cannot take over signals");
    return fd;
}

static void tell(const struct keeper *keeper, enum asb_message_kind kind, int value)
{
    asb_message_send(keeper->with.jail->channel, &(struct asb_message){kind, value});
}

static void attach(struct keeper *keeper)
{
    struct asb_terminal *terminal = &keeper->with.streams->terminal;

    terminal->attached = true;
    asb_terminal_take(terminal);
    terminal->deaf = !terminal->raw && asb_terminal_is_ours(terminal);
    tell(keeper, ASB_MESSAGE_FOREGROUND, 0);
}

/* Stops as the command did, so that the user's shell sees it. Returns once we are continued. */
static void suspend(struct keeper *keeper, int signal, bool whole_job)
{
    sigset_t stop;
    sigset_t before;

    asb_terminal_yield(&keeper->with.streams->terminal);
    sigemptyset(&stop);
    sigaddset(&stop, signal);
    kill(whole_job ? 0 : getpid(), signal);
    pthread_sigmask(SIG_UNBLOCK, &stop, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    /* The caller continues the command. A second SIGCONT could arrive after the next Ctrl-Z. */
    sigemptyset(&stop);
    sigaddset(&stop, SIGCONT);
    sigtimedwait(&stop, NULL, &(struct timespec){0});
}

static void on_suspended(struct keeper *keeper, int signal)
{
    struct asb_terminal *terminal = &keeper->with.streams->terminal;
    bool wants_terminal = terminal->outer >= 0 && (signal == SIGTTIN || signal == SIGTTOU);

    if (wants_terminal && !asb_terminal_is_ours(terminal))
        suspend(keeper, signal, true);
    else if (!wants_terminal && (terminal->raw || keeper->suspending))
        /* In raw mode Ctrl-Z reached only the command, so the rest of our job has yet to hear. */
        suspend(keeper, SIGTSTP, !keeper->suspending);
    else if (!wants_terminal)
        return;

    keeper->suspending = false;
    if (asb_terminal_is_ours(terminal) && (wants_terminal || terminal->attached))
        attach(keeper);
    else
        tell(keeper, ASB_MESSAGE_SIGNAL_GROUP, SIGCONT);
}

static void on_message(struct keeper *keeper)
{
    struct asb_message *outcome = keeper->outcome;

    if (asb_message_receive(keeper->with.jail->channel, outcome) < 0) {
        *outcome = (struct asb_message){.kind = ASB_MESSAGE_FAILED};
        asb_fail(&outcome->error, EPIPE, "the warden was killed, and the sandbox with it");
    }
    if (outcome->kind == ASB_MESSAGE_SUSPENDED)
        on_suspended(keeper, outcome->value);
    else
        keeper->ended = true;
    /* After an end by force, nothing waits for ever on a reader that has stalled. */
    if (keeper->ended)
        keeper->deadline = outcome->kind == ASB_MESSAGE_ENDED && !keeper->stopping
                               ? 0
                               : asb_clock_ms(CLOCK_MONOTONIC) + GRACE_MS;
}

static void on_signal(struct keeper *keeper, int signal)
{
    struct asb_terminal *terminal = &keeper->with.streams->terminal;

    switch (signal) {
    case SIGWINCH:
        asb_terminal_resize(terminal);
        break;
    case SIGCONT:
        /* If we were stopped without warning, the shell has had the terminal since. */
        asb_terminal_yield(terminal);
        asb_terminal_take(terminal);
        tell(keeper, ASB_MESSAGE_SIGNAL_GROUP, signal);
        break;
    case SIGUSR1:
    case SIGUSR2:
    case SIGALRM:
        tell(keeper, ASB_MESSAGE_SIGNAL, signal);
        break;
    default:
        keeper->suspending = signal == SIGTSTP;
        keeper->impatient |= keeper->ended && signal != SIGTSTP;
        tell(keeper, ASB_MESSAGE_SIGNAL_GROUP, signal);
        break;
    }
}

static void on_relay_ended(struct keeper *keeper)
{
    eventfd_t count;

    eventfd_read(keeper->with.output->wake, &count);
    if (keeper->ended || keeper->stopping || !asb_flow_is_over(keeper->with.output))
        return;
    keeper->stopping = true;
    keeper->deadline = asb_clock_ms(CLOCK_MONOTONIC) + GRACE_MS;
    tell(keeper, ASB_MESSAGE_STOP, 0);
}

static int timeout(const struct keeper *keeper, int wait)
{
    int64_t left = keeper->deadline - asb_clock_ms(CLOCK_MONOTONIC);

    if (keeper->deadline == 0 || (wait >= 0 && wait < left))
        return wait;
    return left < 0 ? 0 : left > INT32_MAX ? INT32_MAX : (int)left;
}

static void turn(struct keeper *keeper)
{
    struct asb_terminal *terminal = &keeper->with.streams->terminal;
    struct signalfd_siginfo signal;
    struct pollfd sources[SOURCE_COUNT] = {
        [SOURCE_WARDEN] = {keeper->ended ? -1 : keeper->with.jail->channel, POLLIN},
        [SOURCE_SIGNALS] = {keeper->with.signals, POLLIN},
        [SOURCE_RELAYS] = {keeper->with.output->wake, POLLIN},
        [SOURCE_TERMINAL] = {-1},
    };
    int wait = keeper->ended ? -1 : asb_terminal_interest(terminal, &sources[SOURCE_TERMINAL]);

    if (poll(sources, SOURCE_COUNT, timeout(keeper, wait)) < 0)
        return;
    if (!keeper->ended && asb_terminal_carry(terminal, &sources[SOURCE_TERMINAL]))
        attach(keeper);
    if (sources[SOURCE_SIGNALS].revents && read(keeper->with.signals, &signal, sizeof signal) > 0)
        on_signal(keeper, (int)signal.ssi_signo);
    if (sources[SOURCE_RELAYS].revents)
        on_relay_ended(keeper);
    if (sources[SOURCE_WARDEN].revents) {
        on_message(keeper);
    } else if (timeout(keeper, -1) == 0) {
        keeper->deadline = 0;
        keeper->impatient = keeper->ended;
        asb_jail_kill(keeper->with.jail);
    }
}

void asb_supervise(const struct asb_supervision *supervision, struct asb_message *outcome)
{
    struct keeper keeper = {.with = *supervision, .outcome = outcome};

    if (supervision->wall_ms > 0)
        keeper.deadline = asb_clock_ms(CLOCK_MONOTONIC) + supervision->wall_ms + GRACE_MS;
    tell(&keeper, ASB_MESSAGE_START, 0);
    while (!keeper.ended || (asb_streams_are_busy(supervision->streams) && !keeper.impatient))
        turn(&keeper);
    for (size_t i = 0; i < ASB_RELAY_COUNT; i++)
        asb_relay_stop(&supervision->streams->relays[i]);
    asb_terminal_yield(&supervision->streams->terminal);
}
