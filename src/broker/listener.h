/* The descriptor on which a filter's trapped calls arrive. */
#pragma once

#include <linux/seccomp.h>
#include <sys/ioctl.h>

/* From Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* Caller and broker take turns, so sharing one processor beats waking another. */
static inline void asb_listener_share_core(int listener)
{
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}
