/* Calls that may block, each performed on a thread of its own so that the broker never does. */
#pragma once

#include "base/attributes.h"

#include <stddef.h>
#include <sys/socket.h>

#define ASB_MAX_HELD 256

struct asb_call;
struct asb_held_call;

/* A zeroed one is empty and ready. */
struct asb_held {
    struct asb_held_call *calls[ASB_MAX_HELD];
    size_t count;
};

/* Opens anew the FIFO behind `object`. Both functions copy their descriptors. */
ASB_MUST_CHECK int asb_hold_open(struct asb_call *call, int object, int flags);

/* Connects `socket` to `address`, or to the Unix socket behind `object` if that is NULL. */
ASB_MUST_CHECK int asb_hold_connect(struct asb_call *call, int socket, const void *address,
                                    socklen_t length, int object);

/* Returns a handler's result. It may block, but must give up when a call fails with EINTR. */
typedef int asb_held_task(const struct asb_call *call, int socket, int object, void *argument);

/*
 * Runs `task` with copies of the descriptors and of `size` bytes of `argument`. It cannot be done
 * twice, so the caller's signals wait for it.
 */
ASB_MUST_CHECK int asb_hold_task(struct asb_call *call, asb_held_task *task, int socket, int object,
                                 const void *argument, size_t size);

/* Collects the calls that have finished, and interrupts those whose callers have a signal. */
void asb_held_tend(struct asb_held *held);

/* Interrupts and collects them all. */
void asb_held_release(struct asb_held *held);
