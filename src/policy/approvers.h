/* Who must approve a run, or an action that a rule holds. */
#pragma once

#include "base/list.h"
#include "policy/origin.h"

#include <stdint.h>

struct asb_settings;

struct asb_approval_settings {
    bool required;             /* require_human_approval */
    struct asb_list approvers; /* absolute paths of public keys */
    unsigned quorum;           /* how many different approvers; at least 1 */
    uint64_t timeout_seconds;  /* for which an action is held; at least 1 */
};

/* Fills zeroed settings, whose list must be released even on failure. */
ASB_MUST_CHECK int asb_approval_settings_read(struct asb_approval_settings *approval,
                                              const struct asb_settings *settings,
                                              struct asb_error *error);
