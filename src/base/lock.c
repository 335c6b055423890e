/*
 * The lock is a futex that holds its owner's seat. A process takes a seat when it first needs one:
 * a number that is never used again, and a record lock on that byte of a descriptor. The kernel
 * drops the record lock once the last of its threads has gone, which tells a waiter of the death.
 *
 * It would also drop it if the process opened the same file anew and closed that. So the descriptor
 * is a socket's, which no path can open, not even one through /proc.
 */
#include "base/lock.h"

#include "base/cleanup.h"
#include "base/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Added to the holder's seat: somebody may be asleep. */
#define WANTED (UINT32_C(1) << 31)

/* How often a waiter looks whether the holder is alive. */
static const struct timespec watch = {.tv_nsec = 5000000};

struct shared {
    _Atomic uint32_t holder; /* 0 while it is free */
    _Atomic uint64_t seats;
};

/* A fork wipes it, so the child has no seat, and no mutex that another thread had locked. */
struct local {
    pthread_mutex_t mutex;
    uint32_t seat;
};

struct asb_lock {
    int seating;
    struct shared *shared;
    struct local *local;
};

int asb_lock_new(struct asb_lock **lock)
{
    ASB_AUTO(asb_lock_free) struct asb_lock *made = calloc(1, sizeof *made);

    *lock = NULL;
    if (!made)
        return -ENOMEM;
    made->seating = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (made->seating < 0)
        return -errno;
    made->shared = asb_shared_new(sizeof *made->shared);
    made->local = asb_unshared_new(sizeof *made->local);
    if (!made->shared || !made->local)
        return -ENOMEM;
    *lock = made;
    made = NULL;
    return 0;
}

int asb_lock_descriptor(const struct asb_lock *lock)
{
    return lock->seating;
}

static struct flock byte_of(uint32_t seat)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = seat, .l_len = 1};
}

static int take_seat(const struct asb_lock *lock)
{
    uint64_t seat = ++lock->shared->seats;
    struct flock byte = byte_of((uint32_t)seat);

    if (seat >= WANTED)
        return -EOVERFLOW;
    if (fcntl(lock->seating, F_SETLK, &byte) < 0)
        return -errno;
    lock->local->seat = (uint32_t)seat;
    return 0;
}

/* Sleeps while `holder` has the lock. Returns 1 if it has died, and 0 if it may have let go. */
static int await(const struct asb_lock *lock, uint32_t holder)
{
    struct flock byte = byte_of(holder & ~WANTED);

    if (syscall(SYS_futex, &lock->shared->holder, FUTEX_WAIT, holder, &watch) == 0)
        return 0;
    return fcntl(lock->seating, F_GETLK, &byte) < 0 ? -errno : byte.l_type == F_UNLCK;
}

int asb_lock_take(struct asb_lock *lock)
{
    _Atomic uint32_t *holder = &lock->shared->holder;
    uint32_t seen = 0;

    pthread_mutex_lock(&lock->local->mutex);
    int result = lock->local->seat ? 0 : take_seat(lock);
    uint32_t ours = lock->local->seat;

    while (result >= 0 && !atomic_compare_exchange_strong(holder, &seen, ours)) {
        bool marked = seen != 0 && atomic_compare_exchange_strong(holder, &seen, seen | WANTED);

        result = marked ? await(lock, seen | WANTED) : 0;
        seen = result > 0 ? seen | WANTED : 0;
        /* Others may be asleep as well, and it will be our turn to wake one. */
        ours |= WANTED;
    }
    return result < 0 ? result : 0;
}

void asb_lock_release(struct asb_lock *lock)
{
    _Atomic uint32_t *holder = &lock->shared->holder;
    uint32_t seat = lock->local->seat;

    if (seat != 0 && (*holder & ~WANTED) == seat && (atomic_exchange(holder, 0) & WANTED))
        syscall(SYS_futex, holder, FUTEX_WAKE, 1);
    pthread_mutex_unlock(&lock->local->mutex);
}

void asb_lock_free(struct asb_lock **lock)
{
    struct asb_lock *freed = *lock;

    if (!freed)
        return;
    asb_shared_free(&freed->local, sizeof *freed->local);
    asb_shared_free(&freed->shared, sizeof *freed->shared);
    asb_close(&freed->seating);
    free(freed);
    *lock = NULL;
}
