/* What the warden does to itself before it forks the command. */
#pragma once

#include "jail/jail.h"

/* Closes every descriptor above 2 that the jail has no use for. */
ASB_MUST_CHECK int asb_confine_descriptors(const struct asb_jail_plan *plan, int channel,
                                           struct asb_error *error);

/* Gives up every capability for good, for this process and all that it starts. */
ASB_MUST_CHECK int asb_confine_privileges(struct asb_error *error);
