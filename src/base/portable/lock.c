/* This build reads journals, and so links their code. Only a run writes one, and needs a lock. */
#include "base/lock.h"

#include <errno.h>
#include <stddef.h>

int asb_lock_new(struct asb_lock **lock)
{
    *lock = NULL;
    return -ENOSYS;
}

int asb_lock_descriptor(const struct asb_lock *lock)
{
    (void)lock;
    return -1;
}

int asb_lock_take(struct asb_lock *lock)
{
    (void)lock;
    return -ENOSYS;
}

void asb_lock_release(struct asb_lock *lock)
{
    (void)lock;
}

void asb_lock_free(struct asb_lock **lock)
{
    *lock = NULL;
}
