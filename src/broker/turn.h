/*
 * A change to a file is decided by its path and then made, and no other change may come between.
 * One broker does one thing at a time. Those of a run and its sub-agents have to take turns.
 */
#pragma once

#include "broker/broker.h"

/* Waits until no other broker of the tree is changing anything. It may be ours already. */
ASB_MUST_CHECK int asb_turn_take(struct asb_broker *broker);

/* It need not have been taken. */
void asb_turn_yield(struct asb_broker *broker);
