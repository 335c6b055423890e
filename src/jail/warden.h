/* The warden: a jail's init, and the home of its broker. */
#pragma once

#include "jail/jail.h"

/* Becomes the warden, in a process just forked from the keeper. */
_Noreturn void asb_warden_run(struct asb_jail_plan *plan, int channel);
