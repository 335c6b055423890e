/* Where to run work that should overlap with this thread's. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

/*
 * The cores that this thread may use and is not on; false if there are none. The scheduler tends to
 * queue a new task behind its maker, so short work overlaps only if it starts on these.
 */
bool asb_other_cores(cpu_set_t *cores);

/*
 * Lets a thread that was started on those use ours too. It stays where it is, unless that core is
 * busy while ours falls idle, as it does once we wait for the thread.
 */
void asb_cores_unbind(pthread_t thread);

/* Both steps, for a process that we have just forked. */
void asb_cores_send_away(pid_t child);
