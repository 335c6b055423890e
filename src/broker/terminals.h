/* The pseudo-terminals that belong to a jail: the run's own, and those it has opened. */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define ASB_MAX_TERMINALS 128

/* A zeroed one is empty and ready. */
struct asb_terminals {
    /* Held open, since a number passes to the next terminal made on the host once it is free. */
    int nodes[ASB_MAX_TERMINALS];
    size_t count;
};

/* Adds the terminal of which `fd` is either end. */
ASB_MUST_CHECK int asb_terminals_add(struct asb_terminals *terminals, int fd);

/* A borrowed O_PATH descriptor for the jail's terminal `device`, or -1 if it has none such. */
int asb_terminals_find(const struct asb_terminals *terminals, dev_t device);

void asb_terminals_release(struct asb_terminals *terminals);
