/*
 * Freezes every thread of the jail, by holding it under ptrace. Unlike a stop by job control, no
 * SIGCONT or timer ends that, and the sandbox's parents hear nothing of it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A zeroed one has nothing frozen. */
struct asb_freezer {
    bool frozen;
    bool settled; /* no thread runs, and none has come or gone since the sweep before */
    int64_t since;
    uint64_t census; /* of the last sweep */

    struct asb_frozen {
        pid_t thread;
        int status;
    } * stops;
    size_t count;
};

/*
 * Takes hold of every thread that it finds. Repeat it, reaping in between, until `settled`. A
 * process that cannot be held, as under a debugger, is killed. Returns false if the jail will not
 * keep still, and must be emptied instead.
 */
bool asb_freezer_sweep(struct asb_freezer *freezer);

/* Notes a stop that waitid(2) reported, to be dealt with after the thaw. */
void asb_freezer_keep(struct asb_freezer *freezer, pid_t thread, int status);

void asb_freezer_release(struct asb_freezer *freezer);
