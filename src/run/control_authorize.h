#pragma once

#include "run/counter.h"

/* Decides, records and counts an action that the sandbox says it is about to take. */
asb_request_handler asb_serve_authorize;

/*
 * The caller's pid as the sandbox sees it, or 0 if it has gone. This also records its
 * process.start, which must come before any event that names it.
 */
pid_t asb_caller_introduce(struct asb_run *run, const struct asb_caller *caller);
