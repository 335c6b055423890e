/*
 * What the broker does with each trapped call. src/jail/filter/calls.h lists those that never get
 * here. One that is in neither list is newer than this program, and fails with ENOSYS.
 */
#include "broker/claims.h"
#include "broker/handlers.h"
#include "broker/numbers.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>

/* An operand is one of the call's arguments, or a constant. Those left out are 0. */
struct operand {
    int argument; /* from 1; 0 for a constant */
    int constant;
};

struct row {
    int number;
    const char *name;
    asb_handler *handler;
    struct operand operands[ASB_OPERANDS];
};

/* clang-format off */
#define CALL(name) __NR_##name, #name
#define ARG(index) {(index) + 1, 0}
#define IS(value) {0, (value)}
#define HERE IS(AT_FDCWD)
#define ITSELF IS(ASB_NO_PATH), IS(0)
#define NOFOLLOW IS(AT_SYMLINK_NOFOLLOW)
#define ATTRIBUTE ARG(1), ARG(2), ARG(3), ARG(4)
#define AS_GIVEN {ARG(0), ARG(1), ARG(2), ARG(3), ARG(4), ARG(5)}
/* For a System V call that takes no command, since 0 would be IPC_RMID. */
#define USE IS(-1)
/* Refused, with a finding. */
#define FORBIDDEN asb_serve_refused, {IS(EPERM)}
/* Programs try these to learn what the kernel offers, and manage without. */
#define PROBED(code) asb_serve_refused, {IS(code), IS(ASB_FACT_ROUTINE)}
#define ABSENT PROBED(ENOSYS)

static const struct row rows[] = {
    {CALL(openat),        asb_serve_open,     AS_GIVEN},
    {CALL(execve),        asb_serve_exec,     {HERE, ARG(0), ARG(1)}},
    {CALL(execveat),      asb_serve_exec,     {ARG(0), ARG(1), ARG(2), ARG(4)}},
    {CALL(mkdirat),       asb_serve_mkdir,    AS_GIVEN},
    {CALL(mknodat),       asb_serve_mknod,    AS_GIVEN},
    {CALL(symlinkat),     asb_serve_symlink,  {ARG(1), ARG(2), ARG(0)}},
    {CALL(unlinkat),      asb_serve_unlink,   AS_GIVEN},
    {CALL(linkat),        asb_serve_link,     AS_GIVEN},
    {CALL(renameat),      asb_serve_rename,   {ARG(0), ARG(1), ARG(2), ARG(3)}},
    {CALL(renameat2),     asb_serve_rename,   AS_GIVEN},
    {CALL(truncate),      asb_serve_truncate, {HERE, ARG(0), IS(0), ARG(1)}},
    {CALL(fchmod),        asb_serve_chmod,    {ARG(0), ITSELF, ARG(1)}},
    {CALL(fchmodat),      asb_serve_chmod,    {ARG(0), ARG(1), IS(0), ARG(2)}},
    {CALL(fchmodat2),     asb_serve_chmod,    {ARG(0), ARG(1), ARG(3), ARG(2)}},
    {CALL(fchown),        asb_serve_chown,    {ARG(0), ITSELF, ARG(1), ARG(2)}},
    {CALL(fchownat),      asb_serve_chown,    {ARG(0), ARG(1), ARG(4), ARG(2), ARG(3)}},
    {CALL(utimensat),     asb_serve_times,    {ARG(0), ARG(1), ARG(3), ARG(2),
                                               IS(ASB_TIMES_NANOSECONDS)}},
#ifdef SYS_open /* the older forms, which newer architectures lack */
    {CALL(open),          asb_serve_open,     {HERE, ARG(0), ARG(1), ARG(2)}},
    {CALL(creat),         asb_serve_open,     {HERE, ARG(0), IS(O_WRONLY | O_CREAT | O_TRUNC),
                                               ARG(1)}},
    {CALL(mkdir),         asb_serve_mkdir,    {HERE, ARG(0), ARG(1)}},
    {CALL(mknod),         asb_serve_mknod,    {HERE, ARG(0), ARG(1)}},
    {CALL(symlink),       asb_serve_symlink,  {HERE, ARG(1), ARG(0)}},
    {CALL(unlink),        asb_serve_unlink,   {HERE, ARG(0)}},
    {CALL(rmdir),         asb_serve_unlink,   {HERE, ARG(0), IS(AT_REMOVEDIR)}},
    {CALL(link),          asb_serve_link,     {HERE, ARG(0), HERE, ARG(1)}},
    {CALL(rename),        asb_serve_rename,   {HERE, ARG(0), HERE, ARG(1)}},
    {CALL(chmod),         asb_serve_chmod,    {HERE, ARG(0), IS(0), ARG(1)}},
    {CALL(chown),         asb_serve_chown,    {HERE, ARG(0), IS(0), ARG(1), ARG(2)}},
    {CALL(lchown),        asb_serve_chown,    {HERE, ARG(0), NOFOLLOW, ARG(1), ARG(2)}},
    {CALL(utime),         asb_serve_times,    {HERE, ARG(0), IS(0), ARG(1), IS(ASB_TIMES_SECONDS)}},
    {CALL(utimes),        asb_serve_times,    {HERE, ARG(0), IS(0), ARG(1),
                                               IS(ASB_TIMES_MICROSECONDS)}},
    {CALL(futimesat),     asb_serve_times,    {ARG(0), ARG(1), IS(0), ARG(2),
                                               IS(ASB_TIMES_MICROSECONDS)}},
#endif
    {CALL(setxattr),      asb_serve_setxattr,    {HERE, ARG(0), IS(0), ATTRIBUTE}},
    {CALL(lsetxattr),     asb_serve_setxattr,    {HERE, ARG(0), NOFOLLOW, ATTRIBUTE}},
    {CALL(fsetxattr),     asb_serve_setxattr,    {ARG(0), ITSELF, ATTRIBUTE}},
    {CALL(setxattrat),    asb_serve_setxattrat,  AS_GIVEN},
    {CALL(removexattr),   asb_serve_removexattr, {HERE, ARG(0), IS(0), ARG(1)}},
    {CALL(lremovexattr),  asb_serve_removexattr, {HERE, ARG(0), NOFOLLOW, ARG(1)}},
    {CALL(fremovexattr),  asb_serve_removexattr, {ARG(0), ITSELF, ARG(1)}},
    {CALL(removexattrat), asb_serve_removexattr, AS_GIVEN},
    {CALL(fallocate),     asb_serve_fallocate,   AS_GIVEN},
    {CALL(splice),        asb_serve_splice,      AS_GIVEN},
    {CALL(sendfile),      asb_serve_splice,      AS_GIVEN},
    {CALL(memfd_create),  asb_serve_memfd,       AS_GIVEN},

    {CALL(socket),        asb_serve_socket,      AS_GIVEN},
    {CALL(socketpair),    asb_serve_socketpair,  AS_GIVEN},
    {CALL(bind),          asb_serve_bind,        AS_GIVEN},
    {CALL(listen),        asb_serve_listen,      AS_GIVEN},
    {CALL(connect),       asb_serve_connect,     AS_GIVEN},
    {CALL(sendto),        asb_serve_sendto,      AS_GIVEN},
    {CALL(setsockopt),    asb_serve_setsockopt,  AS_GIVEN},
    /* These two arrive only with MSG_FASTOPEN, which connects without connect(2). */
    {CALL(sendmsg),       PROBED(EOPNOTSUPP)},
    {CALL(sendmmsg),      PROBED(EOPNOTSUPP)},

    {CALL(kill),               asb_serve_kill,         AS_GIVEN},
    {CALL(pidfd_send_signal),  asb_serve_pidfd_signal, AS_GIVEN},
    {CALL(tkill),              asb_serve_on_process,   {ARG(0)}},
    {CALL(tgkill),             asb_serve_on_process,   {ARG(0)}},
    {CALL(rt_sigqueueinfo),    asb_serve_on_process,   {ARG(0)}},
    {CALL(rt_tgsigqueueinfo),  asb_serve_on_process,   {ARG(0)}},
    {CALL(prlimit64),          asb_serve_on_process,   {ARG(0)}},
    {CALL(sched_setaffinity),  asb_serve_on_process,   {ARG(0)}},
    {CALL(sched_setattr),      asb_serve_on_process,   {ARG(0)}},
    {CALL(sched_setparam),     asb_serve_on_process,   {ARG(0)}},
    {CALL(sched_setscheduler), asb_serve_on_process,   {ARG(0)}},
    {CALL(setpriority),        asb_serve_priority,     AS_GIVEN},
    {CALL(ioprio_set),         asb_serve_priority,     AS_GIVEN},
    {CALL(setpgid),            asb_serve_new_group,    {ARG(0), ARG(1)}},
    {CALL(setsid),             asb_serve_new_group},
    {CALL(fcntl),              asb_serve_fcntl,        AS_GIVEN},
    {CALL(ioctl),              asb_serve_ioctl,        AS_GIVEN},

    {CALL(shmget),     asb_serve_ipc_get, {IS(ASB_CLAIM_MEMORY), ARG(0), ARG(1), ARG(2)}},
    {CALL(semget),     asb_serve_ipc_get, {IS(ASB_CLAIM_SEMAPHORE), ARG(0), ARG(1), ARG(2)}},
    {CALL(msgget),     asb_serve_ipc_get, {IS(ASB_CLAIM_QUEUE), ARG(0), IS(0), ARG(1)}},
    {CALL(shmat),      asb_serve_ipc_use, {IS(ASB_CLAIM_MEMORY), ARG(0), USE}},
    {CALL(shmctl),     asb_serve_ipc_use, {IS(ASB_CLAIM_MEMORY), ARG(0), ARG(1)}},
    {CALL(semop),      asb_serve_ipc_use, {IS(ASB_CLAIM_SEMAPHORE), ARG(0), USE}},
    {CALL(semtimedop), asb_serve_ipc_use, {IS(ASB_CLAIM_SEMAPHORE), ARG(0), USE}},
    {CALL(semctl),     asb_serve_ipc_use, {IS(ASB_CLAIM_SEMAPHORE), ARG(0), ARG(2)}},
    {CALL(msgsnd),     asb_serve_ipc_use, {IS(ASB_CLAIM_QUEUE), ARG(0), USE}},
    {CALL(msgrcv),     asb_serve_ipc_use, {IS(ASB_CLAIM_QUEUE), ARG(0), USE}},
    {CALL(msgctl),     asb_serve_ipc_use, {IS(ASB_CLAIM_QUEUE), ARG(0), ARG(1)}},

    /* These arrive only when they ask for a namespace, a second listener or an unknown option. */
    {CALL(clone), PROBED(EPERM)},               {CALL(unshare), PROBED(EPERM)},
    {CALL(seccomp), PROBED(EBUSY)},             {CALL(prctl), PROBED(EINVAL)},
    /* It could stall the broker in the middle of reading the caller's memory. */
    {CALL(userfaultfd), PROBED(EPERM)},
    /* They watch the kernel or the host's processes. */
    {CALL(perf_event_open), PROBED(EPERM)},     {CALL(bpf), PROBED(EPERM)},
    {CALL(fanotify_init), PROBED(EPERM)},       {CALL(fanotify_mark), PROBED(EPERM)},
    {CALL(syslog), PROBED(EPERM)},              {CALL(listns), PROBED(EPERM)},
    /* The user's keyrings hold secrets, and no namespace of ours covers them. */
    {CALL(keyctl), PROBED(EPERM)},              {CALL(add_key), PROBED(EPERM)},
    {CALL(request_key), PROBED(EPERM)},
    /* They ask about or change the host's clock and quotas, and which is said in memory. */
    {CALL(adjtimex), PROBED(EPERM)},            {CALL(clock_adjtime), PROBED(EPERM)},
    {CALL(quotactl), PROBED(EPERM)},            {CALL(quotactl_fd), PROBED(EPERM)},
    /* Programs confine themselves with these, but the broker acts with its own root and label. */
    {CALL(fchroot), PROBED(EPERM)},             {CALL(lsm_set_self_attr), PROBED(EPERM)},
    /* As with FS_IOC_SETFLAGS: a file's flags are not saved, so they could not be restored. */
    {CALL(file_setattr), PROBED(EOPNOTSUPP)},
    /* Without namespaces the queues are the host's, and they have names that no policy covers. */
    {CALL(mq_open), ABSENT},                    {CALL(mq_unlink), ABSENT},
    {CALL(mq_timedsend), ABSENT},               {CALL(mq_timedreceive), ABSENT},
    {CALL(mq_notify), ABSENT},                  {CALL(mq_getsetattr), ABSENT},
    /* Memory that the broker could not read, nor the limits count. */
    {CALL(memfd_secret), ABSENT},
    /* It acts on any process that is dying, and asks nobody's leave. */
    {CALL(process_mrelease), ABSENT},

    /* They change what a path means, or reach a file without one. */
    {CALL(mount), FORBIDDEN},                   {CALL(umount2), FORBIDDEN},
    {CALL(pivot_root), FORBIDDEN},              {CALL(chroot), FORBIDDEN},
    {CALL(open_tree), FORBIDDEN},               {CALL(open_tree_attr), FORBIDDEN},
    {CALL(move_mount), FORBIDDEN},              {CALL(mount_setattr), FORBIDDEN},
    {CALL(fsopen), FORBIDDEN},                  {CALL(fspick), FORBIDDEN},
    {CALL(fsconfig), FORBIDDEN},                {CALL(fsmount), FORBIDDEN},
    {CALL(setns), FORBIDDEN},                   {CALL(open_by_handle_at), FORBIDDEN},
    /* They administer the machine. */
    {CALL(init_module), FORBIDDEN},             {CALL(finit_module), FORBIDDEN},
    {CALL(delete_module), FORBIDDEN},           {CALL(reboot), FORBIDDEN},
    {CALL(kexec_load), FORBIDDEN},              {CALL(kexec_file_load), FORBIDDEN},
    {CALL(swapon), FORBIDDEN},                  {CALL(swapoff), FORBIDDEN},
    {CALL(settimeofday), FORBIDDEN},            {CALL(clock_settime), FORBIDDEN},
    {CALL(sethostname), FORBIDDEN},             {CALL(setdomainname), FORBIDDEN},
    {CALL(acct), FORBIDDEN},                    {CALL(vhangup), FORBIDDEN},
    /* Gone from the kernel. */
    {CALL(lookup_dcookie), ABSENT},             {CALL(nfsservctl), ABSENT},
#ifdef __x86_64__
    /* Gone too, obsolete, or never more than a number. */
    {CALL(_sysctl), ABSENT},                    {CALL(create_module), ABSENT},
    {CALL(get_kernel_syms), ABSENT},            {CALL(query_module), ABSENT},
    {CALL(uselib), ABSENT},                     {CALL(ustat), ABSENT},
    {CALL(sysfs), ABSENT},                      {CALL(epoll_ctl_old), ABSENT},
    {CALL(epoll_wait_old), ABSENT},             {CALL(afs_syscall), ABSENT},
    {CALL(getpmsg), ABSENT},                    {CALL(putpmsg), ABSENT},
    {CALL(security), ABSENT},                   {CALL(tuxcall), ABSENT},
    {CALL(vserver), ABSENT},
    /* Segments, which only code for a 32-bit ABI needs. */
    {CALL(modify_ldt), ABSENT},                 {CALL(set_thread_area), ABSENT},
    {CALL(get_thread_area), ABSENT},
    /* The hardware's ports. */
    {CALL(iopl), FORBIDDEN},                    {CALL(ioperm), FORBIDDEN},
#endif
};
/* clang-format on */

static const struct row *row_of(int number)
{
    static const struct row unknown = {0, NULL, ABSENT};

    for (size_t i = 0; i < ASB_COUNT(rows); i++)
        if (rows[i].number == number)
            return &rows[i];
    return &unknown;
}

void asb_dispatch(struct asb_broker *broker, const struct seccomp_notif *notification)
{
    struct asb_call call = {
        .broker = broker,
        .id = notification->id,
        .thread = (pid_t)notification->pid,
        .number = notification->data.nr,
    };
    const struct row *row = row_of(call.number);
    char name[sizeof "system call -2147483648"];

    if (!row->name)
        snprintf(name, sizeof name, "system call %d", call.number);
    call.name = row->name ? row->name : name;
    for (size_t i = 0; i < ASB_COUNT(call.operands); i++) {
        const struct operand *operand = &row->operands[i];

        call.operands[i] = operand->argument ? notification->data.args[operand->argument - 1]
                                             : (uint64_t)operand->constant;
    }
    asb_call_answer(&call, broker->failed ? -EIO : row->handler(&call));
}
