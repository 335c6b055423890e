/* Each verb is defined in the file of its name. */
#pragma once

#include "cli/cli.h"

extern const struct asb_verb asb_verb_init __attribute__((weak));
extern const struct asb_verb asb_verb_doctor __attribute__((weak));
extern const struct asb_verb asb_verb_exec __attribute__((weak));
extern const struct asb_verb asb_verb_verify __attribute__((weak));
extern const struct asb_verb asb_verb_inspect __attribute__((weak));
extern const struct asb_verb asb_verb_redact __attribute__((weak));
extern const struct asb_verb asb_verb_runs __attribute__((weak));
extern const struct asb_verb asb_verb_show __attribute__((weak));
extern const struct asb_verb asb_verb_diff __attribute__((weak));
extern const struct asb_verb asb_verb_undo __attribute__((weak));
extern const struct asb_verb asb_verb_policy_check __attribute__((weak));
extern const struct asb_verb asb_verb_policy_show __attribute__((weak));
extern const struct asb_verb asb_verb_policy_trust __attribute__((weak));
extern const struct asb_verb asb_verb_policy_learn __attribute__((weak));
extern const struct asb_verb asb_verb_policy_unused __attribute__((weak));
