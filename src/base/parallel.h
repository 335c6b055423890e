/* Running one function on several cores. */
#pragma once

#include <stddef.h>

/*
 * Calls `work` on this thread and on up to `helpers` more, as far as there are cores, and waits for
 * all. The calls must share the work out themselves, since there may be just one. Helpers take no
 * signals, and have 256 KB of stack.
 */
void asb_parallel(void *(*work)(void *context), void *context, size_t helpers);
