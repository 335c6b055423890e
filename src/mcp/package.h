/*
 * A server that is started with npx. Its package is installed beforehand by a run of its own, which
 * reaches only the user's registry, and is kept where the server can read it and nothing more.
 */
#pragma once

#include "run/run.h"

struct asb_package {
    struct asb_list program; /* to run in the command's place; empty if it names no package */
    char origin[512];        /* a sentence on where that came from; likewise */
};

/* Fetches it if need be, and adds it to the run's layout. Release a zeroed package in any case. */
ASB_MUST_CHECK int asb_package_provide(struct asb_run *run, char *const *argv, bool refetch,
                                       struct asb_package *package, struct asb_error *error);
void asb_package_release(struct asb_package *package);

/* What npx was asked for. */
struct asb_npx {
    const char *spec; /* NAME or NAME@VERSION */
    char name[256];
    const char *command; /* NULL for the package's own */
    char *const *arguments;
    bool consents; /* to fetching, with -y */
};

/* Installs it in the empty `folder`, and gives the id of the run that did. */
ASB_MUST_CHECK int asb_package_fetch(const struct asb_run *run, const struct asb_npx *npx,
                                     const char *folder, char id[ASB_RUN_ID_SIZE],
                                     struct asb_error *error);

/* Adds those of our variables that say how this host reaches the network, and whom it trusts. */
ASB_MUST_CHECK int asb_network_variables(const struct asb_context *context,
                                         struct asb_list *environment);
