/* Scope-bound descriptors and memory. Neither disturbs errno. */
#pragma once

#include "base/attributes.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define ASB_AUTO_CLOSE ASB_AUTO(asb_close)
#define ASB_AUTO_FREE ASB_AUTO(asb_free_pointer)

/* Closes *fd unless it is negative, and leaves it at -1. */
static inline void asb_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void asb_free_pointer(void *address)
{
    free(*(void **)address);
}

/* Moves a descriptor out of an ASB_AUTO_CLOSE variable. */
static inline int asb_take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}
