/*
 * What an enforcement point asks of its keeper: to put an action to a person, or to contain the
 * run. Wardens and the keeper's own threads ask in the same way, and none waits for the keeper.
 */
#pragma once

#include "ledger/enforce.h"

#include <stdatomic.h>
#include <stdint.h>

/* The most that an action's target and arguments may take, if a person is to read them. */
#define ASB_PETITION_BYTES (32 << 10)

/* Plain data, which a forked warden inherits. */
struct asb_line {
    int socket; /* the end that all petitioners share */
    /* In shared memory. Set from the moment that a stop, quarantine or revocation is due. */
    atomic_bool *halted;
};

/* While this holds, an enforcement point lets no action go ahead. */
static inline bool asb_line_is_halted(const struct asb_line *line)
{
    return *line->halted;
}

/* Asks for what `ruling` says is due, if anything. Use it before answering the offender. */
void asb_petition_contain(const struct asb_line *line, const struct asb_ruling *ruling,
                          const struct asb_event *event);

/*
 * Asks a person about an action whose ruling was to hold, as `event` records. Returns
 * a descriptor that becomes readable with the answer; closing it withdraws the question. On failure
 * (-E2BIG past the limit, -EAGAIN if too many wait) treat it as unapproved.
 */
ASB_MUST_CHECK int asb_petition_hold(const struct asb_line *line, const struct asb_action *action,
                                     const struct asb_event *event);

/*
 * Reads that answer: ASB_FACT_APPROVED or ASB_FACT_UNAPPROVED. Enforce the same action again with
 * that fact, and with the index of the first event as its `cause`.
 */
unsigned asb_petition_answer(int answer);
