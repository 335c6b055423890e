/* Gathers what a run acts under, beyond its policy: mandate, plan, approvers and history. */
#pragma once

#include "run/run.h"

/* Needs the run's policy and survey, and fills in its context. */
ASB_MUST_CHECK int asb_authority_open(struct asb_run *run, const struct asb_run_request *request,
                                      struct asb_error *error);

/* The part of that which follows the mandate, for a child run, which is handed its own. */
ASB_MUST_CHECK int asb_authority_complete(struct asb_run *run, struct asb_error *error);

/* Seals a public key's file, and hides the private one that `key new` leaves beside it. */
ASB_MUST_CHECK int asb_authority_guard_pair(struct asb_layout *layout, const char *public_file);

void asb_authority_release(struct asb_run *run);
