#include "broker/processes.h"

#include "base/cleanup.h"
#include "broker/proc.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

pid_t asb_process_of(struct asb_processes *processes, pid_t thread)
{
    struct asb_proc_text status;

    /* Signal 0 only checks that the pair exists, at a twentieth of the cost of reading /proc. */
    if (tgkill(thread, thread, 0) == 0)
        return thread;
    if (processes->last_pid > 0 && tgkill(processes->last_pid, thread, 0) == 0)
        return processes->last_pid;
    if (asb_proc_read(thread, "status", &status) < 0)
        return -ESRCH;
    processes->last_pid = (pid_t)asb_proc_field(&status, "Tgid", 10);
    return processes->last_pid > 0 ? processes->last_pid : -ESRCH;
}

static void forget_maker(struct asb_processes *processes)
{
    if (processes->maker != 0)
        asb_close(&processes->status);
    processes->maker = 0;
}

/* Opening costs as much as reading. Once its thread has gone, the file fails whoever has the id. */
int asb_thread_umask(struct asb_processes *processes, pid_t thread)
{
    struct asb_proc_text status;
    int result =
        processes->maker == thread ? asb_proc_read_afresh(processes->status, &status) : -ESRCH;

    if (result < 0) {
        forget_maker(processes);
        processes->status = asb_proc_open(thread, "status");
        processes->maker = thread;
        result = asb_proc_read_afresh(processes->status, &status);
    }
    return result < 0 ? result : (int)asb_proc_field(&status, "Umask", 8);
}

static void forget(struct asb_process *process)
{
    if (process->pid != 0)
        close(process->handle);
    free(process->former);
    *process = (struct asb_process){0};
}

static bool still_holds(const struct asb_process *slot, pid_t pid)
{
    return slot->pid == pid && syscall(SYS_pidfd_send_signal, slot->handle, 0, NULL, 0) == 0;
}

bool asb_process_is_introduced(const struct asb_processes *processes, pid_t pid)
{
    const struct asb_process *slot = &processes->slots[(unsigned)pid % ASB_PROCESS_SLOTS];

    return slot->introduced && still_holds(slot, pid);
}

struct asb_process *asb_process_meet(struct asb_processes *processes, pid_t pid)
{
    if (pid <= 0)
        return NULL;

    struct asb_process *slot = &processes->slots[pid % ASB_PROCESS_SLOTS];
    if (still_holds(slot, pid))
        return slot;
    forget(slot);
    int handle = (int)syscall(SYS_pidfd_open, pid, 0);
    if (handle < 0)
        return NULL;
    *slot = (struct asb_process){.pid = pid, .handle = handle};
    return slot;
}

void asb_processes_release(struct asb_processes *processes)
{
    for (size_t i = 0; i < ASB_PROCESS_SLOTS; i++)
        forget(&processes->slots[i]);
    forget_maker(processes);
}
