#include "hook/conversation.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "crypto/sha256.h"
#include "run/control_client.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>

enum {
    RETRY_MS = 2,
};

static void add_text(struct asb_sha256 *hash, const char *text)
{
    asb_sha256_add(hash, text, strlen(text) + 1);
}

int asb_conversation_open(struct asb_conversation *conversation, struct asb_error *error)
{
    struct asb_sha256 hash;
    int result = asb_state_open(&conversation->state, error);

    conversation->folder =
        result < 0 ? result : asb_state_folder(&conversation->state, "conversations", error);
    asb_sha256_start(&hash);
    add_text(&hash, conversation->event->agent->name);
    add_text(&hash, conversation->event->conversation);
    for (size_t i = 0; i < conversation->options->count; i++)
        add_text(&hash, conversation->options->items[i]);
    asb_sha256_finish_hex(&hash, conversation->name);
    stpcpy(stpcpy(conversation->socket, conversation->name), ASB_CONVERSATION_SOCKET);
    return conversation->folder < 0 ? conversation->folder : 0;
}

void asb_conversation_release(struct asb_conversation *conversation)
{
    asb_close(&conversation->folder);
    asb_state_release(&conversation->state);
}

static int dial(const struct asb_conversation *conversation)
{
    struct sockaddr_un address = asb_socket_address(conversation->folder, conversation->socket);
    ASB_AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return asb_take_fd(&connection);
}

/* Returns the conversation's file, locked; -EWOULDBLOCK while it has a keeper. */
static int take_file(const struct asb_conversation *conversation, int flags)
{
    ASB_AUTO_CLOSE int file =
        openat(conversation->folder, conversation->name, flags | O_CLOEXEC | O_NOFOLLOW, 0600);

    return file < 0 || flock(file, LOCK_EX | LOCK_NB) < 0 ? -errno : asb_take_fd(&file);
}

static int close_other(void *context, int folder, const struct dirent *entry)
{
    const int *kept = context;
    int fd = (int)strtol(entry->d_name, NULL, 10);

    while (*kept >= 0 && *kept != fd)
        kept++;
    if (fd > STDERR_FILENO && fd != folder && *kept < 0)
        close(fd);
    return 0;
}

/* An agent waits for all that holds its hook's pipes, and signals its hook's process group. */
static bool detach(const int *kept)
{
    int null = open("/dev/null", O_RDWR);

    for (int fd = 0; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return null >= 0 && setsid() >= 0 &&
           asb_each_entry(AT_FDCWD, "/proc/self/fd", close_other, (void *)kept) == 0;
}

static int await_report(int report, int64_t deadline, struct asb_error *error)
{
    int64_t left = deadline - asb_clock_ms(CLOCK_MONOTONIC);

    if (left <= 0 || poll(&(struct pollfd){report, POLLIN}, 1, (int)left) <= 0)
        return asb_fail(error, ETIMEDOUT, "the run has not started yet; try again");
    ssize_t length = read(report, error->message, sizeof error->message - 1);
    error->message[length > 0 ? length : 0] = '\0';
    return length == 0 ? 0 : -EIO;
}

static int start_keeper(const struct asb_conversation *conversation, int file, int64_t deadline,
                        struct asb_error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return asb_fail_system(error, errno, "cannot start a keeper");
    ASB_AUTO_CLOSE int report = ends[0];
    pid_t child = fork();

    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        if (detach((int[]){file, ends[1], conversation->folder, -1}) && fork() == 0)
            asb_conversation_keep(conversation, file, ends[1]);
        _exit(0);
    }
    asb_close(&ends[1]);
    if (child < 0)
        return asb_fail_system(error, errno, "cannot start a keeper");
    waitpid(child, NULL, 0);
    return await_report(report, deadline, error);
}

int asb_conversation_connect(const struct asb_conversation *conversation, int64_t deadline,
                             struct asb_error *error)
{
    bool ending = conversation->event->moment == ASB_MOMENT_END;
    bool started = false;

    while (asb_clock_ms(CLOCK_MONOTONIC) < deadline) {
        int connection = dial(conversation);

        if (connection != -ENOENT && connection != -ECONNREFUSED)
            return connection < 0 ? asb_fail_system(error, connection, "cannot reach the keeper")
                                  : connection;
        ASB_AUTO_CLOSE int file = take_file(conversation, ending ? O_RDWR : O_RDWR | O_CREAT);
        if (file == -EWOULDBLOCK) {
            poll(NULL, 0, RETRY_MS);
            continue;
        }
        if (ending || (started && file >= 0))
            return asb_fail(error, ESRCH, "the keeper has gone");
        int result =
            file < 0 ? asb_fail_system(error, file, "cannot write in %s", conversation->state.path)
                     : start_keeper(conversation, file, deadline, error);
        if (result < 0)
            return result;
        started = true;
    }
    return asb_fail(error, ETIMEDOUT, "the keeper does not answer");
}

void asb_conversation_await_end(const struct asb_conversation *conversation, int64_t deadline)
{
    for (;;) {
        ASB_AUTO_CLOSE int file = take_file(conversation, O_RDONLY);

        if (file != -EWOULDBLOCK || asb_clock_ms(CLOCK_MONOTONIC) >= deadline)
            return;
        poll(NULL, 0, RETRY_MS);
    }
}
