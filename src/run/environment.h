/* The environment that a command gets. */
#pragma once

#include "decide/decide.h"

/* Holds the id of the run, inside its sandbox. */
#define ASB_RUN_VARIABLE "AGENT_SANDBOX_RUN"

/* Adds "NAME=VALUE" entries for a command of the run `id` that starts in `folder`, from `given`. */
ASB_MUST_CHECK int asb_environment_build(const struct asb_context *context, char *const *given,
                                         const char *id, const char *folder,
                                         struct asb_list *environment);

/* The variables that name a CI runner's command files. Ends with NULL. */
const char *const *asb_runner_file_variables(void);
