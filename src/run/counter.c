#include "run/counter.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "run/control_client.h"
#include "run/run.h"
#include "run/session.h"

#include <stdarg.h>
#include <string.h>

enum {
    /* How long a caller has to say what it wants. */
    REQUEST_MS = 5000,
    /* A listener stays readable while we lack the descriptors to accept, so it is left alone. */
    RESPITE_MS = 100,
    /* In the units of base/effort.h. asb_too_costly() spells them out. */
    REQUEST_WORK = 200000000,
    HALTED_WORK = 10000000,
};

void asb_caller_answer(struct asb_caller *caller)
{
    asb_buffer_add_byte(&caller->reply, '}');
    caller->answered = true;
    caller->watch.deadline = 0;
}

void asb_caller_refuse(struct asb_caller *caller, const char *format, ...)
{
    struct asb_error error;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    asb_buffer_truncate(&caller->reply, 0);
    asb_json_raw(&caller->reply, NULL, "{");
    asb_json_text(&caller->reply, "error", error.message);
    asb_caller_answer(caller);
}

int asb_caller_take_over(struct asb_run *run, struct asb_caller *caller)
{
    struct asb_counter *counter = caller->counter;
    int connection = caller->watch.fd;

    for (size_t i = 0; i < counter->count; i++)
        if (counter->callers[i] == caller)
            counter->callers[i] = counter->callers[--counter->count];
    asb_watch_remove(&run->watches, &caller->watch);
    if (caller->release)
        caller->release(run, caller->errand);
    for (size_t i = 0; i < ASB_COUNT(caller->descriptors); i++)
        asb_close(&caller->descriptors[i]);
    json_decref(caller->request);
    asb_buffer_release(&caller->reply);
    free(caller);
    setsockopt(connection, SOL_SOCKET, SO_PASSCRED, &(int){0}, sizeof(int));
    return connection;
}

static void hang_up(struct asb_run *run, struct asb_caller *caller)
{
    close(asb_caller_take_over(run, caller));
}

const char *asb_caller_text(const struct asb_caller *caller, const char *name)
{
    return json_string_value(json_object_get(caller->request, name));
}

static void note_sender(struct asb_caller *caller, struct msghdr *message)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        struct ucred sender;

        if (part->cmsg_type == SCM_CREDENTIALS && part->cmsg_len == CMSG_LEN(sizeof sender)) {
            memcpy(&sender, CMSG_DATA(part), sizeof sender);
            caller->pid = sender.pid;
        }
    }
}

/* The broker connects for the sandbox, so only the message itself tells who sent it. */
static ssize_t receive(struct asb_caller *caller, char *bytes)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_LEN(sizeof caller->descriptors)];
    } attached = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, ASB_REQUEST_BYTES},
                             .msg_iovlen = 1,
                             .msg_control = &attached,
                             .msg_controllen = sizeof attached.room};
    ssize_t length = recvmsg(caller->watch.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (length < 0)
        return -errno;
    note_sender(caller, &message);
    if (!asb_packet_unpack(&message, caller->descriptors, ASB_COUNT(caller->descriptors)))
        return -EMSGSIZE;
    return message.msg_flags & (MSG_TRUNC | MSG_CTRUNC) ? -EMSGSIZE : length;
}

static void dispatch(struct asb_run *run, struct asb_caller *caller, const char *bytes,
                     size_t length)
{
    json_error_t problem;

    /* A request may be costly, so each counter serves one a turn, and none keeps another waiting.
     */
    for (size_t i = 0; i < caller->counter->count; i++)
        asb_watch_defer(&caller->counter->callers[i]->watch);
    caller->request = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, &problem);
    const char *name = asb_caller_text(caller, "request");
    const struct asb_request_row *row = caller->counter->requests;

    while (name && row->name && strcmp(row->name, name) != 0)
        row++;
    caller->watch.deadline = 0;
    asb_json_raw(&caller->reply, NULL, "{");
    if (!caller->request)
        asb_caller_refuse(caller, "the request is not JSON: %s", problem.text);
    else if (!name)
        asb_caller_refuse(caller, "a request is an object, with its name under \"request\"");
    else if (!row->name)
        asb_caller_refuse(caller, "there is no request '%.64s' on this socket", name);
    else
        row->handler(run, caller);
}

/* Whether a request, which may be a stop, waits at the control socket. */
static bool is_user_waiting(const struct asb_counter *host)
{
    struct pollfd sources[1 + ASB_CALLERS_MAX] = {{host->watch.fd, POLLIN}};

    for (size_t i = 0; i < host->count; i++)
        sources[1 + i] = (struct pollfd){host->callers[i]->watch.fd, POLLIN};
    return host->watch.ready && poll(sources, 1 + host->count, 0) > 0;
}

int64_t asb_request_work_limit(const struct asb_run *run)
{
    /* A run that is halted will be refused in any case. */
    return asb_hotline_is_halted(&run->line) ? HALTED_WORK : REQUEST_WORK;
}

const char *asb_too_costly(int64_t limit)
{
    return limit == HALTED_WORK
               ? "the run is stopped or frozen, and judging it takes over 10 million steps"
               : "judging it takes over 200 million steps; ask for less, or use fewer patterns";
}

static void on_caller(struct asb_run *run, void *owner)
{
    struct asb_caller *caller = owner;
    bool sandboxed = caller->counter != &run->control.host && !asb_caller_is_host(run, caller);

    /* The user goes first, which takes a turn or two. */
    if (sandboxed && !caller->request && is_user_waiting(&run->control.host))
        return;
    /* After its request, a caller has nothing to do but wait or leave. */
    ASB_AUTO_FREE char *bytes =
        caller->request || caller->answered ? NULL : malloc(ASB_REQUEST_BYTES);
    ssize_t length = bytes ? receive(caller, bytes) : 0;

    if (length > 0 && sandboxed) {
        run->line.alarms->busy_since = asb_clock_ms(CLOCK_MONOTONIC);
        run->control.work_limit = asb_request_work_limit(run);
        dispatch(run, caller, bytes, (size_t)length);
        run->control.work_limit = 0;
        run->line.alarms->busy_since = 0;
    } else if (length > 0) {
        dispatch(run, caller, bytes, (size_t)length);
    } else if (length == -EMSGSIZE) {
        asb_caller_refuse(caller, "a request may have %d bytes and %d descriptors",
                          ASB_REQUEST_BYTES, ASB_PACKET_DESCRIPTORS);
    } else {
        hang_up(run, caller);
    }
}

static void send_reply(int connection, const char *text)
{
    send(connection, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

int asb_counter_welcome(struct asb_run *run, struct asb_counter *counter, int connection)
{
    struct asb_caller *caller = counter->count < ASB_CALLERS_MAX ? malloc(sizeof *caller) : NULL;

    if (!caller)
        return -EAGAIN;
    *caller = (struct asb_caller){
        .counter = counter,
        .watch = {connection, asb_clock_ms(CLOCK_MONOTONIC) + REQUEST_MS, on_caller, caller},
    };
    for (size_t i = 0; i < ASB_COUNT(caller->descriptors); i++)
        caller->descriptors[i] = -1;
    if (setsockopt(connection, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        asb_watch_add(&run->watches, &caller->watch) < 0) {
        free(caller);
        return -EAGAIN;
    }
    counter->callers[counter->count++] = caller;
    return 0;
}

int asb_listener_accept(int listener, struct asb_watch *watch)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool starved = connection < 0 && errno != EAGAIN;

    watch->fd = starved ? -1 : listener;
    watch->deadline = starved ? asb_clock_ms(CLOCK_MONOTONIC) + RESPITE_MS : 0;
    return connection;
}

static void on_listener(struct asb_run *run, void *owner)
{
    struct asb_counter *counter = owner;
    ASB_AUTO_CLOSE int connection = asb_listener_accept(counter->listener, &counter->watch);
    struct ucred peer;

    if (connection < 0)
        return;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        !counter->admits(run, &peer))
        send_reply(connection, "{\"error\":\"this socket is not yours to use\"}");
    else if (asb_counter_welcome(run, counter, connection) < 0)
        send_reply(connection, "{\"error\":\"too many requests are open; try again later\"}");
    else
        asb_take_fd(&connection);
}

int asb_socket_listen(int folder, const char *name, int type)
{
    struct sockaddr_un address = asb_socket_address(folder, name);
    ASB_AUTO_CLOSE int listener = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* Set any later, it would miss what is sent just after a connection is accepted. */
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return -errno;
    return asb_take_fd(&listener);
}

int asb_counter_open(struct asb_run *run, struct asb_counter *counter, int folder, const char *name)
{
    counter->listener = asb_socket_listen(folder, name, SOCK_SEQPACKET);
    if (counter->listener < 0)
        return counter->listener;
    counter->watch = (struct asb_watch){counter->listener, 0, on_listener, counter};
    return asb_watch_add(&run->watches, &counter->watch);
}

void asb_counter_flush(struct asb_run *run, struct asb_counter *counter)
{
    for (size_t i = counter->count; i-- > 0;) {
        struct asb_caller *caller = counter->callers[i];

        if (!caller->answered)
            continue;
        if (asb_buffer_status(&caller->reply) == 0)
            send_reply(caller->watch.fd, caller->reply.data);
        hang_up(run, caller);
    }
}

void asb_counter_close(struct asb_run *run, struct asb_counter *counter)
{
    if (!counter->watch.ready)
        return;
    asb_counter_flush(run, counter);
    while (counter->count > 0)
        hang_up(run, counter->callers[0]);
    asb_watch_remove(&run->watches, &counter->watch);
    /* A warden may still have a copy, and new callers must not be left waiting on that. */
    shutdown(counter->listener, SHUT_RDWR);
    asb_close(&counter->listener);
    counter->watch.ready = NULL;
}
