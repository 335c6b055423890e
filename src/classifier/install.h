#pragma once

#include "base/error.h"

/*
 * Puts the bundle into `folder`, from the folder `from` or, if that is NULL, from its makers.
 * Parts that are installed and sound are kept. Returns 1, or 0 if all of them were.
 */
ASB_MUST_CHECK int asb_install(const char *folder, const char *from,
                               void (*progress)(const char *step), struct asb_error *error);
