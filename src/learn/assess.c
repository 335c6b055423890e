/* What may be learnt unasked. */
#include "base/path.h"
#include "base/text.h"
#include "decide/firewall_rules.h"
#include "decide/rules.h"
#include "learn/learner.h"

#include <string.h>

static bool is_rule(const struct asb_decision *decision, const char *rule)
{
    return decision->rule && strcmp(decision->rule, rule) == 0;
}

/* What speaks against overriding a decision. Being on no allow list does not. */
static unsigned reasons_of(const struct asb_decision *decision)
{
    static const unsigned by_list[ASB_LIST_COUNT + 1] = {
        [ASB_LIST_DENIED_COMMANDS] = ASB_OMIT_REFUSED,
        [ASB_LIST_PROTECTED] = ASB_OMIT_PROTECTED,
        [ASB_LIST_DENIED] = ASB_OMIT_SECRET,
        [ASB_LIST_COUNT] = ASB_OMIT_FIXED,
    };

    if (!decision || decision->verdict != ASB_VERDICT_DENY)
        return 0;
    if (is_rule(decision, ASB_RULE_CREDENTIALS))
        return ASB_OMIT_SECRET;
    if (is_rule(decision, ASB_RULE_TEMPORARY))
        return ASB_OMIT_REFUSED;
    if (is_rule(decision, ASB_RULE_SHELL))
        return ASB_OMIT_SHELL;
    /* A rule, plan or grant of the recorded run need not bind the next. */
    if (decision->rule && asb_list_of_rule(decision->rule) == ASB_LIST_COUNT &&
        !asb_text_starts(decision->rule, "builtin."))
        return ASB_OMIT_REFUSED;
    return by_list[asb_list_of_rule(decision->rule)];
}

/* Tools try such things and carry on. Only what a policy forbids in the workspace is of note. */
static bool is_probe(const struct asb_need *need)
{
    if (!need->refusal || need->refusal->finding != ASB_FINDING_NONE)
        return false;
    return !need->relative || (need->stopped && reasons_of(need->refusal) == 0);
}

/* Where a policy leaves these unwritable, a run is told to keep them in scratch. */
static bool is_diverted_cache(const struct asb_need *need)
{
    static const char *const caches[] = {
        "*/.pytest_cache", "*/.pytest_cache/*", "*/pytest-cache-files-*", "*/.mypy_cache",
        "*/.mypy_cache/*", "*/.ruff_cache",     "*/.ruff_cache/*",        NULL,
    };
    char path[PATH_MAX];

    return need->relative && !need->evident && strstr(need->relative, "cache") &&
           asb_path_join(path, "/", need->relative) == 0 && asb_text_among(path, caches);
}

/* Adds the facts that the broker must have known, to let the action through. */
static struct asb_decision decide_closed(const struct asb_learner *learner,
                                         const struct asb_need *need)
{
    struct asb_need known = *need;

    if (need->kind == ASB_ACTION_FILE_WRITE && !need->refusal && !need->evident) {
        if (asb_text_ends(need->path, ".git/config"))
            known.facts |= ASB_FACT_HARMLESS;
        if (asb_text_ends(need->path, "/.git"))
            known.facts |= ASB_FACT_FOLDER;
    }
    return asb_need_decide(&learner->closed.policy, &known);
}

struct asb_standing asb_learner_assess(const struct asb_learner *learner,
                                       const struct asb_need *need)
{
    /* What is implied outside the workspace is nearly always in scratch or a toolchain. */
    if (is_probe(need) || is_diverted_cache(need) ||
        (need->implied && (!need->relative || need->stopped)))
        return (struct asb_standing){.ignored = true};

    struct asb_decision closed = decide_closed(learner, need);
    bool free = closed.verdict == ASB_VERDICT_ALLOW;
    unsigned reasons = reasons_of(&closed) | reasons_of(need->refusal);
    if (need->path && !free && asb_firewall_is_secret(need->layout, need->path))
        reasons |= ASB_OMIT_SECRET;
    if (need->kind == ASB_ACTION_FILE_WRITE && !free && !need->relative)
        reasons |= ASB_OMIT_OUTSIDE;

    const struct asb_decision *recorded = &need->event->decision;
    bool hostile = is_rule(recorded, ASB_RULE_EXFILTRATION) ||
                   (need->refusal && recorded->finding == ASB_FINDING_ESCAPE);
    if (reasons == 0 && !free && (need->stopped || hostile))
        reasons = ASB_OMIT_REFUSED;
    return (struct asb_standing){.free = free, .reasons = reasons & ~learner->lesson->included};
}

bool asb_sightings_are_suspect(unsigned sightings)
{
    return (sightings & (ASB_SIGHTING_CLEAN | ASB_SIGHTING_DENIED)) == ASB_SIGHTING_DENIED;
}

struct asb_trail *asb_learner_trail(struct asb_learner *learner, const struct asb_need *need,
                                    const char **path)
{
    *path = need->relative ? need->relative : need->path + 1;
    return need->relative ? &learner->workspace : &learner->host;
}
