/* The part of a kept home that belongs to one workspace: plain files, copied in and out. */
#pragma once

#include "base/list.h"

#include <jansson.h>

#define ASB_PROJECT_MEGABYTES_MAX 256
#define ASB_PROJECT_ENTRIES_MAX 20000
#define ASB_PROJECT_DEPTH_MAX 16

struct asb_project {
    const struct asb_list *paths;
    int store;
    json_t *known; /* the size and time of each file, as it was last copied either way */
};

/* Both return 1 if a limit left something out. */
ASB_MUST_CHECK int asb_project_restore(struct asb_project *project, int home);

/* Copies back only what has changed, so that runs at the same time keep each other's work. */
ASB_MUST_CHECK int asb_project_save(struct asb_project *project, int home);
