#pragma once

#include <stdint.h>
#include <time.h>

/* Milliseconds on `clock`: CLOCK_MONOTONIC for waiting, CLOCK_REALTIME for records. */
static inline int64_t asb_clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
