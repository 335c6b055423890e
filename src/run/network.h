/*
 * A run's way out: the proxy, and the desk, a thread of the keeper that decides and records for
 * the proxy and the brokers. It keeps no state outside its own struct, so a forked keeper may open
 * another; that one must not free or cut its copy of the parent's.
 *
 * A run that needs no network has NULL for a desk, which every function here accepts.
 */
#pragma once

#include "broker/petition.h"
#include "jail/nest.h"
#include "run/network_credentials.h"

struct asb_desk;

/* What it points to is borrowed, and must outlive the network. */
struct asb_network_setup {
    const struct asb_enforcer *enforcer;      /* its layout must name the scratch folder */
    const struct asb_policy_request *request; /* how the policy was loaded; NULL never reloads */
    const struct asb_credentials *credentials;
    const struct asb_hotline *line;
    struct asb_nest *nest;         /* started, and not yet awaited */
    const struct asb_desk *parent; /* that of the parent run, whose budgets bind too; or NULL */
};

/*
 * Takes the published ports and starts the proxy, without waiting for it. Leaves *desk NULL if
 * the policy allows no network and is not audited. Free it even if this fails.
 */
ASB_MUST_CHECK int asb_network_open(const struct asb_network_setup *setup, struct asb_desk **desk,
                                    struct asb_error *error);

/* Edits what asb_environment_build() made: placeholders, the proxy, and whom to trust. */
ASB_MUST_CHECK int asb_network_environment(const struct asb_desk *desk,
                                           struct asb_list *environment);

/* The `desk` of asb_broker_setup, borrowed; or -1. All the run's jails share it. */
int asb_network_channel(const struct asb_desk *desk);

/*
 * Waits for the proxy and opens the desk. Call it once, after run.start is recorded and before the
 * first command starts.
 */
ASB_MUST_CHECK int asb_network_start(struct asb_desk *desk, bool namespaces,
                                     struct asb_error *error);

/* The policy now in force, or NULL. It is for a forked copy, in which it can no longer change. */
const struct asb_policy *asb_network_policy(const struct asb_desk *desk);

/*
 * For another thread that decides on the network: returns the enforcer with the latest policy, or
 * `otherwise` if there is no desk. No reload happens until it is given back.
 */
const struct asb_enforcer *asb_network_borrow(struct asb_desk *desk,
                                              const struct asb_enforcer *otherwise);
void asb_network_give_back(struct asb_desk *desk);

/* Closes every connection and refuses new ones, or ends that. Any thread may use it. */
void asb_network_cut(struct asb_desk *desk, bool cut);

/* Lets the last bytes leave, then ends desk, proxy and connections. Nothing is recorded after it.
 */
void asb_network_close(struct asb_desk **desk);
