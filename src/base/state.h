/* The state folder: keys, pinned policies, caches and past runs. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* The version of the folder's layout. Each lives in a subfolder of that name. */
#define ASB_STATE_VERSION "v1"
#define ASB_STATE_NEXT_VERSION "v2"

struct asb_state {
    char path[PATH_MAX];  /* AGENT_SANDBOX_HOME or its default, without links */
    char named[PATH_MAX]; /* the same, as it was given */
    int fd;               /* its ASB_STATE_VERSION subfolder */
};

/* Opens the folder, making it private to the user if it is new. Sets `fd` even on failure. */
ASB_MUST_CHECK int asb_state_open(struct asb_state *state, struct asb_error *error);

/* Returns a descriptor for a subfolder, which it makes if need be. */
ASB_MUST_CHECK int asb_state_folder(const struct asb_state *state, const char *name,
                                    struct asb_error *error);

void asb_state_release(struct asb_state *state);

/* The user's home folder, without links if it exists. */
ASB_MUST_CHECK int asb_home_folder(char path[PATH_MAX], struct asb_error *error);
