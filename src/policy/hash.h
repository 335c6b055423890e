/* What identifies a policy: its values, whatever their spelling, order of keys or origin. */
#pragma once

#include "policy/settings.h"

/*
 * The hex SHA-256. A file that the policy names counts by its path below the workspace or home, so
 * that two checkouts of one project agree.
 */
void asb_settings_hash(const struct asb_settings *settings,
                       const struct asb_policy_request *request, char hash[65]);
