#include "run/session.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "decide/rules.h"
#include "run/child_order.h"
#include "run/session_protocol.h"

#include <fcntl.h>
#include <string.h>
#include <sys/signalfd.h>

struct session {
    struct asb_counter counter; /* first, since a caller leads only to this; it has the channel */
    struct asb_watch host;
    char *const *variables; /* the run's, without a command's own */
    struct asb_session_command command;
    bool busy; /* with that */
    bool admitted;
    bool ended;
};

char *const *asb_session_argv(void)
{
    static char *const argv[] = {"agent-sandbox", ASB_SESSION_VERB, NULL};

    return argv;
}

bool asb_caller_is_host(const struct asb_run *run, const struct asb_caller *caller)
{
    return caller->counter == run->control.library && !run->children.asked_from_sandbox;
}

static void serve_command(struct asb_run *run, struct asb_caller *caller)
{
    struct session *session = (struct session *)caller->counter;
    struct asb_session_command *command = &session->command;

    if (run->unconfined || session->busy) {
        asb_caller_refuse(caller, session->busy ? "the run has a command already"
                                                : "an unconfined run starts no command");
        return;
    }
    *command = (struct asb_session_command){
        .timeout_ms = json_integer_value(json_object_get(caller->request, "timeout"))};
    for (size_t i = 0; i < ASB_COUNT(command->descriptors); i++)
        command->descriptors[i] = asb_take_fd(&caller->descriptors[i]);
    command->watch.fd = asb_caller_take_over(run, caller);
    session->busy = true;
}

/*
 * A command is admitted as it starts. Calls and sub-agents would else get past a refused grant or a
 * missing approval. It records a refusal as an event of `type`, and returns its rule.
 */
static const char *refusal_of(struct asb_run *run, struct session *session,
                              enum asb_event_type type, struct asb_error *error)
{
    struct asb_event event = {.type = type, .target = ASB_SESSION_VERB, .imposed = true};
    char fault[PATH_MAX];

    if (session->admitted)
        return NULL;
    int result =
        asb_admission_check(run, run->place.workspace, (const char *const *)asb_session_argv(),
                            &event.decision, fault, error);
    session->admitted = result == 0;
    if (session->admitted)
        return NULL;
    event.detail = error->message;
    if (result == -EACCES && asb_journal_append(run->journal, &event) == 0)
        return event.decision.rule;
    return ASB_RULE_SUPERVISOR;
}

static void serve_call(struct asb_run *run, struct asb_caller *caller)
{
    struct asb_error error;
    const char *rule =
        refusal_of(run, (struct session *)caller->counter, ASB_EVENT_TOOL_CALL, &error);

    if (!rule) {
        asb_serve_tool_before(run, caller);
        return;
    }
    asb_fail_within(&error, 0, "agent-sandbox refused the call");
    asb_json_text(&caller->reply, "decision", "deny");
    asb_json_text(&caller->reply, "reason", error.message);
    asb_json_text(&caller->reply, "rule", rule);
    asb_caller_answer(caller);
}

static void serve_delegation(struct asb_run *run, struct asb_caller *caller)
{
    struct session *session = (struct session *)caller->counter;
    char *const *variables = run->variables;
    struct asb_error error;

    if (run->unconfined) {
        asb_caller_refuse(caller, "an unconfined run starts no sub-agent");
    } else if (refusal_of(run, session, ASB_EVENT_CHILD_START, &error)) {
        asb_json_integer(&caller->reply, "exit_code", ASB_EXIT_CANNOT_RUN);
        asb_json_text(&caller->reply, "text", error.message);
        asb_caller_answer(caller);
    } else {
        run->variables = session->variables;
        asb_serve_exec_request(run, caller);
        run->variables = variables;
    }
}

static const struct asb_request_row requests[] = {
    {ASB_SESSION_COMMAND, serve_command},
    {ASB_TOOL_BEFORE, serve_call},
    {ASB_ORDER_REQUEST, serve_delegation},
    {0},
};

static void on_end(struct asb_run *run, void *owner)
{
    struct session *session = owner;

    session->ended = run->cancelled = true;
    session->counter.watch.fd = session->host.fd = -1;
}

static bool is_connection(int fd)
{
    int domain = 0;
    int type = 0;

    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return domain == AF_UNIX && type == SOCK_SEQPACKET;
}

static void on_channel(struct asb_run *run, void *owner)
{
    static const char full[] = "{\"error\":\"too many requests are open; try again later\"}";
    struct session *session = owner;
    ASB_AUTO_CLOSE int connection = -1;
    char bytes[2];
    ssize_t size = asb_packet_receive(session->counter.watch.fd, bytes, sizeof bytes, &connection,
                                      1, MSG_DONTWAIT);

    if (size < 0 && size != -EAGAIN && size != -EMSGSIZE)
        on_end(run, session);
    if (size < 0 || !is_connection(connection))
        return;
    if (asb_counter_welcome(run, &session->counter, connection) == 0)
        asb_take_fd(&connection);
    else
        send(connection, full, strlen(full), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int begin(struct asb_run *run, struct session *session, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer hello = {0};
    int result = run->unconfined ? asb_run_prepare(run, error)
                                 : asb_run_rehearse(run, asb_session_argv(), error);

    if (result == 0 && run->unconfined)
        result = asb_run_begin(run, asb_session_argv(), error);
    if (result < 0)
        return result;
    asb_json_raw(&hello, NULL, "{");
    asb_json_text(&hello, "run", run->id);
    asb_json_text(&hello, "workspace", run->place.workspace);
    asb_buffer_add_byte(&hello, '}');
    result = asb_buffer_status(&hello);
    if (result == 0 && !is_connection(session->counter.watch.fd))
        result = -ENOTSOCK;
    if (result == 0)
        result = asb_watch_add(&run->watches, &session->counter.watch);
    if (result == 0)
        result = asb_watch_add(&run->watches, &session->host);
    if (result == 0)
        result = asb_packet_send(session->counter.watch.fd, hello.data, hello.length, NULL, 0,
                                 MSG_DONTWAIT);
    return result < 0 ? asb_fail_system(error, result, "cannot answer the library") : 0;
}

static bool is_told_to_end(int signals)
{
    struct signalfd_siginfo signal;

    return read(signals, &signal, sizeof signal) > 0 &&
           (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT ||
            signal.ssi_signo == SIGHUP);
}

/* One turn of the loop, while no command runs. */
static void idle(struct asb_run *run, struct session *session)
{
    struct pollfd sources[1 + ASB_WATCHES_MAX] = {{run->signals, POLLIN}};
    int64_t deadline = 0;
    size_t count = asb_watches_gather(&run->watches, sources + 1, &deadline);
    int64_t left = deadline - asb_clock_ms(CLOCK_MONOTONIC);

    run->restraint.still = true;
    if (poll(sources, 1 + count,
             deadline == 0      ? -1
             : left < 0         ? 0
             : left > INT32_MAX ? INT32_MAX
                                : (int)left) < 0)
        return;
    asb_watches_serve(&run->watches, sources + 1, run);
    session->ended |= sources[0].revents && is_told_to_end(run->signals);
    asb_control_flush(run);
}

int asb_session_serve(struct asb_run *run, int channel, int host, struct asb_error *error)
{
    struct session session = {
        .counter = {requests, .watch = {channel, 0, on_channel, &session}, .listener = -1},
        .host = {host, 0, on_end, &session},
        .variables = run->variables,
    };
    int exit_code = begin(run, &session, error) < 0 ? ASB_EXIT_CANNOT_START : 0;

    session.ended = exit_code != 0;
    if (!session.ended)
        error->message[0] = '\0';
    run->control.library = &session.counter;
    while (!session.ended && (!run->restraint.stopped || run->restraint.awaited > 0)) {
        idle(run, &session);
        if (!session.busy || session.ended)
            continue;
        run->cancelled = false;
        int result = asb_session_perform(run, &session.command);
        exit_code = result < 0 ? exit_code : result;
        session.busy = false;
    }
    /* So that a later request fails at once, and none that is waiting waits for ever. Other
     * kinds of socket go on receiving after a shutdown. */
    shutdown(channel, SHUT_RD);
    if (is_connection(channel))
        while (recv(channel, &(char){0}, 1, MSG_DONTWAIT) > 0)
            continue;
    if (session.busy)
        asb_session_command_release(&session.command);
    run->control.library = NULL;
    asb_counter_close(run, &session.counter);
    asb_watch_remove(&run->watches, &session.host);
    asb_children_dismiss(run);
    return run->restraint.stopped ? ASB_EXIT_LIMIT : exit_code;
}
