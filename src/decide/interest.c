#include "decide/interest.h"

#include "policy/conduct.h"
#include "policy/plan.h"

#include <string.h>

bool asb_context_governs(const struct asb_context *context, enum asb_action_kind kind)
{
    for (; context; context = context->parent)
        if (context->grant || context->plan || (context->policy->conduct->rules.kinds & 1U << kind))
            return true;
    return false;
}

bool asb_context_wants_program(const struct asb_context *context, enum asb_action_kind kind)
{
    /* A rule for one step of a connection bears on the others. */
    unsigned kinds = (1U << kind) & ASB_KINDS_NETWORK ? ASB_KINDS_NETWORK : 1U << kind;

    for (; context; context = context->parent) {
        if (context->policy->conduct->rules.program_kinds & kinds)
            return true;
        for (size_t i = 0; context->plan && i < context->plan->count; i++)
            if (context->plan->steps[i].details.programs.count > 0)
                return true;
    }
    return false;
}

static bool inspects(const struct asb_targets *targets, const struct asb_endpoint *endpoint)
{
    return (targets->kinds & ASB_KIND(HTTP_REQUEST)) && asb_targets_name_host(targets, endpoint);
}

bool asb_context_inspects(const struct asb_context *context, const struct asb_endpoint *endpoint)
{
    const struct asb_rules *rules = &context->policy->conduct->rules;
    bool found = false;

    for (size_t i = 0; !found && i < rules->count; i++)
        found = inspects(&rules->rules[i].targets, endpoint);
    for (size_t i = 0; !found && i < rules->mark_count; i++)
        found = inspects(&rules->marks[i].targets, endpoint);
    for (size_t i = 0; !found && context->plan && i < context->plan->count; i++)
        found = inspects(&context->plan->steps[i].targets, endpoint);
    return found;
}

bool asb_context_wants_requests(const struct asb_context *context, const char *host)
{
    struct asb_endpoint endpoint;

    if (!asb_endpoint_parse(host, strlen(host), &endpoint))
        return true;
    for (; context; context = context->parent)
        if (asb_context_inspects(context, &endpoint))
            return true;
    return false;
}
