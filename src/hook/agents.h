/* The agents that have hooks: what they call their events, and where they keep their settings. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#include <limits.h>

enum asb_agent_id {
    ASB_AGENT_CLAUDE,
    ASB_AGENT_CODEX,
    ASB_AGENT_GEMINI,
    ASB_AGENT_CURSOR,
    ASB_AGENT_COUNT,
};

enum asb_moment {
    ASB_MOMENT_START,
    ASB_MOMENT_BEFORE,
    ASB_MOMENT_AFTER,
    ASB_MOMENT_FAILED, /* after a tool, whose output can no longer be changed */
    ASB_MOMENT_END,
    ASB_MOMENT_COUNT,
};

struct asb_agent {
    enum asb_agent_id id;
    const char *name;
    const char *events[ASB_MOMENT_COUNT]; /* NULL for one that it lacks */
    const char *project_variable;         /* names the project's folder to a hook; or NULL */

    const char *folder;        /* of its settings, in a project or the home folder */
    const char *home_variable; /* moves the user's; or NULL */
    const char *settings[4];   /* the file to install into, then others that can turn hooks off */
    const char *notes;         /* where, in the user's folder, the model keeps its own; or NULL */

    bool nests;        /* `home_variable` names the folder above */
    bool comments;     /* its settings may have them */
    int timeout_scale; /* units in a second */
    const char *advice;
};

const struct asb_agent *asb_agent(enum asb_agent_id id);

/* Ignores case. NULL if there is none. */
const struct asb_agent *asb_agent_find(const char *name);

ASB_MUST_CHECK int asb_agent_user_folder(const struct asb_agent *agent, const char *home,
                                         char path[PATH_MAX]);
