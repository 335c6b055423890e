#include "decide/rules.h"

#include "base/attributes.h"

#include <string.h>

static const struct {
    const char *rule;
    const char *explanation;
} explanations[] = {
    {ASB_RULE_TEMPORARY, "a temporary file was never renamed to an allowed name, and was removed; "
                         "to keep it, add it to allowed_paths_write"},
    {ASB_RULE_STATE, "agent-sandbox's own state is never within reach"},
    {ASB_RULE_SEALED, "a run cannot change its own policy or reports"},
    {ASB_RULE_CREDENTIALS, "it may hold credentials; to allow it, name it in allowed_paths_read"},
    {ASB_RULE_GIT, "git would later run what this names on the host; make the change yourself, "
                   "outside the sandbox"},
    {ASB_RULE_HOST, "the host's processes, sockets, terminals and kernel are never within reach"},
    {ASB_RULE_HOST_PORT, "the run has no server on that port, and the host's are out of reach"},
    {ASB_RULE_DATAGRAM, "UDP needs namespaces, and named datagram sockets never work; see "
                        "'agent-sandbox doctor'"},
    {ASB_RULE_TRACED, "command rules cannot be enforced under a debugger; use a policy with no "
                      "denied_commands, and command_scope: entry"},
    {ASB_RULE_SHELL, "the shell text cannot be judged; spell the command out, or run it from a "
                     "script file"},
    {ASB_RULE_EXFILTRATION, "it looks like a reverse shell, a hidden payload or a credential "
                            "upload"},
};

const char *asb_rule_explanation(const char *rule)
{
    for (size_t i = 0; i < ASB_COUNT(explanations); i++)
        if (strcmp(explanations[i].rule, rule) == 0)
            return explanations[i].explanation;
    return NULL;
}
