/* The rules that no policy key names. */
#pragma once

#define ASB_RULE_SCRATCH "builtin.scratch"
#define ASB_RULE_SYSTEM "builtin.system"
#define ASB_RULE_TOOLCHAIN "builtin.toolchain"
#define ASB_RULE_OWN "builtin.own"
#define ASB_RULE_LISTING "builtin.listing"
#define ASB_RULE_TEMPORARY "builtin.temporary_name"

#define ASB_RULE_STATE "builtin.state"
#define ASB_RULE_SEALED "builtin.sealed"
#define ASB_RULE_CREDENTIALS "builtin.credentials"
#define ASB_RULE_GIT "builtin.git"
#define ASB_RULE_HOST "builtin.host"
#define ASB_RULE_HOST_PORT "builtin.host_port"
#define ASB_RULE_DATAGRAM "builtin.datagram"
#define ASB_RULE_TRACED "builtin.traced"
#define ASB_RULE_SHELL "builtin.shell"
#define ASB_RULE_EXFILTRATION "builtin.exfiltration"

/* For a built-in rule that refuses: why, and what the user can do. NULL for any other name. */
const char *asb_rule_explanation(const char *rule);
