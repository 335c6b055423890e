/* The part of learning, and of finding unused grants, that is about the network. */
#pragma once

#include "learn/learner.h"

bool asb_need_is_network(const struct asb_need *need);

/* As the two passes in learner.h. */
ASB_MUST_CHECK int asb_learner_gather_network(struct asb_learner *learner,
                                              const struct asb_need *need);
ASB_MUST_CHECK int asb_learner_amend_network(struct asb_learner *learner,
                                             const struct asb_need *need);

/* Sorts the proposal's network lists, and settles which must be written. */
void asb_learner_finish_network(const struct asb_learner *learner);

/* Calls `credit` with the address of the text of each entry of `policy` that the need uses. */
void asb_network_credit(const struct asb_policy *policy, const struct asb_need *need,
                        void (*credit)(void *context, const char *text), void *context);
