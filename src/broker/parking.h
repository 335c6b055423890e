/*
 * Calls that wait for a person. A parked call is simply left unanswered, and is dispatched again
 * from the start once the person has spoken. The caller may have changed its arguments by then, so
 * the answer is tied to a digest of the action, and counts for no other.
 */
#pragma once

#include "crypto/sha256.h"
#include "ledger/enforce.h"

#include <linux/seccomp.h>
#include <sys/types.h>

#define ASB_MAX_PARKED 16
/* More than any one call takes: an exchange reads, removes and writes two names. */
#define ASB_MAX_STEPS 8

struct asb_broker;

struct asb_action_digest {
    uint8_t bytes[ASB_SHA256_SIZE];
};

/* One trapped call, through all the times that it is dispatched. */
struct asb_trap {
    struct seccomp_notif notification;
    /* Its actions that have gone ahead, which are not decided or counted again. */
    struct asb_step_done {
        struct asb_action_digest action;
        struct asb_action_digest subject; /* the same, whatever the operation */
    } done[ASB_MAX_STEPS];
    bool resumed; /* it has been dispatched before */
    size_t done_count;

    struct asb_action_digest asked;
    uint64_t cause; /* the event that held it; 0 if nothing is asked */
    int answer;     /* from asb_petition_hold() while that is awaited, else -1 */
    unsigned fact;  /* the answer */
    bool parked;
    int64_t abandoned; /* when a signal took the call back; it may be made again at once */
    pid_t process;     /* set for an exec, until its new image has been let go or killed */
};

/* A zeroed one is empty and ready. */
struct asb_parking {
    struct asb_trap current;
    struct asb_trap traps[ASB_MAX_PARKED];
    size_t count;
};

/* Dispatches a call that has just been received. */
void asb_parking_serve(struct asb_broker *broker, const struct seccomp_notif *notification);

/* Dispatches those that have their answer, and lets go of those whose callers have a signal. */
void asb_parking_tend(struct asb_broker *broker);

/* Makes current the approved exec of `process`, if there is one, or else an empty one. */
void asb_parking_recall_exec(struct asb_parking *parking, pid_t process);

/* Keeps the current trap if it has further to go. */
void asb_parking_put_down(struct asb_parking *parking);

struct asb_action_digest asb_action_digest(const struct asb_action *action,
                                           const struct asb_event *event);

void asb_parking_release(struct asb_parking *parking);
