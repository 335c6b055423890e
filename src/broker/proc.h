/* Reading /proc. */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct asb_proc_text {
    char data[8192];
};

struct asb_proc_stat {
    char state;
    pid_t parent;
    pid_t group;
    dev_t terminal;
    uint64_t threads;
    uint64_t own_ticks;    /* of processor time */
    uint64_t reaped_ticks; /* of the children it has waited for */
    uint64_t born;
};

/* The name under which this process can open or change its own descriptor `fd` anew. */
struct asb_fd_path {
    char text[32];
};
struct asb_fd_path asb_fd_path(int fd);

/* Reads the start of /proc/PID/NAME. */
ASB_MUST_CHECK int asb_proc_read(pid_t pid, const char *name, struct asb_proc_text *text);

/* The same in two steps. `fd` may be the first one's failure, which the second returns. */
ASB_MUST_CHECK int asb_proc_open(pid_t pid, const char *name);
ASB_MUST_CHECK int asb_proc_read_afresh(int fd, struct asb_proc_text *text);

/* The number after "NAME:" at the start of any line but the first, or 0. */
uint64_t asb_proc_field(const struct asb_proc_text *text, const char *name, int base);

ASB_MUST_CHECK int asb_proc_stat(pid_t pid, struct asb_proc_stat *stat);

/*
 * Visits until `visit` returns non-zero, and returns that. It fails if this process lacks the
 * memory or descriptors to look.
 */
typedef int asb_pid_visitor(void *context, pid_t pid);
int asb_proc_each_child(pid_t parent, asb_pid_visitor *visit, void *context);

/* The same for every descendant of this process, parents first. One that moves may be missed. */
int asb_proc_each_descendant(asb_pid_visitor *visit, void *context);

/* Whether the process or thread `pid` descends from this process. */
bool asb_proc_is_descendant(pid_t pid);
