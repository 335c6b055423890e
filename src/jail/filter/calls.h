/*
 * The system calls that the filter settles whatever their arguments. Each of the others has a row
 * in src/broker/table.c, and a test fails on one that is in neither place.
 */
#pragma once

#include "broker/numbers.h"

/* None of these takes a path to change or read through, an address, or another's process. */
static const char harmless[] =
    /* descriptors, for no more than they were opened for */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 pipe pipe2 tee vmsplice copy_file_range flock fsync "
    "fdatasync sync syncfs sync_file_range ftruncate fadvise64 readahead getdents "
    "getdents64 io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents "
    /* looking at names and metadata, which are no secret */
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink "
    "readlinkat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr getcwd chdir fchdir "
    "name_to_handle_at umask inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    /* waiting */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
    "timerfd_gettime futex nanosleep clock_nanosleep pause sched_yield restart_syscall "
    /* memory */
    "brk mmap munmap mremap mprotect msync madvise mincore mlock mlock2 munlock mlockall "
    "munlockall membarrier mbind get_mempolicy set_mempolicy pkey_alloc pkey_free pkey_mprotect "
    "shmdt remap_file_pages "
    /* itself and its children */
    "fork vfork exit exit_group wait4 waitid getpid getppid gettid getpgrp "
    "set_tid_address set_robust_list rseq arch_prctl personality getrlimit setrlimit "
    "getrusage times sched_get_priority_max sched_get_priority_min getcpu "
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    /* whether a process exists, and how it is scheduled, which is no secret either */
    "pidfd_open getpgid getsid getpriority ioprio_get sched_getaffinity sched_getattr "
    "sched_getparam sched_getscheduler sched_rr_get_interval "
    /* its identity, which it has no capability to change */
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
    "setresuid setresgid setfsuid setfsgid setgroups capget capset "
    /* its own signals and clocks */
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "sigaltstack alarm getitimer setitimer timer_create timer_settime timer_gettime "
    "timer_getoverrun timer_delete clock_gettime clock_getres gettimeofday time uname sysinfo "
    "getrandom "
    /* sockets that the broker has made, bound and connected */
    "accept accept4 recvfrom recvmsg recvmmsg shutdown getsockname getpeername getsockopt "
    /* other processes, but only those it could trace, which Landlock keeps within the sandbox */
    "ptrace process_vm_readv process_vm_writev get_robust_list kcmp pidfd_getfd move_pages "
    "migrate_pages process_madvise";

/* The same, but newer than our libseccomp may be. */
static const int harmless_numbers[] = {
    /* waiting, and memory */
    __NR_futex_waitv,
    __NR_futex_wake,
    __NR_futex_wait,
    __NR_futex_requeue,
    __NR_rseq_slice_yield,
    __NR_set_mempolicy_home_node,
    __NR_map_shadow_stack,
    __NR_mseal,
    /* metadata */
    __NR_cachestat,
    __NR_getxattrat,
    __NR_listxattrat,
    __NR_file_getattr,
    /* what /proc/self/mountinfo and /proc/self/attr tell too */
    __NR_statmount,
    __NR_listmount,
    __NR_lsm_get_self_attr,
    __NR_lsm_list_modules,
#ifdef __x86_64__
    /* the kernel's own code makes these when the host traces a program, and they serve no other */
    __NR_uretprobe,
    __NR_uprobe,
#endif
};

/* Harmless where Landlock or a PID namespace keeps signals within the sandbox. */
static const char signals[] =
    "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal";

/* Harmless where process groups and System V objects are the jail's own. */
static const char namespaced[] =
    "setsid setpgid shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl";

/*
 * Their flags are in memory, or they do I/O unseen. Callers fall back on older calls, and do so all
 * the time, so these fail with ENOSYS without a trap or a record.
 */
static const char absent[] = "clone3 openat2 io_uring_setup io_uring_enter io_uring_register";
