/* The broker's insides: its state, one trapped call, and the ways to read and answer it. */
#pragma once

#include "broker/broker.h"
#include "broker/freezer.h"
#include "broker/groups.h"
#include "broker/held.h"
#include "broker/parking.h"
#include "broker/processes.h"
#include "broker/reads.h"
#include "broker/sockets.h"
#include "broker/terminals.h"
#include "broker/turn.h"
#include "broker/usage.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

struct asb_broker {
    struct asb_broker_setup setup;
    struct asb_enforcer enforcer;
    bool governed;          /* a rule, plan or grant has a say */
    bool wants_program;     /* a rule names the calling program */
    char program[PATH_MAX]; /* then that of the call in hand, or empty */
    pid_t server;           /* the user's own, until its program has started; else 0 */
    int listener;
    int workspace;
    struct stat input;
    struct asb_originals *originals[1 + ASB_ANCESTORS_MAX];

    struct asb_processes processes;
    struct asb_groups groups;
    struct asb_held held;
    struct asb_parking parking;
    struct asb_freezer freezer;
    struct asb_reads reads;
    struct asb_sockets sockets;
    struct asb_app_door door;
    struct asb_terminals terminals;
    struct asb_usage usage;

    bool has_turn;
    unsigned limits_recorded; /* a bit for each asb_limit_kind */
    bool failed;
    struct asb_error failure;
};

#define ASB_OPERANDS 7

struct asb_call {
    struct asb_broker *broker;
    uint64_t id;
    pid_t thread;
    int number;
    const char *name;
    /* In the order of the newest form of the call, as table.c maps them. */
    uint64_t operands[ASB_OPERANDS];
};

/* Besides a result or a negative errno, a handler may return these. */
enum {
    /* The kernel performs it. Only safe if no change to the caller's memory could do harm. */
    ASB_CALL_CONTINUE = INT_MIN,
    ASB_CALL_ANSWERED,
    /* From the gate: it waits for a person, and will be dispatched again. */
    ASB_CALL_PARKED,
};

/* The kernel's own errno, with which the caller's signal decides between a restart and EINTR. */
#define ASB_ERESTARTSYS 512

typedef int asb_handler(struct asb_call *call);

/* The kernel ignores the upper half of an int argument, so we must too. */
static inline int asb_call_int(const struct asb_call *call, int operand)
{
    return (int)call->operands[operand];
}

/* Turns the result of a libc call into a handler's. */
static inline int asb_outcome(long result)
{
    return result < 0 ? -errno : (int)result;
}

/* These copy from or to the memory of `thread`, and fail with -EFAULT. */
ASB_MUST_CHECK int asb_memory_read(pid_t thread, uint64_t address, void *bytes, size_t length);
ASB_MUST_CHECK int asb_memory_write(pid_t thread, uint64_t address, const void *bytes,
                                    size_t length);
/* Returns the string's length; -ENAMETOOLONG if it does not fit. */
ASB_MUST_CHECK int asb_memory_text(pid_t thread, uint64_t address, char *text, size_t size);

/* Whether the caller still waits for an answer. */
bool asb_call_is_waiting(const struct asb_call *call);

/* Whether the caller should be let go, to take a signal. */
bool asb_call_has_signal(const struct asb_call *call);

/* Gives the caller a handler's result. Any thread may use it. */
void asb_call_answer(const struct asb_call *call, int result);

/* Copies `fd` into the caller, and returns its number there. Any thread may use it. */
ASB_MUST_CHECK int asb_call_inject(const struct asb_call *call, int fd, bool close_on_exec);

/* Answers with a copy of `fd`, and returns a handler's result. */
ASB_MUST_CHECK int asb_call_hand_over(struct asb_call *call, int fd, bool close_on_exec);

/* Takes on the caller's umask until the variable, set to the result, leaves scope. */
#define ASB_AUTO_UMASK ASB_AUTO(asb_umask_restore) __attribute__((unused))
mode_t asb_call_adopt_umask(const struct asb_call *call);
void asb_umask_restore(const mode_t *mask);
