#include "run/app_client.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "reach/planted.h"
#include "run/control_client.h"

#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    /* For another daemon, which holds the lock, to listen or to end. */
    PATIENCE_MS = 20000,
    RETRY_MS = 20,
};

/* The daemon outlives whoever starts it, so it takes along none of their secrets. */
static int inherit(const struct asb_state *state, const struct asb_context *context,
                   struct asb_list *environment)
{
    static const char *const kept[] = {"HOME=*",
                                       "PATH=*",
                                       "LANG=*",
                                       "TZ=*",
                                       "TMPDIR=*",
                                       "XDG_RUNTIME_DIR=*",
                                       "SSL_CERT_*",
                                       "NODE_EXTRA_CA_CERTS=*",
                                       "[Hh][Tt][Tt][Pp]*_[Pp][Rr][Oo][Xx][Yy]=*",
                                       "[Aa][Ll][Ll]_[Pp][Rr][Oo][Xx][Yy]=*",
                                       "CURL_CA_BUNDLE=*",
                                       "[Nn][Oo]_[Pp][Rr][Oo][Xx][Yy]=*",
                                       "AGENT_SANDBOX_APP_*",
                                       "AGENT_SANDBOX_LANDLOCK_ABI=*",
                                       "AGENT_SANDBOX_SIGNING_KEY=*",
                                       NULL};

    return asb_list_format(environment, "AGENT_SANDBOX_HOME=%s", state->path)
               ?: asb_variables_pass(context, kept, environment);
}

static pid_t spawn(const struct asb_state *state, const struct asb_context *context, int complaints)
{
    ASB_AUTO(asb_list_release) struct asb_list environment = {0};
    char program[PATH_MAX];
    char *const argv[] = {program, (char[]){"appstore"}, (char[]){"daemon"}, (char[]){"--detach"},
                          NULL};
    posix_spawn_file_actions_t files;
    pid_t pid = -1;

    if (!realpath("/proc/self/exe", program) || inherit(state, context, &environment) < 0)
        return -errno;
    posix_spawn_file_actions_init(&files);
    int result = posix_spawn_file_actions_adddup2(&files, complaints, STDERR_FILENO);

    if (result == 0)
        result = posix_spawn(&pid, program, &files, NULL, argv, environment.items);
    posix_spawn_file_actions_destroy(&files);
    return result == 0 ? pid : -result;
}

/* Returns once it listens, or has found that another holds the lock. */
static int start_daemon(const struct asb_state *state, const struct asb_context *context,
                        struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer said = {.limit = sizeof error->message};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return asb_fail_system(error, errno, "cannot start the daemon");
    ASB_AUTO_CLOSE int complaints = ends[0];
    pid_t pid = spawn(state, context, ends[1]);

    close(ends[1]);
    if (pid < 0)
        return asb_fail_system(error, pid, "cannot start the daemon");
    bool spoke = asb_read_all(complaints, &said) < 0 || said.length > 0;
    const char *words = strchrnul(asb_buffer_text(&said), ':');

    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    if (!spoke || strstr(words, ASB_DAEMON_BUSY))
        return 0;
    return asb_fail(error, EIO, "cannot start the daemon%.*s", (int)strcspn(words, "\n"), words);
}

static int dial(const struct asb_state *state)
{
    struct sockaddr_un address =
        asb_socket_address(state->fd, ASB_DAEMON_FOLDER "/" ASB_DAEMON_SOCKET);
    int connection = asb_socket_dial(&address, SOCK_STREAM);

    return connection == -ENOENT || connection == -ECONNREFUSED ? -ESRCH : connection;
}

static int reach(const struct asb_state *state, const struct asb_context *context, bool start,
                 struct asb_error *error)
{
    int64_t deadline = asb_clock_ms(CLOCK_MONOTONIC) + PATIENCE_MS;
    int connection = dial(state);

    while (connection == -ESRCH && start && asb_clock_ms(CLOCK_MONOTONIC) < deadline) {
        if (start_daemon(state, context, error) < 0)
            return -EIO;
        connection = dial(state);
        if (connection == -ESRCH)
            poll(NULL, 0, RETRY_MS);
    }
    if (connection == -ESRCH)
        return asb_fail(error, ESRCH,
                        "the daemon for apps is not running; start it on the host with "
                        "'agent-sandbox appstore daemon --detach'");
    return connection < 0 ? asb_fail_system(error, connection, "cannot reach the daemon")
                          : connection;
}

int asb_daemon_connect(const struct asb_state *state, bool start, struct asb_error *error)
{
    return reach(state, NULL, start, error);
}

int asb_daemon_summon(const struct asb_state *state, const struct asb_context *context,
                      struct asb_error *error)
{
    return reach(state, context, true, error);
}

bool asb_connection_lasts(int *connection)
{
    if (*connection >= 0 && poll(&(struct pollfd){*connection, POLLIN}, 1, 0) != 0)
        asb_close(connection);
    return *connection >= 0;
}

static int await(int socket, short events, int watched)
{
    struct pollfd sources[] = {{socket, events}, {watched}};

    if (TEMP_FAILURE_RETRY(poll(sources, ASB_COUNT(sources), -1)) < 0)
        return -errno;
    return sources[1].revents ? -ECANCELED : -EAGAIN;
}

int asb_frame_put(struct asb_frame *frame, int socket, int watched)
{
    int result = -EAGAIN;

    while (result == -EAGAIN && (result = asb_frame_send(frame, socket)) == -EAGAIN)
        result = await(socket, POLLOUT, watched);
    return result;
}

int asb_frame_get(struct asb_frame *frame, int socket, size_t most, int watched)
{
    int result = -EAGAIN;

    while (result == -EAGAIN && (result = asb_frame_receive(frame, socket, most)) == -EAGAIN)
        result = await(socket, POLLIN, watched);
    return result;
}

int asb_app_send(struct asb_app_exchange *exchange, int connection, int watched,
                 struct asb_error *error)
{
    if (asb_frame_end(&exchange->frame, ASB_FRAME_BYTES_MAX) < 0)
        return asb_fail(error, EMSGSIZE, "a request may have 1 MiB");
    int result = asb_frame_put(&exchange->frame, connection, watched);

    asb_envelope_release(&exchange->reply);
    asb_frame_release(&exchange->frame);
    /* A broker that has turned us away has said why. */
    if (result < 0 && result != -EPIPE && result != -ECONNRESET)
        return asb_fail_system(error, result, "cannot reach the daemon");
    return 0;
}

int asb_app_await(struct asb_app_exchange *exchange, int connection, int watched,
                  struct asb_error *error)
{
    if (asb_frame_get(&exchange->frame, connection, ASB_LISTING_BYTES_MAX, watched) < 0)
        return asb_fail(error, EPIPE,
                        "the daemon ended before it answered; the request may have taken effect");
    if (asb_envelope_parse(&exchange->reply, &exchange->frame, error) < 0)
        return asb_fail_within(error, -EBADMSG, "cannot read the daemon's reply");
    if (!asb_envelope_is(&exchange->reply, "reply"))
        return asb_fail(error, EREMOTEIO, "%s", asb_envelope_text(&exchange->reply, "error"));
    return 0;
}

int asb_app_ask(struct asb_app_exchange *exchange, int connection, int watched,
                struct asb_error *error)
{
    int result = asb_app_send(exchange, connection, watched, error);

    return result < 0 ? result : asb_app_await(exchange, connection, watched, error);
}

void asb_app_exchange_release(struct asb_app_exchange *exchange)
{
    asb_envelope_release(&exchange->reply);
    asb_frame_release(&exchange->frame);
}
