#include "base/cores.h"

bool asb_other_cores(cpu_set_t *cores)
{
    int own = sched_getcpu();

    if (own < 0 || sched_getaffinity(0, sizeof *cores, cores) < 0)
        return false;
    CPU_CLR(own, cores);
    return CPU_COUNT(cores) > 0;
}

void asb_cores_unbind(pthread_t thread)
{
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        pthread_setaffinity_np(thread, sizeof cores, &cores);
}

void asb_cores_send_away(pid_t child)
{
    cpu_set_t cores;

    if (asb_other_cores(&cores) && sched_setaffinity(child, sizeof cores, &cores) == 0 &&
        sched_getaffinity(0, sizeof cores, &cores) == 0)
        sched_setaffinity(child, sizeof cores, &cores);
}
