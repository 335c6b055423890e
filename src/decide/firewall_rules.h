/* How the firewall puts what the analysis found to the decision function. */
#pragma once

#include "decide/decide.h"
#include "shell/analysis.h"

/* Whether the policy could refuse any command at all. */
bool asb_firewall_has_command_rules(const struct asb_policy *policy);

/* Sets *unsure if the refusal is only because of what a computed argument could be. */
struct asb_decision asb_firewall_command(const struct asb_context *context,
                                         const struct asb_shell_command *command, bool *unsure);

/* A refusal that is not evident from the text has no finding. Sets *kind to what was refused. */
struct asb_decision asb_firewall_file(const struct asb_context *context,
                                      const struct asb_shell_file *file,
                                      enum asb_action_kind *kind);

/* Whether sending the file away would leak credentials, whatever the policy says of it. */
bool asb_firewall_is_secret(const struct asb_layout *layout, const char *path);
