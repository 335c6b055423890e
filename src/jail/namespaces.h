/* Private processes, network, System V objects, /tmp and home, on hosts that allow all of them. */
#pragma once

#include "jail/jail.h"

/* Enters new namespaces, as the same user. The next child is the first process in them. */
ASB_MUST_CHECK int asb_namespaces_enter(struct asb_error *error);

/* For that child: mounts its /proc, and brings loopback up. */
ASB_MUST_CHECK int asb_namespaces_furnish(struct asb_error *error);

/* A zeroed view is empty and ready. */
struct asb_view {
    struct asb_list hidden;   /* folders covered by private ones */
    struct asb_list borrowed; /* files and folders of the host that show through */
};

/* Covers /tmp, /dev/shm and home, but for what the plan exposes in them. */
ASB_MUST_CHECK int asb_namespaces_hide(const struct asb_jail_plan *plan, struct asb_view *view,
                                       struct asb_error *error);

void asb_view_release(struct asb_view *view);

/* Tries it all in a child process, and says why not if it fails. */
ASB_MUST_CHECK int asb_namespaces_probe(struct asb_error *error);
