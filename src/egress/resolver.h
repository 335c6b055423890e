/* Looks names up in the hosts file and DNS, on a few threads, so that the event loop never waits.
 */
#pragma once

#include "base/list.h"
#include "wire/host.h"

#include <event2/event.h>

enum {
    ASB_LOOKUP_ADDRESSES = 16
};

struct asb_resolver;

struct asb_lookup {
    bool done;  /* until then, nothing below may be read */
    int status; /* of getaddrinfo() */
    size_t count;
    struct asb_host addresses[ASB_LOOKUP_ADDRESSES]; /* best first, the families taking turns */

    char name[ASB_HOST_SIZE]; /* private from here on */
    struct event *wakeup;     /* NULL once it is abandoned */
    struct asb_lookup *next;
};

/* Call it before confinement: it lists the files that lookups will read. */
ASB_MUST_CHECK int asb_resolver_prepare(struct asb_list *files);

/* Returns once every thread is running, so that none needs to be made later. NULL on failure. */
struct asb_resolver *asb_resolver_start(struct event_base *base);

/* Activates `wakeup` when it is done. NULL without memory. */
struct asb_lookup *asb_lookup_start(struct asb_resolver *resolver, const char *name,
                                    struct event *wakeup);
/* Frees a lookup, now or when its thread has done with it. It may be NULL. */
void asb_lookup_abandon(struct asb_resolver *resolver, struct asb_lookup *lookup);
