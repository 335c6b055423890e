/* The keeper's part while a command runs: signals, job control, the terminal and the output. */
#pragma once

#include "jail/jail.h"
#include "run/service.h"
#include "run/streams.h"

/* Blocks the signals that are passed on, and returns a descriptor for them. */
ASB_MUST_CHECK int asb_supervise_signals(struct asb_error *error);

struct asb_run;

struct asb_supervision {
    struct asb_run *run;
    struct asb_jail *jail;
    struct asb_streams *streams;
    struct asb_flow *output;
    int signals;
    int64_t wall_ms;             /* what is left of the limit; 0 for none */
    struct asb_service *service; /* or NULL. With one, the jail may never have been started. */
};

/*
 * Starts the command, and returns once the jail is empty and its output delivered. `outcome` is the
 * warden's last message, or ASB_MESSAGE_FAILED if it sent none.
 */
void asb_supervise(const struct asb_supervision *supervision, struct asb_message *outcome);
