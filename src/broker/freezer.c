#include "broker/freezer.h"

#include "base/clock.h"
#include "base/file.h"
#include "broker/proc.h"
#include "broker/seize.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>

enum {
    /* A thread in the middle of an exec cannot be seized, but only for a moment. */
    SEIZE_PATIENCE_MS = 500,
    /* A call may wait for a lock or the disk. The parent of a vfork looks the same, for ever. */
    WAIT_PATIENCE_MS = 1000,
    SETTLE_PATIENCE_MS = 3000,
};

struct sweep {
    int64_t age;
    uint64_t census;
    bool moving;
    bool waiting;
};

static bool is_debugged(pid_t thread)
{
    struct asb_proc_text status;

    return asb_proc_read(thread, "status", &status) == 0 &&
           asb_proc_field(&status, "TracerPid", 10) != 0;
}

static int hold_thread(void *context, int folder, const struct dirent *entry)
{
    struct sweep *sweep = context;
    pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
    struct asb_proc_stat stat = {.state = 'R'};
    bool found = asb_proc_stat(thread, &stat) == 0;

    (void)folder;
    sweep->census = sweep->census * 1000003 + (uint64_t)thread;
    /* Once interrupted it will not get back to its own code, but it may be finishing a call. */
    sweep->moving |= stat.state == 'R';
    sweep->waiting |= stat.state == 'D';
    if (!found || stat.state == 'Z' || ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0)
        return 0;
    sweep->moving = true;
    if (!asb_seize_thread(thread) && (is_debugged(thread) || sweep->age > SEIZE_PATIENCE_MS))
        kill(thread, SIGKILL);
    return 0;
}

static int hold_process(void *context, pid_t pid)
{
    struct sweep *sweep = context;
    char folder[32];

    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    sweep->moving |= asb_each_entry(AT_FDCWD, folder, hold_thread, sweep) < 0;
    return 0;
}

bool asb_freezer_sweep(struct asb_freezer *freezer)
{
    int64_t now = asb_clock_ms(CLOCK_MONOTONIC);

    if (!freezer->frozen || freezer->settled)
        freezer->since = now;
    struct sweep sweep = {.age = now - freezer->since};

    sweep.moving |= asb_proc_each_descendant(hold_process, &sweep) < 0;
    sweep.moving |= sweep.waiting && !freezer->settled && sweep.age < WAIT_PATIENCE_MS;
    freezer->settled = freezer->frozen && !sweep.moving && sweep.census == freezer->census;
    freezer->frozen = true;
    freezer->census = sweep.census;
    return freezer->settled || sweep.age < SETTLE_PATIENCE_MS;
}

void asb_freezer_keep(struct asb_freezer *freezer, pid_t thread, int status)
{
    if (asb_array_grow(&freezer->stops, freezer->count, sizeof *freezer->stops) < 0)
        kill(thread, SIGKILL);
    else
        freezer->stops[freezer->count++] = (struct asb_frozen){thread, status};
}

void asb_freezer_release(struct asb_freezer *freezer)
{
    free(freezer->stops);
    *freezer = (struct asb_freezer){0};
}
