/*
 * The broker answers the system calls that a jail's filter traps. It decides on the resolved file
 * or address and performs the call itself, so nothing that the caller changes afterwards matters.
 * It runs in the warden, with no more privilege than the sandbox, and never blocks on its behalf.
 */
#pragma once

#include "base/error.h"
#include "base/lock.h"
#include "broker/app.h"
#include "broker/petition.h"

#include <sys/types.h>

/* The folder of scratch that a jail with namespaces has as its /tmp. */
#define ASB_SCRATCH_SHARED "shared"

/* All is borrowed, and must outlive the broker. */
struct asb_broker_setup {
    struct asb_context context;
    struct asb_journal *journal;
    struct asb_account *account; /* of the context's grant, or NULL */
    struct asb_hotline line;
    struct asb_lock *turns; /* see turn.h */
    int jail;               /* which of the run's commands this is */
    /* Where originals are saved: the run's folder, then those of the runs above it. */
    int run_folders[1 + ASB_ANCESTORS_MAX];
    size_t run_count;
    int claims;                /* see claims.h */
    int desk;                  /* the channel to the keeper's network desk, or -1 */
    int input;                 /* the command's standard input */
    int terminal;              /* its end of the run's terminal, or -1 */
    const char *const *caches; /* see overlay.h */
    bool serves;               /* the command is the user's own server; see run/service.h */
    const struct asb_app *app; /* or NULL */
    enum asb_reads_mode reads;

    /* The rest is for a jail with namespaces. */
    bool namespaces;
    int host_root;                   /* "/" as the host sees it */
    const struct asb_list *hidden;   /* folders that are covered by private ones */
    const struct asb_list *borrowed; /* what shows through those */
};

/* What the sandbox has added through the broker. Measured only under a limit that needs it. */
struct asb_broker_usage {
    int64_t disk_bytes;
    int64_t memory_bytes; /* in files that live in memory */
};

struct asb_broker;

/* Takes over `listener`, the filter's notification descriptor. */
ASB_MUST_CHECK int asb_broker_new(const struct asb_broker_setup *setup, int listener, pid_t command,
                                  struct asb_broker **broker, struct asb_error *error);

/* Answers one call. Use it when the listener is readable. */
void asb_broker_serve(struct asb_broker *broker);

/* Takes the si_status from waitid(2) for a process that is stopped under our trace. */
void asb_broker_traced(struct asb_broker *broker, pid_t pid, int status);

/* Whether calls are being held, so that asb_broker_tick() is due every few milliseconds. */
bool asb_broker_waiting(const struct asb_broker *broker);
void asb_broker_tick(struct asb_broker *broker);

/*
 * Goes on freezing the jail, and returns whether it is still. Repeat it for as long as the line is
 * halted, and serve no call meanwhile.
 */
bool asb_broker_freeze(struct asb_broker *broker);

/* Lets it go on, if it is frozen. */
void asb_broker_thaw(struct asb_broker *broker);

enum asb_sweep_need {
    ASB_SWEEP_NONE,
    ASB_SWEEP_FIRST,
    ASB_SWEEP_AGAIN,
};

/* Whether to ask for a sweep now; see reads.h. */
enum asb_sweep_need asb_broker_needs_sweep(struct asb_broker *broker);

/* Takes its answer: how many mounts it left, or a negative number and an `objection`. */
void asb_broker_swept(struct asb_broker *broker, int mounts, const char *objection);

/* Whether no call is to be served until that answer. */
bool asb_broker_awaits_sweep(const struct asb_broker *broker);

/* A descriptor, or -1. If it polls POLLPRI, use asb_broker_remounted() before serving a call. */
int asb_broker_mounts(const struct asb_broker *broker);
void asb_broker_remounted(struct asb_broker *broker);

struct asb_broker_usage asb_broker_measure(struct asb_broker *broker);

static inline struct asb_event asb_limit_event(const struct asb_limit *limit, const char *detail)
{
    return (struct asb_event){
        .type = ASB_EVENT_LIMIT,
        .target = limit->key,
        .decision = {ASB_VERDICT_DENY, false, ASB_FINDING_LIMIT, limit->key, NULL, limit->origin},
        .detail = detail,
    };
}

/* Records that a limit was reached, once for each kind. */
void asb_broker_record_limit(struct asb_broker *broker, enum asb_limit_kind kind,
                             const char *detail);

/* NULL, or why the run must stop: something could not be recorded or saved. */
const struct asb_error *asb_broker_failure(const struct asb_broker *broker);

/* Sends SIGKILL to every process of the jail. Any thread may use it. */
void asb_broker_kill_all(struct asb_broker *broker);

void asb_broker_free(struct asb_broker **broker);
