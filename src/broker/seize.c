#include "broker/seize.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/time.h>

enum {
    SEIZE_PATIENCE_US = 10000
};

/* A signal handler can be told nothing safely: the sandbox may forge a signal's information. */
static sigjmp_buf *way_out(void)
{
    static sigjmp_buf place;

    return &place;
}

static void stop_waiting(int signal)
{
    siglongjmp(*way_out(), signal);
}

/*
 * PTRACE_SEIZE takes a lock that an exec in another thread holds until the threads that it has
 * killed are reaped, which may be up to us. The wait restarts after any signal, so only a jump
 * leaves it. SIGALRM is blocked at all other times, so the jump never cuts anything else short.
 */
static bool seize(pid_t thread, const struct asb_call *call)
{
    const struct timeval patience = {.tv_usec = SEIZE_PATIENCE_US};
    sigset_t alarm;

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stop_waiting}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){patience, patience}, NULL);
    if (sigsetjmp(*way_out(), true) == 0 || (call && asb_call_is_waiting(call))) {
        pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
        ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
        pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    /* Should the exec fail, this makes the thread stop all the same, to be let go. */
    return ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0;
}

bool asb_seize(const struct asb_call *call)
{
    return seize(call->thread, call);
}

bool asb_seize_thread(pid_t thread)
{
    return seize(thread, NULL);
}
