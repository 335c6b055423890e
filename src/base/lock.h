/*
 * A lock for a process, its threads and all that it forks, any of which may be killed while it
 * holds the lock. Unless somebody has to wait, taking and releasing it need no system call.
 *
 * A robust mutex would not do: it knows its owner by a thread id, and those repeat from one PID
 * namespace to the next.
 */
#pragma once

#include "base/attributes.h"

struct asb_lock;

ASB_MUST_CHECK int asb_lock_new(struct asb_lock **lock);

/* A fork that will use the lock must keep this open, and close no copy. It is close-on-exec. */
int asb_lock_descriptor(const struct asb_lock *lock);

/*
 * Waits until the holder has let go or died. Release it even after a failure, which leaves other
 * threads locked out, but not other processes. It is not recursive, and a fork does not hold it.
 */
ASB_MUST_CHECK int asb_lock_take(struct asb_lock *lock);
void asb_lock_release(struct asb_lock *lock);

/* Frees this process's *lock, which may be NULL, and clears it. */
void asb_lock_free(struct asb_lock **lock);
