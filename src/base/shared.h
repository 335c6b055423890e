/* Memory that a process shares with all that it forks from then on, or keeps from them. */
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

/* The same, but each fork finds its own, zeroed again: a mutex there is never inherited locked. */
ASB_MUST_CHECK static inline void *asb_unshared_new(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    if (madvise(memory, size, MADV_WIPEONFORK) == 0)
        return memory;
    munmap(memory, size);
    return NULL;
}

/* Lets go of either kind, whose pointer, which may be NULL, is at `address`, and clears that. */
static inline void asb_shared_free(void *address, size_t size)
{
    void **memory = address;

    if (*memory)
        munmap(*memory, size);
    *memory = NULL;
}
