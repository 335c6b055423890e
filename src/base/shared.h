/* Memory that a process shares with all that it forks from then on. */
#pragma once

#include "base/attributes.h"

#include <stddef.h>
#include <sys/mman.h>

/* Zeroed; NULL if there is none to be had. */
ASB_MUST_CHECK static inline void *asb_shared_new(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

/* Lets go of the memory whose pointer, which may be NULL, is at `address`, and clears that. */
static inline void asb_shared_free(void *address, size_t size)
{
    void **memory = address;

    if (*memory)
        munmap(*memory, size);
    *memory = NULL;
}
