/* How the firewall puts what the analysis found to the decision function. */
#pragma once

#include "decide/decide.h"
#include "shell/analysis.h"

/* What the file system has answered. */
struct asb_firewall_probes {
    char *answers;        /* the `recalled` of the firewall's answer */
    const char *recorded; /* if set, these are the answers to give */
};

/* Whether the context could refuse or hold any command at all. */
bool asb_firewall_has_command_rules(const struct asb_context *context);

/* Sets *unsure if the refusal is only because of what a computed argument could be. */
struct asb_decision asb_firewall_command(const struct asb_context *context,
                                         const struct asb_shell_command *command, bool *unsure);

/* A refusal that is not evident from the text has no finding. Sets *kind to what was refused. */
struct asb_decision asb_firewall_file(const struct asb_context *context,
                                      const struct asb_shell_file *file,
                                      enum asb_action_kind *kind);

/* The same, keeping what the file system answers. */
struct asb_decision asb_firewall_file_probing(const struct asb_context *context,
                                              const struct asb_shell_file *file,
                                              const struct asb_firewall_probes *probes,
                                              enum asb_action_kind *kind);

/* Whether sending the file away would leak credentials, whatever the policy says of it. */
bool asb_firewall_is_secret(const struct asb_layout *layout, const char *path);
