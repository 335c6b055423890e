#include "jail/census.h"

#include "base/file.h"
#include "broker/proc.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Columns of /proc/sysvipc/shm, from 0. */
    COLUMN_CREATOR = 4,
    COLUMN_RESIDENT = 14,
    COLUMN_SWAPPED = 15,
};

static int find_other_thread(void *context, int folder, const struct dirent *entry)
{
    pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

    (void)folder;
    return thread == *(const pid_t *)context ? 0 : thread;
}

/* A process whose first thread has ended shows its memory only through another. */
static pid_t living_thread(pid_t pid, const struct asb_proc_stat *stat)
{
    char folder[32];

    if (stat->state != 'Z')
        return pid;
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    int thread = asb_each_entry(AT_FDCWD, folder, find_other_thread, &pid);
    return thread > 0 ? thread : pid;
}

static void count_memory(struct asb_census *census, pid_t thread)
{
    static const char *const fields[2][4] = {
        {"status", "RssAnon", "VmSwap", "RssShmem"},
        {"smaps_rollup", "Pss_Anon", "SwapPss", "Pss_Shmem"},
    };
    const char *const *names = fields[census->memory == ASB_CENSUS_EXACT];
    struct asb_proc_text text;

    /* A process that cannot be inspected is charged in full. */
    if (asb_proc_read(thread, names[0], &text) < 0) {
        names = fields[0];
        if (asb_proc_read(thread, names[0], &text) < 0)
            return;
    }
    census->private_bytes +=
        (asb_proc_field(&text, names[1], 10) + asb_proc_field(&text, names[2], 10)) << 10;
    census->shared_bytes += asb_proc_field(&text, names[3], 10) << 10;
}

static int is_in_vfork(void *context, int folder, const struct dirent *entry)
{
    pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
    struct asb_proc_text call;
    struct asb_proc_stat stat;
    char *flags;

    (void)context;
    (void)folder;
    /* A thread that a debugger holds at the start of the call is in another state. */
    if (asb_proc_stat(thread, &stat) < 0 || stat.state != 'D' ||
        asb_proc_read(thread, "syscall", &call) < 0)
        return false;
    long number = strtol(call.data, &flags, 10);
#ifdef SYS_vfork
    if (number == SYS_vfork)
        return true;
#endif
    return number == SYS_clone &&
           (strtoul(flags, NULL, 16) & (CLONE_VM | CLONE_VFORK | CLONE_THREAD)) ==
               (CLONE_VM | CLONE_VFORK);
}

/* Until it execs, the child of a vfork shows all its parent's memory as its own. */
static bool has_lent_memory(pid_t pid)
{
    char folder[32];

    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    return asb_each_entry(AT_FDCWD, folder, is_in_vfork, NULL) > 0;
}

static int count_process(void *context, pid_t pid)
{
    struct asb_census *census = context;
    struct asb_proc_stat stat;

    if (asb_proc_stat(pid, &stat) < 0)
        return 0;
    census->ticks += stat.own_ticks + stat.reaped_ticks;
    census->threads += stat.threads;
    if (census->memory == ASB_CENSUS_ROUGH ||
        (census->memory == ASB_CENSUS_EXACT && !has_lent_memory(pid)))
        count_memory(census, living_thread(pid, &stat));
    return ++census->processes > census->most_processes && census->most_processes != 0;
}

int asb_census_take(struct asb_census *census)
{
    int result = asb_proc_each_descendant(count_process, census);

    return result < 0 ? result : 0;
}

uint64_t asb_census_segments(bool namespaces)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer table = {0};
    uint64_t bytes = 0;

    /* A kernel without System V objects has no such file. */
    if (asb_read_file(AT_FDCWD, "/proc/sysvipc/shm", &table) < 0 || !table.data)
        return 0;
    for (char *row = strchr(table.data, '\n'); row && row[1]; row = strchr(row, '\n')) {
        uint64_t columns[COLUMN_SWAPPED + 1];

        row++;
        for (size_t i = 0; i < ASB_COUNT(columns); i++)
            columns[i] = strtoull(row, &row, 10);
        /* Without namespaces, the broker makes every segment. */
        if (namespaces || columns[COLUMN_CREATOR] == (uint64_t)getpid())
            bytes += columns[COLUMN_RESIDENT] + columns[COLUMN_SWAPPED];
    }
    return bytes;
}
