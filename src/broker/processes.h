/* The processes that the broker has met, so that each is introduced to the ledger once. */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <sys/types.h>

#define ASB_PROCESS_SLOTS 128

struct asb_process {
    pid_t pid;  /* 0 in an empty slot */
    int handle; /* a pidfd, which tells this process from a later one with its pid */
    bool introduced;
    char *former; /* the program that made its latest exec, if a rule needs to know */
};

/* A cache: a process whose slot is taken is simply met again. A zeroed one is empty. */
struct asb_processes {
    struct asb_process slots[ASB_PROCESS_SLOTS];
    pid_t last_pid; /* the process of the thread last asked about */
    pid_t maker;    /* the thread whose umask was last asked about, or 0 */
    int status;     /* then its file in /proc */
};

/* The pid of the process that `thread` belongs to, or a negative errno. */
ASB_MUST_CHECK pid_t asb_process_of(struct asb_processes *processes, pid_t thread);

/* The umask that `thread` has now, or a negative errno. */
ASB_MUST_CHECK int asb_thread_umask(struct asb_processes *processes, pid_t thread);

/* A shortcut, which is false for any thread but the first of its process. */
bool asb_process_is_introduced(const struct asb_processes *processes, pid_t pid);

/* NULL if it has gone. The result lasts until the next call. */
struct asb_process *asb_process_meet(struct asb_processes *processes, pid_t pid);

void asb_processes_release(struct asb_processes *processes);
