/* A run's private folder: its home, its TMPDIR, and the broker's claims. */
#pragma once

#include "base/state.h"
#include "run/survey.h"

#include <pthread.h>

struct asb_scratch {
    char path[PATH_MAX]; /* empty until it is made */
    int claims; /* the folder itself, of which the sandbox can reach only what lies below */
    int live;   /* the state's folder of links to scratch, by run id */
    const char *id;
    struct asb_kept *kept; /* see profile.h */
    bool present;          /* its name outlasts it, for the receipt */
    bool removing;
    pthread_t remover;
};

/*
 * Makes the folder, and removes those of runs that were killed outright. `id` is borrowed. Release
 * the scratch even if this fails.
 */
ASB_MUST_CHECK int asb_scratch_make(const struct asb_state *state, const char *id,
                                    const char *workspace, struct asb_scratch *scratch,
                                    struct asb_error *error);

/* Makes its tmp, and a home with the user's git settings and a link to each exposed part. */
ASB_MUST_CHECK int asb_scratch_furnish(const struct asb_scratch *scratch,
                                       const struct asb_survey *survey, struct asb_error *error);

/* Starts to remove the folder in the background, or removes it now if the disk needs the room. */
void asb_scratch_start_removal(struct asb_scratch *scratch);

/* Removes the folder. A zeroed scratch with both descriptors at -1 may be released too. */
void asb_scratch_release(struct asb_scratch *scratch);
