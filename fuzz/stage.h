/*
 * A real run in the fuzzer's folder, for requests to be made of. It has no jail and no network:
 * its commands do nothing, its sub-agents fail where they would be forked, and a path outside that
 * folder does not exist for it.
 */
#pragma once

#include "run/run.h"

/* In the run's environment. */
#define FUZZ_SECRET "correct-horse-battery-staple"

/* Its policy denies the first of these tools, and holds the second for a person. */
#define FUZZ_DENIED_TOOL "wipe"
#define FUZZ_HELD_TOOL "deploy"

/* It has no past, and is ready for asb_session_serve(). */
struct asb_run *fuzz_run_open(void);

/* Seals and frees it. Its receipt must verify and replay, and must not hold the secret. */
void fuzz_run_close(struct asb_run *run, int exit_code);
