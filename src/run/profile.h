/* Carrying out `environment`, `home_files` and `kept_homes`. */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct asb_run;
struct asb_kept;

/* Sets the policy's variables, which may refer to all that is in `environment` already. */
ASB_MUST_CHECK int asb_profile_environment(const struct asb_run *run, struct asb_list *environment);

/* Fills the furnished home of a run, before its first command. A sub-agent gets nothing kept. */
ASB_MUST_CHECK int asb_profile_furnish(struct asb_run *run, char *const *environment,
                                       struct asb_error *error);

/* Keeps what is to be kept, once a command has ended. What the user should know goes to `pointer`.
 */
void asb_profile_save(struct asb_run *run);

void asb_profile_free(struct asb_kept **kept);
