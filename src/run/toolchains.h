/* Finding the compilers, runtimes and packages that the user has installed. */
#pragma once

#include "run/survey.h"

/* Adds what the environment names, what is on PATH, and the usual folders under home. */
ASB_MUST_CHECK int asb_toolchains_find(struct asb_survey *survey, const struct asb_policy *policy);

/* Adds the installation behind `program`, if the user named one outside the workspace. */
ASB_MUST_CHECK int asb_toolchains_add_program(struct asb_survey *survey, const char *program);

/* Package caches, relative to home, of which a run gets a private overlay. Ends with NULL. */
const char *const *asb_toolchain_caches(void);
