/* Child processes, held by pidfd. */
#pragma once

#include "base/attributes.h"

#include <stddef.h>
#include <sys/types.h>

/* Returns a pidfd for a child. If there is none to be had, the child is killed and collected. */
ASB_MUST_CHECK int asb_process_hold(pid_t child);

/* Waits for it to end, and kills it if it has not within `milliseconds`. */
void asb_process_await(int process, int milliseconds);

/* Waits for it to end, and returns its exit code, or 128 and its signal. */
int asb_process_collect(int process);

/* For a fork: closes all descriptors above 2 but `kept`, which it sorts and which may hold -1. */
ASB_MUST_CHECK int asb_close_all_but(int *kept, size_t count);
