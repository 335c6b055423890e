/*
 * Carries one of a command's streams, scrubbed, counted and hashed. Each runs on
 * a thread of its own, since a write to the user's descriptor can block and we must not change its
 * flags.
 */
#pragma once

#include "crypto/sha256.h"
#include "scan/scrub.h"

#include <pthread.h>
#include <stdatomic.h>

/* What the relays of one direction share. */
struct asb_flow {
    const struct asb_scrubber *scrubber; /* NULL to pass everything */
    uint64_t limit;                      /* 0 for none */
    _Atomic uint64_t total;
    int wake;           /* an eventfd, written when a relay ends */
    atomic_bool paused; /* no write starts while this is set */
    atomic_int writers; /* how many may have started before it was */
};

/* Set the first five members of a zeroed relay. */
struct asb_relay {
    struct asb_flow *flow;
    int from; /* owned; -1 if the relay is not used */
    int to;
    bool owns_to;
    bool is_terminal; /* closing `from` would hang the command up, so it is drained instead */

    bool running;
    atomic_bool done;
    atomic_bool abandoned;
    pthread_t thread;
    struct asb_scrub_stream *scrub;
    struct asb_buffer scrubbed;
    struct asb_sha256 hash;
    uint64_t bytes;
    int failure; /* of a write, other than to a closed pipe */
};

ASB_MUST_CHECK int asb_relay_start(struct asb_relay *relay);

bool asb_relay_is_busy(const struct asb_relay *relay);

/* Ends it, abandoning what it has not written yet. */
void asb_relay_stop(struct asb_relay *relay);

void asb_relay_release(struct asb_relay *relay);

static inline bool asb_flow_is_over(const struct asb_flow *flow)
{
    return flow->limit != 0 && flow->total > flow->limit;
}
