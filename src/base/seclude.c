#include "base/seclude.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* All that Landlock's second version knows. What later ones add, the filter refuses. */
enum {
    FILE_ACCESS = (1 << 14) - 1
};

static int drop_privileges(void)
{
    struct __user_cap_header_struct self = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct nothing[_LINUX_CAPABILITY_U32S_3] = {0};

    /* Only root may; for anyone else, no_new_privs does the same work. */
    for (long bound = 0; prctl(PR_CAPBSET_DROP, bound, 0, 0, 0) == 0;)
        bound++;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &self, nothing) < 0)
        return -errno;
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -errno : 0;
}

/* A rule for each file and none for a folder, which might hold more than certificates. */
static int allow_reading(int ruleset, const char *path)
{
    ASB_AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE, fd};
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return -errno;
    return 0;
}

static int restrict_files(const struct asb_list *files)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = FILE_ACCESS};
    ASB_AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    int result = ruleset < 0 ? -errno : 0;

    for (size_t i = 0; i < files->count && result == 0; i++)
        result = allow_reading(ruleset, files->items[i]);
    if (result == 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        result = -errno;
    return result;
}

int asb_seclude_access(const struct asb_list *files, struct asb_error *error)
{
    int result = drop_privileges();

    if (result < 0)
        return asb_fail_system(error, result, "cannot drop privileges");
    result = restrict_files(files);
    if (result < 0)
        return asb_fail_system(error, result, "cannot enter Landlock rules");
    return 0;
}

static const struct asb_allowed_call basic_calls[] = {
    {"read"},
    {"readv"},
    {"write"},
    {"writev"},
    {"close"},
    {"lseek"},
    {"fstat"},
    {"newfstatat"},
    {"recvmsg"},
    {"sendmsg"},
    {"poll"},
    {"ppoll"},
    {"futex"},
    {"sched_yield"},
    {"brk"},
    {"munmap"},
    {"mremap"},
    {"madvise"},
    {"getrandom"},
    {"getpid"},
    {"gettid"},
    {"uname"},
    {"sysinfo"},
    {"clock_gettime"},
    {"gettimeofday"},
    {"time"},
    {"rt_sigprocmask"},
    {"rt_sigreturn"},
    {"sigaltstack"},
    {"restart_syscall"},
    {"exit"},
    {"exit_group"},
    {"mmap", {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
    {"mprotect", {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}},
};

static int allow_calls(scmp_filter_ctx filter, const struct asb_allowed_call *calls, size_t count)
{
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        const struct scmp_arg_cmp *conditions = calls[i].conditions;
        int number = seccomp_syscall_resolve_name(calls[i].name);

        if (number >= 0)
            result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number,
                                            !!conditions[0].op + !!conditions[1].op, conditions);
    }
    return result;
}

int asb_seclude_calls(const struct asb_allowed_call *calls, size_t count, struct asb_error *error)
{
    /* An error and not death: the C library tries things, such as netlink, and does without. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) : -ENOMEM;

    if (result == 0)
        result = allow_calls(filter, basic_calls, ASB_COUNT(basic_calls));
    if (result == 0)
        result = allow_calls(filter, calls, count);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result < 0 ? asb_fail_system(error, result, "cannot filter system calls") : 0;
}
