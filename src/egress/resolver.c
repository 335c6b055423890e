#include "egress/resolver.h"

#include "base/thread.h"

#include <errno.h>
#include <netdb.h>
#include <nss.h>
#include <resolv.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    THREADS = 8
};

struct asb_resolver {
    pthread_mutex_t lock; /* over the lists, and each lookup's `wakeup` */
    pthread_cond_t work;
    sem_t started;
    struct asb_lookup *waiting;
    struct asb_lookup **last;
    struct asb_lookup *finished;
    int bell;
};

int asb_resolver_prepare(struct asb_list *files)
{
    static const char *const paths[] = {"/etc/resolv.conf", "/etc/hosts", "/etc/host.conf",
                                        "/etc/gai.conf", "/etc/nsswitch.conf"};

    /*
     * Other sources would load modules and call daemons. And Landlock's rule is for the file that
     * is there now: once that was replaced, a reload would find no server at all.
     */
    if (__nss_configure_lookup("hosts", "files dns") < 0 ||
        setenv("RES_OPTIONS", "no-reload", 1) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < ASB_COUNT(paths); i++)
        if (asb_list_add(files, paths[i]) < 0)
            return -ENOMEM;
    return 0;
}

/* Adds the first address from `entry` on that is, or is not, of `family`. Returns the rest. */
static const struct addrinfo *take_next(struct asb_lookup *lookup, const struct addrinfo *entry,
                                        int family, bool same)
{
    char text[NI_MAXHOST];
    struct asb_error ignored;

    while (entry && (entry->ai_family == family) != same)
        entry = entry->ai_next;
    if (!entry || lookup->count == ASB_LOOKUP_ADDRESSES)
        return NULL;
    if (!getnameinfo(entry->ai_addr, entry->ai_addrlen, text, sizeof text, NULL, 0,
                     NI_NUMERICHOST) &&
        asb_host_parse(text, strlen(text), &lookup->addresses[lookup->count], &ignored) == 0)
        lookup->count++;
    return entry->ai_next;
}

static void resolve(struct asb_lookup *lookup)
{
    struct addrinfo *found;

    /* With a search domain after it, a name would be another than the one that was allowed. */
    if (strchr(lookup->name, '.'))
        _res.options &= ~(unsigned long)RES_DNSRCH;
    else
        _res.options |= RES_DNSRCH;
    lookup->status =
        getaddrinfo(lookup->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (lookup->status != 0)
        return;
    for (const struct addrinfo *best = found, *other = found; best || other;) {
        best = take_next(lookup, best, found->ai_family, true);
        other = take_next(lookup, other, found->ai_family, false);
    }
    freeaddrinfo(found);
    if (lookup->count == 0)
        lookup->status = EAI_NODATA;
}

/* `link` is what points to it in the queue. */
static struct asb_lookup *dequeue(struct asb_resolver *resolver, struct asb_lookup **link)
{
    struct asb_lookup *lookup = *link;

    *link = lookup->next;
    if (!*link)
        resolver->last = link;
    return lookup;
}

static void *work(void *context)
{
    struct asb_resolver *resolver = context;

    res_init();
    sem_post(&resolver->started);
    pthread_mutex_lock(&resolver->lock);
    for (;;) {
        while (!resolver->waiting)
            pthread_cond_wait(&resolver->work, &resolver->lock);

        struct asb_lookup *lookup = dequeue(resolver, &resolver->waiting);

        pthread_mutex_unlock(&resolver->lock);
        resolve(lookup);
        pthread_mutex_lock(&resolver->lock);
        lookup->next = resolver->finished;
        resolver->finished = lookup;
        eventfd_write(resolver->bell, 1);
    }
    return NULL;
}

static void collect(evutil_socket_t bell, short events, void *context)
{
    struct asb_resolver *resolver = context;
    eventfd_t rings;

    (void)events;
    eventfd_read(bell, &rings);
    pthread_mutex_lock(&resolver->lock);
    while (resolver->finished) {
        struct asb_lookup *lookup = resolver->finished;

        resolver->finished = lookup->next;
        lookup->done = true;
        if (lookup->wakeup)
            event_active(lookup->wakeup, EV_TIMEOUT, 0);
        else
            free(lookup);
    }
    pthread_mutex_unlock(&resolver->lock);
}

/* A resolver lasts as long as the process, which ends if this fails. */
struct asb_resolver *asb_resolver_start(struct event_base *base)
{
    struct asb_resolver *resolver = malloc(sizeof *resolver);

    if (!resolver)
        return NULL;
    *resolver = (struct asb_resolver){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                      .last = &resolver->waiting,
                                      .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

    struct event *rung = event_new(base, resolver->bell, EV_READ | EV_PERSIST, collect, resolver);

    if (resolver->bell < 0 || !rung || event_add(rung, NULL) < 0 ||
        sem_init(&resolver->started, 0, 0) < 0)
        return NULL;
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;

        if (asb_thread_start(&thread, work, resolver) < 0)
            return NULL;
    }
    for (int running = 0; running < THREADS;)
        running += sem_wait(&resolver->started) == 0;
    return resolver;
}

struct asb_lookup *asb_lookup_start(struct asb_resolver *resolver, const char *name,
                                    struct event *wakeup)
{
    struct asb_lookup *lookup = calloc(1, sizeof *lookup);

    if (!lookup)
        return NULL;
    snprintf(lookup->name, sizeof lookup->name, "%s", name);
    lookup->wakeup = wakeup;
    pthread_mutex_lock(&resolver->lock);
    *resolver->last = lookup;
    resolver->last = &lookup->next;
    pthread_cond_signal(&resolver->work);
    pthread_mutex_unlock(&resolver->lock);
    return lookup;
}

void asb_lookup_abandon(struct asb_resolver *resolver, struct asb_lookup *lookup)
{
    if (!lookup || lookup->done) {
        free(lookup);
        return;
    }
    struct asb_lookup **link = &resolver->waiting;

    pthread_mutex_lock(&resolver->lock);
    lookup->wakeup = NULL;
    /* While slow servers hold every thread, the queue must not outgrow the open connections. */
    while (*link && *link != lookup)
        link = &(*link)->next;
    if (*link)
        free(dequeue(resolver, link));
    pthread_mutex_unlock(&resolver->lock);
}
