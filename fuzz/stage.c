#include "stage.h"

#include "base/file.h"
#include "base/path.h"
#include "harness.h"
#include "verify/inquiry.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* The linker puts these in place of the functions that they are named after. */
__typeof__(asb_run_rehearse) __wrap_asb_run_rehearse;
__typeof__(asb_run_command) __wrap_asb_run_command;
__typeof__(asb_mandate_fork) __wrap_asb_mandate_fork;
__typeof__(stat) __wrap_stat, __real_stat, __wrap_lstat, __real_lstat;
__typeof__(readlink) __wrap_readlink, __real_readlink;
__typeof__(access) __wrap_access, __real_access;
__typeof__(asb_each_entry) __wrap_asb_each_entry, __real_asb_each_entry;

static const char policy[] =
    "name: fuzzed\n"
    "denied_commands: [curl]\n"
    "denied_tools: [" FUZZ_DENIED_TOOL "]\n"
    "scan: {stages: [patterns]}\n"
    "rules:\n"
    "  - {id: held, effect: approve, action: tool.call, target: " FUZZ_HELD_TOOL "}\n"
    "  - {id: push, effect: approve, action: process.exec, target: 'git push*'}\n"
    "  - {id: pay, effect: deny, action: tool.call, target: pay, when: {args: {sum: {min: 9}}}}\n"
    "  - {id: bait, effect: deny, action: file.read, target: bait, contain: quarantine}\n"
    "  - {id: cut, effect: deny, action: tool.call, target: cut, contain: sever}\n"
    "  - {id: end, effect: deny, action: tool.call, target: end, contain: stop}\n";

static char workspace[PATH_MAX];
static char state[PATH_MAX];
static bool fenced;
static bool has_run_unfit_command;

static bool is_absent(const char *path)
{
    char own[32];

    if (!fenced)
        return false;
    snprintf(own, sizeof own, "/proc/%d/exe", getpid());
    if (strcmp(path, own) == 0 ||
        (path[0] == '/' && !strstr(path, "/..") &&
         (asb_path_below(path, fuzz_folder()) || asb_path_below(fuzz_folder(), path))))
        return false;
    errno = ENOENT;
    return true;
}

int __wrap_stat(const char *path, struct stat *status)
{
    return is_absent(path) ? -1 : __real_stat(path, status);
}

int __wrap_lstat(const char *path, struct stat *status)
{
    return is_absent(path) ? -1 : __real_lstat(path, status);
}

ssize_t __wrap_readlink(const char *path, char *target, size_t size)
{
    return is_absent(path) ? -1 : __real_readlink(path, target, size);
}

int __wrap_access(const char *path, int mode)
{
    return is_absent(path) ? -1 : __real_access(path, mode);
}

/* The folders above ours can be passed through, but not listed. */
int __wrap_asb_each_entry(int folder, const char *path, asb_entry_visitor *visit, void *context)
{
    if (fenced && folder == AT_FDCWD && (is_absent(path) || !asb_path_below(path, fuzz_folder())))
        return -EACCES;
    return __real_asb_each_entry(folder, path, visit, context);
}

int __wrap_asb_run_rehearse(struct asb_run *run, char *const *argv, struct asb_error *error)
{
    sigset_t mask;

    run->unconfined = true;
    require(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    require(asb_run_prepare(run, error) == 0 && asb_run_begin(run, argv, error) == 0);
    /* They are libFuzzer's. */
    require(sigprocmask(SIG_SETMASK, &mask, NULL) == 0);
    run->unconfined = false;
    fenced = true;
    return 0;
}

int __wrap_asb_run_command(struct asb_run *run, char *const *argv, struct asb_error *error)
{
    char real[PATH_MAX];

    /* It is told later, since standard error is the command's now. */
    has_run_unfit_command |= !argv[0] || argv[0][0] == '\0' ||
                             !realpath(run->command_folder, real) ||
                             !asb_path_below(real, workspace);
    error->message[0] = '\0';
    return 0;
}

pid_t __wrap_asb_mandate_fork(struct asb_mandate *mandate)
{
    require(!mandate->refusal && mandate->identity.lineage);
    return -EAGAIN;
}

static void prepare(void)
{
    char path[PATH_MAX];

    fuzz_leave_home();
    require(setenv("API_TOKEN", FUZZ_SECRET, 1) == 0);
    require(asb_path_join(state, fuzz_folder(), "state/" ASB_STATE_VERSION) == 0);
    require(asb_path_join(workspace, fuzz_folder(), "work") == 0 && mkdir(workspace, 0700) == 0);
    require(asb_path_join(path, workspace, "src") == 0 && mkdir(path, 0700) == 0);
    require(asb_path_join(path, workspace, "out") == 0 && symlink("../home", path) == 0);
    require(asb_path_join(path, workspace, "loop") == 0 && symlink("loop", path) == 0);
    fuzz_write("work/.env", "A=1\n", 4, path);
}

struct asb_run *fuzz_run_open(void)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = fuzz_buffer(policy, strlen(policy));
    struct asb_run_request request = {
        .root = workspace, .policy = {.file = "policy", .text = &text}, .unconfined = true};
    struct asb_run *run;
    struct asb_error error;

    if (!workspace[0])
        prepare();
    require(asb_key_generate(&request.key, &error) == 0);
    require(asb_run_open(&request, &run, &error) == 0);
    run->policy_request.text = NULL;
    run->unconfined = false;
    return run;
}

void fuzz_run_close(struct asb_run *run, int exit_code)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer answer = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer journal = {0};
    ASB_AUTO_CLOSE int folder = fcntl(run->folder, F_DUPFD_CLOEXEC, 0);
    const struct asb_list none = {0};
    struct asb_inquiry_request inquiry = {
        .receipt = run->id, .trust = &none, .children = &none, .replay = true};
    struct asb_error error;

    fenced = false;
    require(!has_run_unfit_command);
    require(asb_read_file(folder, ASB_JOURNAL_FILE, &journal) == 0);
    require(!memmem(journal.data, journal.length, FUZZ_SECRET, strlen(FUZZ_SECRET)));
    asb_close(&folder);
    require(asb_run_close(run, &exit_code, &error) == 0);
    enum asb_standing standing = asb_inquire(&inquiry, &answer, &error);

    /* Its key was made for it alone. */
    if (standing != ASB_STANDING_UNTRUSTED)
        fputs(asb_buffer_text(&answer), stderr);
    require(standing == ASB_STANDING_UNTRUSTED);
    asb_run_free(&run);
    require(asb_remove_tree(AT_FDCWD, state) == 0);
}
