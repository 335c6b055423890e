/* The environment that a command gets. */
#pragma once

#include "decide/decide.h"

/* Holds the id of the run, inside its sandbox. */
#define ASB_RUN_VARIABLE "AGENT_SANDBOX_RUN"
/* Starts the value that stands for a credential. */
#define ASB_PLACEHOLDER_PREFIX "agent-sandbox-placeholder-"

/* Adds "NAME=VALUE" entries for a command of the run `id` that starts in `folder`, from `given`. */
ASB_MUST_CHECK int asb_environment_build(const struct asb_context *context, char *const *given,
                                         const char *id, const char *folder,
                                         struct asb_list *environment);

/* Sets a variable, in place of any value that it had. */
ASB_MUST_CHECK int asb_environment_set(struct asb_list *environment, const char *name,
                                       const char *value);

/* Whether the variable is set from a registry that the policy names. */
bool asb_environment_names_registry(const struct asb_policy *policy, const char *name);

/* The variables that name a CI runner's command files. Ends with NULL. */
const char *const *asb_runner_file_variables(void);
