/* The jail's first process, from fork to exec. */
#pragma once

#include "jail/jail.h"

struct asb_command {
    pid_t pid;
    int listener;
    int report; /* where it says why its exec failed */
};

/*
 * Forks the command under `ruleset`, the limits and the filter. When this returns, the command is
 * about to exec, which it cannot do until the listener is served.
 */
ASB_MUST_CHECK int asb_command_start(const struct asb_jail_plan *plan, int ruleset,
                                     struct asb_command *command, struct asb_error *error);

/* Once it has ended: the errno with which its exec failed, or 0. */
int asb_command_exec_error(const struct asb_command *command);
