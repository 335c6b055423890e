/* Threads for calls that block, which can be woken out of them. */
#pragma once

#include "base/attributes.h"

#include <pthread.h>

/* Starts a thread with a small stack, which takes no signal but that of asb_thread_interrupt(). */
ASB_MUST_CHECK int asb_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* As asb_thread_start(), but it starts on asb_other_cores() if there are any. */
ASB_MUST_CHECK int asb_thread_start_apart(pthread_t *thread, void *(*run)(void *), void *context);

/*
 * Makes the call in which `thread` is blocked fail with EINTR. Set a flag first, and repeat until
 * the thread has seen it, since the signal may arrive just before the call.
 */
void asb_thread_interrupt(pthread_t thread);

/* Keeps asb_thread_interrupt() from this thread for the rest of its life. */
void asb_thread_shield(void);
