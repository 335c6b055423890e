/* Editors save by writing a temporary name and renaming it, which an allow list seldom names. */
#pragma once

#include "broker/resolve.h"

/*
 * ASB_FACT_TEMPORARY if the absent `node` looks like a step towards an allowed file, else 0: its
 * name is an allowed one with a temporary ending, or it is being made as mkstemp(3) makes files,
 * in a folder that could hold an allowed one.
 */
unsigned asb_temporary_fact(const struct asb_broker *broker, const struct asb_node *node,
                            int open_flags, mode_t mode);
