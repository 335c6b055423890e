/* What a file that nobody has vouched for may change. */
#pragma once

#include "policy/settings.h"

/* Takes out of `layer` all that would widen `merged`, and adds a notice for each such key. */
ASB_MUST_CHECK int asb_settings_narrow(const struct asb_settings *merged,
                                       struct asb_settings *layer, struct asb_list *notices);
