/* Puts our hooks into an agent's settings, or takes them out, and leaves every other byte as it is.
 */
#pragma once

#include "hook/agents.h"

#include <stdint.h>

struct asb_installation {
    const struct asb_agent *agent;
    const char *file;               /* absolute; it need not exist */
    const struct asb_list *command; /* its words, from our own path; NULL to uninstall */
    int64_t timeout;                /* seconds that the agent is to wait */
    bool follows_links;             /* the user's own, but none that came with a project */

    bool changed;
    bool disabled; /* the file has a setting that turns hooks off */
    bool wrapped;  /* it has a command of the user's own that seems to call us, which stays */
};

/* On failure the file is as it was. */
ASB_MUST_CHECK int asb_hook_install(struct asb_installation *installation, struct asb_error *error);
