/* What identifies a policy: its values, whatever their spelling, order of keys or origin. */
#pragma once

#include "policy/settings.h"

/*
 * The hex SHA-256. A file that the policy names counts by its path below the workspace or home, so
 * that two checkouts of one project agree.
 */
void asb_settings_hash(const struct asb_policy *policy, char hash[65]);

/* Likewise for one of the policy's settings. */
void asb_setting_hash(const struct asb_key *key, const struct asb_setting *setting,
                      const struct asb_policy *policy, char hash[65]);
