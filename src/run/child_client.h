/* Inside a sandbox: asking the keeper for a sub-agent, and standing in for it until it ends. */
#pragma once

#include "run/child_order.h"
#include "run/outputs.h"

/*
 * Runs the order on this process's standard streams, passing signals on, and writes `outputs`.
 * Returns the exit code, and appends the lines for the user to `text`.
 */
int asb_child_run(const struct asb_order *order, const struct asb_outputs *outputs,
                  struct asb_buffer *text);
