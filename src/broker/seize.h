/* Taking hold of a thread that is about to exec. */
#pragma once

#include "broker/call.h"

/* Returns whether the caller is now traced, and will stop whether its exec succeeds or fails. */
bool asb_seize(const struct asb_call *call);

/* The same for any thread, giving up on one that is in the middle of an exec. */
bool asb_seize_thread(pid_t thread);
