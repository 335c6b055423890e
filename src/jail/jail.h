/* A jail as the keeper sees it: a warden to start, and messages to exchange with it. */
#pragma once

#include "broker/broker.h"
#include "jail/burden.h"
#include "jail/exposure.h"
#include "jail/nest.h"

#include <signal.h>

/* What the run has used of the limits that span all its commands. */
struct asb_spent {
    int64_t wall_ms;
    int64_t cpu_ms;
    int64_t disk_bytes;
};

/* All is borrowed. The warden is a fork, so it has its own copy from the moment it starts. */
struct asb_jail_plan {
    struct asb_broker_setup broker; /* the warden fills in what namespaces add */
    const struct asb_exposures *exposures;
    const struct asb_nest *nest; /* if `broker.namespaces` is set */
    int landlock;                /* the version to use */

    char *const *argv;
    char *const *environment;
    const char *folder;
    int streams[3];  /* all above 2 */
    bool foreground; /* the command starts as its terminal's foreground job */
    sigset_t signal_mask;
    struct asb_spent spent;
    const struct asb_burden *burden;
};

enum asb_message_kind {
    /* From the keeper. Closing its end stops the jail too. */
    ASB_MESSAGE_START,
    ASB_MESSAGE_SIGNAL,       /* to the command's process; `value` is the signal */
    ASB_MESSAGE_SIGNAL_GROUP, /* to the foreground job */
    ASB_MESSAGE_FOREGROUND,   /* give the command its terminal, and continue it */
    ASB_MESSAGE_STOP,
    ASB_MESSAGE_HEED,  /* the line has been halted, or is so no longer */
    ASB_MESSAGE_SWEPT, /* `value` and `error` are what asb_sweep() gave */

    /* From the warden. */
    ASB_MESSAGE_SHAPED,        /* it has the namespaces that were planned, if any, and `reads` */
    ASB_MESSAGE_READY,         /* `value` is the command's pid in the jail */
    ASB_MESSAGE_NO_NAMESPACES, /* and why not */
    ASB_MESSAGE_FAILED,        /* and why; the jail is empty */
    ASB_MESSAGE_SUSPENDED,     /* `value` is the signal that stopped the command */
    ASB_MESSAGE_FROZEN,        /* the line is halted, and no process of the jail can run */
    ASB_MESSAGE_SWEEP,         /* it asks for one; `value` is an enum asb_sweep_need */
    ASB_MESSAGE_ENDED,         /* `value` is its wait status; the jail is empty */
    ASB_MESSAGE_NOT_STARTED,   /* `value` is the errno of its exec; the jail is empty */
    ASB_MESSAGE_LIMIT,         /* a limit ended it; the jail is empty */
};

struct asb_message {
    enum asb_message_kind kind;
    int value;
    struct asb_spent spent;
    struct asb_error error;
    enum asb_reads_mode reads; /* if it is not the plan's, `error` says why */
};

struct asb_jail {
    int channel;
    int warden; /* a pidfd */
    pid_t warden_pid;
    pid_t command;
    bool namespaces;
    const struct asb_jail_plan *plan; /* while the command runs */
    pid_t sweeper;                    /* the latest, or 0 */
};

/*
 * Starts a warden, which sets the jail up while the caller does something else. The caller must be
 * a subreaper with SIGCHLD not ignored. Release the jail even if this fails.
 */
ASB_MUST_CHECK int asb_jail_spawn(const struct asb_jail_plan *plan, struct asb_jail *jail,
                                  struct asb_error *error);

/*
 * Waits until the jail's controls are known, which is well before they are all in place. It starts
 * over without namespaces if need be. If reads have to be checked more strictly than planned, it
 * changes the plan and `error` says why; otherwise that is left empty.
 */
ASB_MUST_CHECK int asb_jail_await_shape(struct asb_jail_plan *plan, struct asb_jail *jail,
                                        struct asb_error *error);

/* Then waits until the command lacks only ASB_MESSAGE_START. */
ASB_MUST_CHECK int asb_jail_await_ready(struct asb_jail *jail, struct asb_error *error);

/* A peer that has gone shows as a failure to receive. */
void asb_message_send(int channel, const struct asb_message *message);
ASB_MUST_CHECK int asb_message_receive(int channel, struct asb_message *message);

/* Starts a process that sweeps the jail, and gives the warden its answer. */
void asb_jail_sweep(struct asb_jail *jail, enum asb_sweep_need need);

/* Kills the warden, and with it the jail. */
void asb_jail_kill(const struct asb_jail *jail);

/* Stops the jail if it still runs, and waits until the warden has gone. */
void asb_jail_release(struct asb_jail *jail);
