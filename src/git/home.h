/* The user's own git configuration, as a run's scratch home gets it. */
#pragma once

#include "base/error.h"

/*
 * Copies the global configuration of the user whose home is `home` into the scratch home, which is
 * open at `folder` and which the sandbox knows as `path`. The copies hold no credentials and turn
 * signing off. Call it before the sandbox starts, and keep GIT_CONFIG_GLOBAL and XDG_CONFIG_HOME
 * from leading the sandbox's git elsewhere. A user with no configuration gets no file.
 */
ASB_MUST_CHECK int asb_git_home_install(const char *home, int folder, const char *path,
                                        struct asb_error *error);
