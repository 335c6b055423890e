#include "broker/parking.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "broker/gate.h"
#include "broker/handlers.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>

enum {
    /* How long a question outlasts its call, so that a restart does not ask anew. */
    RESTART_MS = 1000
};

static void add_text(struct asb_sha256 *hash, const char *text)
{
    asb_sha256_add(hash, text ? "+" : "-", 1);
    if (text)
        asb_sha256_add(hash, text, strlen(text) + 1);
}

struct asb_action_digest asb_action_digest(const struct asb_action *action,
                                           const struct asb_event *event)
{
    struct asb_action_digest digest;
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    add_text(&hash, asb_action_name(action->kind));
    add_text(&hash, action->target);
    add_text(&hash, event->target);
    add_text(&hash, event->operation);
    add_text(&hash, event->source);
    /* One of them is a program's argv[0], which may choose what it does. */
    for (const char *const *name = action->aliases; name && *name; name++)
        add_text(&hash, *name);
    add_text(&hash, NULL);
    for (const char *const *word = action->arguments; word && *word; word++)
        add_text(&hash, *word);
    asb_sha256_finish(&hash, digest.bytes);
    return digest;
}

static void make_current(struct asb_parking *parking, size_t place)
{
    parking->current = parking->traps[place];
    parking->current.resumed = true;
    parking->traps[place] = parking->traps[--parking->count];
}

void asb_parking_put_down(struct asb_parking *parking)
{
    struct asb_trap *trap = &parking->current;

    /* The gate parks a call only if there is room, and an approved exec has just left its own. */
    if ((trap->parked || trap->process != 0) && parking->count < ASB_MAX_PARKED)
        parking->traps[parking->count++] = *trap;
    else
        asb_close(&trap->answer);
}

static void dispatch(struct asb_broker *broker)
{
    struct asb_trap *trap = &broker->parking.current;

    trap->parked = false;
    trap->abandoned = 0;
    asb_gate_meet(broker, (pid_t)trap->notification.pid);
    asb_dispatch(broker, &trap->notification);
    asb_turn_yield(broker);
    asb_parking_put_down(&broker->parking);
}

static bool is_restart(const struct asb_trap *trap, const struct seccomp_notif *notification)
{
    const struct seccomp_notif *former = &trap->notification;

    return trap->abandoned != 0 && former->pid == notification->pid &&
           former->data.nr == notification->data.nr &&
           former->data.args[0] == notification->data.args[0] &&
           former->data.args[1] == notification->data.args[1];
}

static void start_afresh(struct asb_trap *trap)
{
    trap->done_count = 0;
    trap->resumed = false;
    trap->cause = 0;
    trap->answer = -1;
    trap->process = 0;
    trap->abandoned = 0;
}

void asb_parking_serve(struct asb_broker *broker, const struct seccomp_notif *notification)
{
    struct asb_parking *parking = &broker->parking;
    size_t place = 0;

    while (place < parking->count && !is_restart(&parking->traps[place], notification))
        place++;
    if (place < parking->count)
        make_current(parking, place);
    else
        start_afresh(&parking->current);
    parking->current.notification = *notification;
    dispatch(broker);
}

void asb_parking_recall_exec(struct asb_parking *parking, pid_t process)
{
    start_afresh(&parking->current);
    for (size_t i = parking->count; i-- > 0;)
        if (parking->traps[i].process == process)
            make_current(parking, i);
    parking->current.process = 0;
    parking->current.parked = false;
}

/* Returns whether to keep a trap that is not ready to be dispatched. */
static bool keep_waiting(struct asb_trap *trap, const struct asb_call *call)
{
    int64_t now = asb_clock_ms(CLOCK_MONOTONIC);

    if (trap->process != 0)
        return kill(trap->process, 0) == 0;
    if (trap->abandoned != 0)
        return now - trap->abandoned < RESTART_MS;
    if (!asb_call_is_waiting(call))
        return false;
    if (asb_call_has_signal(call)) {
        asb_call_answer(call, -ASB_ERESTARTSYS);
        trap->abandoned = now;
    }
    return true;
}

void asb_parking_tend(struct asb_broker *broker)
{
    struct asb_parking *parking = &broker->parking;

    for (size_t i = parking->count; i-- > 0 && !broker->freezer.frozen;) {
        if (i >= parking->count)
            continue;
        struct asb_trap *trap = &parking->traps[i];
        struct asb_call call = {broker, trap->notification.id, (pid_t)trap->notification.pid};

        if (trap->answer >= 0 && poll(&(struct pollfd){trap->answer, POLLIN}, 1, 0) > 0) {
            trap->fact = asb_petition_answer(trap->answer);
            asb_close(&trap->answer);
        }
        bool answered = trap->parked && trap->answer < 0;

        if (answered && trap->process != 0) {
            asb_broker_traced(broker, trap->process, SIGTRAP | PTRACE_EVENT_EXEC << 8);
        } else if (answered && asb_call_is_waiting(&call)) {
            make_current(parking, i);
            dispatch(broker);
        } else if (!keep_waiting(trap, &call)) {
            make_current(parking, i);
            asb_close(&parking->current.answer);
        }
    }
}

void asb_parking_release(struct asb_parking *parking)
{
    while (parking->count > 0)
        asb_close(&parking->traps[--parking->count].answer);
}
