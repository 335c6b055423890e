#include "run/network_command.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "reach/planted.h"
#include "wire/errand.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Finds `name` among the folders of the PATH in `environment`. */
static void search(const struct asb_list *environment, const char *name, char program[PATH_MAX])
{
    const char *path = "/usr/local/bin:/usr/bin:/bin";

    for (size_t i = environment->count; i-- > 0;)
        if (asb_text_starts(environment->items[i], "PATH="))
            path = environment->items[i] + strlen("PATH=");
    ASB_AUTO_FREE char *folders = strdup(path);

    for (char *rest = folders; rest;)
        if (asb_path_join(program, strsep(&rest, ":"), name) == 0 && access(program, X_OK) == 0)
            return;
    program[0] = '\0';
}

static bool is_ours(const char *entry)
{
    static const char *const ours[] = {"PWD=*", "OLDPWD=*", "_=*", "AGENT_SANDBOX_*", NULL};

    return asb_text_among(entry, ours);
}

/* Any variable may lead to code, as PYTHONPATH does, or to settings that name some. */
static int choose_environment(const struct asb_context *context, struct asb_list *environment)
{
    ASB_AUTO(asb_list_release) struct asb_list sound = {0};
    int result = asb_variables_pass(context, (const char *const[]){"*", NULL}, &sound);

    for (size_t i = 0; result == 0 && i < sound.count; i++)
        if (!is_ours(sound.items[i]))
            result = asb_list_add(environment, sound.items[i]);
    return result;
}

static int explain_failure(const struct asb_context *context, const char *name, int status,
                           struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer withheld = {0};

    for (char **entry = environ; *entry; entry++)
        if (!is_ours(*entry) && asb_variable_is_planted(context, *entry))
            asb_buffer_format(
                &withheld, "%s%.*s",
                withheld.length > 0 ? ", " : "; it was not given what a sandbox can change in ",
                (int)strcspn(*entry, "="), *entry);
    return asb_fail(error, EIO, "%s failed with exit code %d%s", name,
                    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                    asb_buffer_text(&withheld));
}

static int prepare(const struct asb_context *context, char *const *argv, char program[PATH_MAX],
                   struct asb_list *environment, struct asb_error *error)
{
    char named[PATH_MAX];

    if (choose_environment(context, environment) < 0)
        return asb_fail_system(error, ENOMEM, "cannot run %s", argv[0]);
    if (!strchr(argv[0], '/'))
        search(environment, argv[0], program);
    else if (asb_path_join(program, context->layout->home, argv[0]) < 0)
        return asb_fail(error, ENAMETOOLONG, "the name of its command is too long");
    if (program[0] == '\0')
        return asb_fail(error, ENOENT, "%s: command not found (the workspace is never searched)",
                        argv[0]);
    for (char *const *word = argv; *word; word++)
        if ((word == argv || strchr(*word, '/')) &&
            asb_path_join(named, context->layout->home, word == argv ? program : *word) == 0 &&
            asb_is_within_reach(context, named))
            return asb_fail(error, EPERM,
                            "its command uses %s, which a sandbox can change; move it out of the "
                            "workspace and of allowed_paths_write",
                            named);
    return 0;
}

/* A session of its own lets us end all that it starts. */
static pid_t spawn(const char *program, char *const *argv, char *const *environment,
                   const char *folder, int output)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    pid_t pid = -1;

    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int result =
        posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO)
            ?: posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
            ?: posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1)
            ?: posix_spawn_file_actions_addchdir_np(&files, access(folder, X_OK) ? "/" : folder)
            ?: posix_spawn(&pid, program, &files, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return result == 0 ? pid : -result;
}

int64_t asb_patience_ms(int seconds)
{
    int64_t wanted = strtoll(getenv(ASB_PATIENCE_VARIABLE) ?: "", NULL, 10);
    int64_t most = (int64_t)seconds * 1000;

    return wanted > 0 && wanted < most ? wanted : most;
}

/* It waits for the process and not for the pipe, which an agent that it has started may keep. */
static int collect(pid_t pid, int pipe, struct asb_buffer *output)
{
    ASB_AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd sources[] = {{pipe, POLLIN}, {process, POLLIN}};
    int64_t deadline = asb_clock_ms(CLOCK_MONOTONIC) + asb_patience_ms(ASB_CREDENTIAL_SECONDS);

    while (process >= 0 && asb_buffer_status(output) == 0) {
        int64_t left = deadline - asb_clock_ms(CLOCK_MONOTONIC);
        char block[1024];

        if (left <= 0)
            return -ETIMEDOUT;
        if (poll(sources, ASB_COUNT(sources), (int)left) <= 0)
            continue;
        if (!sources[0].revents)
            return 0;
        ssize_t length = read(pipe, block, sizeof block);
        if (length > 0)
            asb_buffer_add(output, block, (size_t)length);
        else
            sources[0].fd = -1;
        explicit_bzero(block, sizeof block);
    }
    return process < 0 ? -errno : asb_buffer_status(output);
}

int asb_credential_command_run(const struct asb_context *context, char *const *argv,
                               struct asb_buffer *output, struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list environment = {0};
    char program[PATH_MAX] = "";
    int result = prepare(context, argv, program, &environment, error);
    int status = 0;
    int ends[2];

    if (result < 0)
        return result;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return asb_fail_system(error, errno, "cannot run %s", argv[0]);
    ASB_AUTO_CLOSE int reader = ends[0];
    pid_t pid = spawn(program, argv, environment.items, context->layout->home, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return asb_fail_system(error, pid, "cannot run %s", argv[0]);

    result = collect(pid, reader, output);
    if (result < 0)
        killpg(pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (result == -ETIMEDOUT)
        return asb_fail(error, ETIMEDOUT, "%s did not end in time; the limit is %d seconds",
                        argv[0], ASB_CREDENTIAL_SECONDS);
    if (result < 0)
        return asb_fail_system(error, result, "cannot read what %s prints", argv[0]);
    return status == 0 ? 0 : explain_failure(context, argv[0], status, error);
}
