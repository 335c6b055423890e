#include "base/parallel.h"

#include "base/cores.h"

#include <pthread.h>
#include <signal.h>

enum {
    HELPER_LIMIT = 15,
    STACK_SIZE = 256 << 10,
};

void asb_parallel(void *(*work)(void *context), void *context, size_t helpers)
{
    pthread_t threads[HELPER_LIMIT];
    pthread_attr_t attributes;
    cpu_set_t cores;
    sigset_t all;
    size_t count = 0;

    if (helpers > 0 && asb_other_cores(&cores) && pthread_attr_init(&attributes) == 0) {
        sigfillset(&all);
        pthread_attr_setsigmask_np(&attributes, &all);
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
        while (count < helpers && count < HELPER_LIMIT && count < (size_t)CPU_COUNT(&cores) &&
               pthread_create(&threads[count], &attributes, work, context) == 0)
            asb_cores_unbind(threads[count++]);
        pthread_attr_destroy(&attributes);
    }
    work(context);
    while (count > 0)
        pthread_join(threads[--count], NULL);
}
