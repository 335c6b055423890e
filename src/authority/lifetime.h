/* Lengths of time and moments, as people write them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define ASB_MOMENT_SIZE 32

/* Reads "90s", "15m", "1h30m", "30d" or "2w" as seconds, from one up to 366 days. */
ASB_MUST_CHECK int asb_lifetime_parse(const char *text, int64_t *seconds, struct asb_error *error);

/* Writes seconds since 1970 as "2026-01-31T12:00:00Z", and returns `text`. */
const char *asb_moment_text(int64_t seconds, char text[ASB_MOMENT_SIZE]);
