/* Shared by the parts of the decision function. */
#pragma once

#include "decide/decide.h"

static inline struct asb_decision asb_allowed(const char *rule)
{
    return (struct asb_decision){.verdict = ASB_VERDICT_ALLOW, .rule = rule};
}

/* A refusal that holds in audit mode too. */
static inline struct asb_decision asb_refused(const char *rule, enum asb_finding finding)
{
    return (struct asb_decision){.verdict = ASB_VERDICT_DENY, .finding = finding, .rule = rule};
}

static inline struct asb_decision asb_waivable(const struct asb_policy *policy,
                                               struct asb_decision refusal)
{
    refusal.waived = policy->mode == ASB_MODE_AUDIT;
    return refusal;
}

/* A refusal because nothing under the policy's `key` allows the action. */
static inline struct asb_decision asb_unlisted(const struct asb_policy *policy, const char *key,
                                               enum asb_finding finding)
{
    struct asb_decision refusal = asb_refused(key, finding);

    refusal.origin = asb_policy_origin(policy, key);
    return refusal;
}

static inline struct asb_decision asb_citing(struct asb_decision decision, const char *pattern,
                                             struct asb_origin origin)
{
    decision.pattern = pattern;
    decision.origin = origin;
    return decision;
}

struct asb_decision asb_decide_file(const struct asb_context *context,
                                    const struct asb_action *action);

/* What the policy's lists and the built-in rules say, of each of the action's names. */
struct asb_decision asb_decide_by_lists(const struct asb_context *context,
                                        const struct asb_action *action);

/*
 * If every run may read this file of the host, whatever its allow lists: the folder at or below
 * which a rule's pattern must start in order to cover it. Else NULL.
 */
const char *asb_system_shelter(const struct asb_layout *layout, const char *path, unsigned facts);

/* Whether ordinary tools try this file, and carry on without it. */
bool asb_file_is_probed(const struct asb_path *path, bool write);
