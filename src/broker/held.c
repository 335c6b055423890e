#include "broker/held.h"

#include "base/cleanup.h"
#include "base/thread.h"
#include "broker/call.h"
#include "broker/proc.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

struct asb_held_call {
    struct asb_call call;
    pthread_t thread;
    atomic_bool interrupted;
    atomic_bool done;

    int socket; /* -1 for an open */
    int object;
    int flags;
    struct sockaddr_storage address;
    socklen_t length;

    asb_held_task *task; /* or NULL */
    _Alignas(max_align_t) char argument[];
};

static int attempt(struct asb_held_call *held)
{
    if (held->task)
        return held->task(&held->call, held->socket, held->object, held->argument);
    if (held->socket >= 0)
        return asb_outcome(
            connect(held->socket, (const struct sockaddr *)&held->address, held->length));
    return asb_outcome(open(asb_fd_path(held->object).text, held->flags | O_CLOEXEC));
}

static void *perform(void *context)
{
    struct asb_held_call *held = context;
    int result;

    do
        result = attempt(held);
    while (result == -EINTR && !held->interrupted);
    asb_thread_shield();

    if (result >= 0 && held->socket < 0) {
        ASB_AUTO_CLOSE int fd = result;

        result = asb_call_inject(&held->call, fd, held->flags & O_CLOEXEC);
    }
    /* Our copies go first, or the peer would not see the caller close its end. */
    if (held->socket >= 0)
        asb_sockets_settle(&held->call.broker->sockets, held->socket);
    asb_close(&held->socket);
    asb_close(&held->object);
    asb_call_answer(&held->call, result == -EINTR ? -ASB_ERESTARTSYS : result);
    held->done = true;
    return NULL;
}

static void collect(struct asb_held *all)
{
    for (size_t i = all->count; i-- > 0;) {
        if (all->calls[i]->done) {
            pthread_join(all->calls[i]->thread, NULL);
            free(all->calls[i]);
            all->calls[i] = all->calls[--all->count];
        }
    }
}

static bool copy_descriptor(int from, int *to)
{
    *to = from < 0 ? -1 : fcntl(from, F_DUPFD_CLOEXEC, 0);
    return from < 0 || *to >= 0;
}

static int hold(const struct asb_held_call *plan, const void *argument, size_t size)
{
    struct asb_held *all = &plan->call.broker->held;

    collect(all);
    if (all->count == ASB_MAX_HELD)
        return -EAGAIN;
    struct asb_held_call *held = malloc(sizeof *held + size);
    if (!held)
        return -ENOMEM;
    memcpy(held, plan, sizeof *held);
    if (argument)
        memcpy(held->argument, argument, size);
    held->object = -1;

    int result = -ENFILE;
    if (copy_descriptor(plan->socket, &held->socket) &&
        copy_descriptor(plan->object, &held->object)) {
        if (held->socket >= 0 && held->object >= 0 && !held->task) {
            struct sockaddr_un *address = (struct sockaddr_un *)&held->address;

            address->sun_family = AF_UNIX;
            snprintf(address->sun_path, sizeof address->sun_path, "%s",
                     asb_fd_path(held->object).text);
            held->length = sizeof *address;
        }
        result = asb_thread_start(&held->thread, perform, held);
    }
    if (result < 0) {
        asb_close(&held->socket);
        asb_close(&held->object);
        free(held);
        return result;
    }
    all->calls[all->count++] = held;
    return ASB_CALL_ANSWERED;
}

int asb_hold_open(struct asb_call *call, int object, int flags)
{
    return hold(
        &(struct asb_held_call){.call = *call, .socket = -1, .object = object, .flags = flags},
        NULL, 0);
}

int asb_hold_connect(struct asb_call *call, int socket, const void *address, socklen_t length,
                     int object)
{
    struct asb_held_call plan = {
        .call = *call, .socket = socket, .object = object, .length = length};

    if (address)
        memcpy(&plan.address, address, length);
    return hold(&plan, NULL, 0);
}

int asb_hold_task(struct asb_call *call, asb_held_task *task, int socket, int object,
                  const void *argument, size_t size)
{
    struct asb_held_call plan = {.call = *call, .socket = socket, .object = object, .task = task};

    return hold(&plan, argument, size);
}

static void interrupt(struct asb_held_call *held)
{
    held->interrupted = true;
    asb_thread_interrupt(held->thread);
}

void asb_held_tend(struct asb_held *all)
{
    collect(all);
    for (size_t i = 0; i < all->count; i++) {
        struct asb_held_call *held = all->calls[i];

        if (!asb_call_is_waiting(&held->call) || (!held->task && asb_call_has_signal(&held->call)))
            interrupt(held);
    }
}

void asb_held_release(struct asb_held *all)
{
    for (collect(all); all->count > 0; collect(all)) {
        for (size_t i = 0; i < all->count; i++)
            interrupt(all->calls[i]);
        usleep(100);
    }
}
