/* Text on its way to a descriptor, in constant memory. Set `fd` in a zeroed one and it is ready. */
#pragma once

#include "base/buffer.h"

struct asb_output {
    int fd;                 /* negative to discard everything */
    struct asb_buffer text; /* append here */
    int status;             /* the first failure */
};

/* Writes the text out if much of it has gathered. Returns the status. */
int asb_output_pace(struct asb_output *output);

/* Writes the text out. Returns the status. */
ASB_MUST_CHECK int asb_output_flush(struct asb_output *output);

void asb_output_release(struct asb_output *output);
