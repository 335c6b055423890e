#include "base/thread.h"

#include "base/cores.h"

#include <signal.h>

enum {
    STACK_BYTES = 512 << 10,
    /* Ignored by default, so one that strays does no harm. */
    INTERRUPT = SIGURG,
};

static void do_nothing(int signal)
{
    (void)signal;
}

static int start(pthread_t *thread, void *(*run)(void *), void *context, const cpu_set_t *cores)
{
    pthread_attr_t attributes;
    sigset_t blocked;

    sigfillset(&blocked);
    sigdelset(&blocked, INTERRUPT);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (cores)
        pthread_attr_setaffinity_np(&attributes, sizeof *cores, cores);
    int result = pthread_attr_setsigmask_np(&attributes, &blocked);
    if (result == 0)
        result = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    if (result == 0 && cores)
        asb_cores_unbind(*thread);
    return -result;
}

int asb_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    return start(thread, run, context, NULL);
}

int asb_thread_start_apart(pthread_t *thread, void *(*run)(void *), void *context)
{
    cpu_set_t cores;

    return start(thread, run, context, asb_other_cores(&cores) ? &cores : NULL);
}

void asb_thread_interrupt(pthread_t thread)
{
    sigaction(INTERRUPT, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    pthread_kill(thread, INTERRUPT);
}

void asb_thread_shield(void)
{
    sigset_t interrupt;

    sigemptyset(&interrupt);
    sigaddset(&interrupt, INTERRUPT);
    pthread_sigmask(SIG_BLOCK, &interrupt, NULL);
}
