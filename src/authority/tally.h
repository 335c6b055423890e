/*
 * What the state folder remembers of a token: one small file, mapped and shared. A file is removed
 * once its token has been expired for a week, which outlasts any likely error of the clock.
 */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

/* In the host's byte order. All zeros is a new one. */
struct asb_tally {
    _Atomic uint32_t version;
    _Atomic uint32_t revoked;
    _Atomic int64_t expires; /* seconds since 1970 */
    _Atomic uint64_t spent;
};

/*
 * Maps the file `id` in `folder`, and keeps it until `expires` at least. Returns 1 if it made the
 * file, which only one of several callers does. Once a day, that also removes what has expired.
 */
ASB_MUST_CHECK int asb_tally_open(int folder, const char *id, int64_t expires,
                                  struct asb_tally **tally);

/* Waits until the tally, and its name in `folder` unless that is negative, are on the disk. */
ASB_MUST_CHECK int asb_tally_sync(struct asb_tally *tally, int folder);

/* Unmaps *tally, which may be NULL, and clears it. */
void asb_tally_close(struct asb_tally **tally);
