/* What the proxy gives up before it reads a byte from anyone. */
#pragma once

#include "base/error.h"
#include "base/list.h"

/*
 * Drops all capabilities for good, hides the process's memory, and leaves only `files` readable
 * and nothing writable. It binds this thread and those that it starts afterwards.
 */
ASB_MUST_CHECK int asb_confine_access(const struct asb_list *files, struct asb_error *error);

/* Leaves every thread only the calls that relaying needs: no exec, fork, listen or Unix socket. */
ASB_MUST_CHECK int asb_confine_calls(struct asb_error *error);
