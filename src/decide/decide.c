#include "decide/decide.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/network.h"
#include "decide/rules.h"
#include "decide/verdicts.h"

#include <string.h>

/* Whatever `sh -c` goes on to start is decided in its turn. */
static bool is_shell_wrapper(const struct asb_action *action)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ash", "ksh", "zsh", NULL};

    if (!asb_text_among(asb_path_name(action->target), shells))
        return false;
    for (const char *const *word = action->arguments; *word && (*word)[0] == '-'; word++) {
        if (strcmp(*word, "--") == 0 || strcmp(*word, "-") == 0)
            return false;
        if ((*word)[1] != '-' && strchr(*word, 'c'))
            return true;
        if ((*word)[1] != '-' && asb_text_ends(*word, "o") && word[1])
            word++;
    }
    return false;
}

static struct asb_decision decide_command(const struct asb_policy *policy,
                                          const struct asb_action *action)
{
    const struct asb_command_pattern *pattern =
        asb_commands_match(policy->denied_commands, action->target, action->arguments);

    if (pattern)
        return asb_waivable(policy, asb_citing(asb_refused("denied_commands", ASB_FINDING_COMMAND),
                                               pattern->text, pattern->origin));
    if (action->facts & ASB_FACT_ALIAS)
        return asb_allowed("denied_commands");
    if (!(action->facts & ASB_FACT_ENTRY) &&
        (policy->command_scope == ASB_SCOPE_ENTRY || is_shell_wrapper(action)))
        return asb_allowed("command_scope");

    pattern = asb_commands_match(policy->allowed_commands, action->target, action->arguments);
    if (pattern)
        return asb_citing(asb_allowed("allowed_commands"), pattern->text, pattern->origin);
    return asb_waivable(policy, asb_unlisted(policy, "allowed_commands", ASB_FINDING_COMMAND));
}

struct asb_decision asb_decide(const struct asb_context *context, const struct asb_action *action)
{
    struct asb_decision decision = asb_refused(ASB_RULE_HOST, ASB_FINDING_HOST_ACCESS);

    switch (action->kind) {
    case ASB_ACTION_FILE_READ:
    case ASB_ACTION_FILE_WRITE:
        decision = asb_decide_file(context, action);
        break;
    case ASB_ACTION_PROCESS_EXEC:
        decision = decide_command(context->policy, action);
        break;
    case ASB_ACTION_NET_CONNECT:
    case ASB_ACTION_NET_LOOKUP:
    case ASB_ACTION_HTTP_REQUEST:
        decision = asb_decide_network(context, action);
        break;
    case ASB_ACTION_HOST_CONTROL:
        if (action->facts & ASB_FACT_OWN)
            decision = asb_allowed(ASB_RULE_OWN);
        break;
    default:
        break;
    }
    if (action->facts & ASB_FACT_ROUTINE)
        decision.finding = ASB_FINDING_NONE;
    decision.facts = action->facts;
    return decision;
}

bool asb_decision_is_unlisted(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_DENY &&
           (asb_text_starts(decision->rule, "allowed_") || strcmp(decision->rule, "plan") == 0 ||
            (decision->link > 0 && !(decision->facts & (ASB_FACT_REVOKED | ASB_FACT_OVER_BUDGET))));
}

const char *asb_verdict_name(enum asb_verdict verdict)
{
    static const char *const names[] = {"allow", "deny", "approve"};

    return names[verdict];
}

const struct asb_context *asb_decision_context(const struct asb_context *context,
                                               const struct asb_decision *decision)
{
    for (unsigned level = 0; level < decision->ancestor && context->parent; level++)
        context = context->parent;
    return context;
}
