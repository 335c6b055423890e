/* The proxy's queue of lookups, behind a getaddrinfo() that is as slow as the test likes. */
#include "egress/resolver.h"

#include <netdb.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    MORE_THAN_THREADS = 32
};

static sem_t answers;

__typeof__(getaddrinfo) __wrap_getaddrinfo;

int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    (void)name;
    (void)service;
    (void)hints;
    (void)found;
    sem_wait(&answers);
    return EAI_NONAME;
}

static void ignore(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    (void)events;
    (void)context;
}

static void abandoned_lookups_leave_the_queue_at_once(void **state)
{
    static struct event_base *base; /* lasts as long as the threads do */
    struct asb_lookup *kept[MORE_THAN_THREADS];

    (void)state;
    base = event_base_new();
    assert_int_equal(sem_init(&answers, 0, 0), 0);
    struct asb_resolver *resolver = asb_resolver_start(base);
    struct event *wakeup = evtimer_new(base, ignore, NULL);

    for (size_t i = 0; i < MORE_THAN_THREADS; i++)
        kept[i] = asb_lookup_start(resolver, "kept.test", wakeup);
    struct asb_lookup *middle = asb_lookup_start(resolver, "middle.test", wakeup);
    struct asb_lookup *end = asb_lookup_start(resolver, "end.test", wakeup);

    asb_lookup_abandon(resolver, middle);
    asb_lookup_abandon(resolver, end);
    assert_null(kept[MORE_THAN_THREADS - 1]->next);
    struct asb_lookup *later = asb_lookup_start(resolver, "later.test", wakeup);

    for (size_t i = 0; i < MORE_THAN_THREADS; i++)
        asb_lookup_abandon(resolver, kept[i]);
    for (size_t i = 0; i <= MORE_THAN_THREADS; i++)
        sem_post(&answers);
    while (!later->done)
        event_base_loop(base, EVLOOP_ONCE);
    assert_int_equal(later->status, EAI_NONAME);
    asb_lookup_abandon(resolver, later);
    event_free(wakeup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(abandoned_lookups_leave_the_queue_at_once)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
