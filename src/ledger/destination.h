/* Where a receipt or report goes: a name in a folder that the sandbox may have written to. */
#pragma once

#include "base/error.h"

struct asb_destination {
    int folder; /* O_PATH will do */
    const char *name;
};

/* Fails unless the name is free or a regular file, so that no link or device is replaced. */
ASB_MUST_CHECK int asb_destination_check(const struct asb_destination *place,
                                         struct asb_error *error);

typedef int asb_destination_writer(void *context, int fd, struct asb_error *error);

/* Has `write` fill a new file, which then takes the name in one step. It follows no link. */
ASB_MUST_CHECK int asb_destination_replace(const struct asb_destination *place,
                                           asb_destination_writer *write, void *context,
                                           struct asb_error *error);
