/*
 * The user, network and System V namespaces that all the jails of a run share. A network namespace
 * takes over a millisecond to make, so a child makes them while the keeper reads the policy.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

#define ASB_NEST_NAMESPACES 3

struct asb_nest {
    pid_t maker; /* 0 if the nest was never started, which leaves nothing to release */
    int channel;
    int namespaces[ASB_NEST_NAMESPACES];
};

void asb_nest_start(struct asb_nest *nest);

/* Waits for the namespaces. If the host withholds them, it says why. */
ASB_MUST_CHECK int asb_nest_await(struct asb_nest *nest, struct asb_error *error);

/* Joins them, and makes new mount and PID namespaces. The next child is the first process there. */
ASB_MUST_CHECK int asb_nest_enter(const struct asb_nest *nest, struct asb_error *error);

void asb_nest_release(struct asb_nest *nest);
