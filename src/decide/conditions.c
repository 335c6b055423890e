/* Which of a policy's `rules` apply to an action. */
#include "decide/rules.h"
#include "decide/trial.h"
#include "decide/verdicts.h"

_Static_assert((int)ASB_CLAUSE_ROLES == (int)ASB_ROLE_COUNT, "a clause names every role");

enum {
    ITEM_WORDS = (ASB_RULES_MAX + ASB_MARKS_MAX) / 64
};

static bool names_role(const struct asb_identity *identity, const struct asb_clause *clause,
                       enum asb_role role)
{
    const struct asb_list *globs = &clause->names[role];

    for (size_t i = 0; i < globs->count; i++)
        if ((clause->details.broad ? asb_identity_admits : asb_identity_proves)(identity, role,
                                                                                globs->items[i]))
            return true;
    return globs->count == 0;
}

/* A connection or request must not cut itself off by setting the mark that an `after` waits for. */
static bool is_own_mark(const struct asb_trial *trial, unsigned cell)
{
    const struct asb_mark *mark = trial->context->policy->conduct->rules.marks;

    if (!(trial->action->facts & ASB_FACT_AGAIN) || !trial->subject.addressed)
        return false;
    while (mark->cell != cell)
        mark++;
    return !(mark->targets.kinds & ~ASB_KINDS_NETWORK) &&
           asb_targets_name_host(&mark->targets, &trial->subject.endpoint);
}

/* All but its count. */
static bool clause_holds(struct asb_trial *trial, const struct asb_clause *clause)
{
    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++)
        if (!names_role(trial->context->identity, clause, role))
            return false;
    if (clause->waits &&
        (trial->action->facts & ASB_FACT_FORESEEN ? clause->details.broad
                                                  : !asb_trial_recalls(trial, clause->after)))
        return false;
    if (clause->waits && clause->details.broad && is_own_mark(trial, clause->after))
        return false;
    return asb_trial_meets(trial, &clause->details, 0);
}

/* Whether one holds outright. If not, *counted says whether the one with a count otherwise does. */
static bool any_holds(struct asb_trial *trial, const struct asb_clauses *clauses, bool *counted)
{
    for (size_t i = 0; i < clauses->count; i++) {
        if (!clause_holds(trial, &clauses->clauses[i]))
            continue;
        if (!clauses->clauses[i].counts)
            return true;
        *counted = true;
    }
    return false;
}

/* A count takes in just those actions whose fate hangs on it. */
static bool count_reached(struct asb_trial *trial, const struct asb_rule *rule)
{
    unsigned facts = trial->action->facts;

    if (facts & (ASB_FACT_FORESEEN | ASB_FACT_AGAIN | ASB_FACT_TEMPORARY))
        return false;
    asb_trial_notes(trial, rule->count_cell);
    return asb_trial_recalls(trial, rule->count_cell);
}

bool asb_trial_applies(struct asb_trial *trial, const struct asb_rule *rule)
{
    bool counted = false;
    bool outright = rule->when.count == 0 || any_holds(trial, &rule->when, &counted);

    if ((!outright && !counted) || any_holds(trial, &rule->unless, &counted))
        return false;
    return outright || count_reached(trial, rule);
}

/* What only leads to an allowed action, or follows from it, is not counted. */
static bool allows(struct asb_trial *trial, const struct asb_rule *rule)
{
    const struct asb_subject *subject = &trial->subject;
    bool direct = asb_trial_within(trial, &rule->targets);
    bool counted = false;

    if (!direct && !asb_targets_imply(&rule->targets, subject))
        return false;
    /* A lookup is answered here, and carries nothing out. */
    if (!direct && subject->kind == ASB_ACTION_NET_LOOKUP)
        return true;
    if ((rule->when.count > 0 && !any_holds(trial, &rule->when, &counted)) ||
        any_holds(trial, &rule->unless, &counted))
        return false;
    return !direct || !counted || !count_reached(trial, rule);
}

const struct asb_rule *asb_trial_allowance(struct asb_trial *trial)
{
    const struct asb_rules *rules = &trial->context->policy->conduct->rules;

    for (size_t i = 0; i < rules->count; i++)
        if (rules->rules[i].effect == ASB_EFFECT_ALLOW && allows(trial, &rules->rules[i]))
            return &rules->rules[i];
    return NULL;
}

/* Adds the rules and marks whose targets match. Those that permit more go by no other name. */
static void select_items(const struct asb_rules *rules, const struct asb_subject *subject,
                         bool alias, uint64_t items[ITEM_WORDS])
{
    const struct asb_leads *index = &rules->index[subject->kind];
    size_t tried = SIZE_MAX;

    for (const struct asb_lead *lead = index->leads, *end = lead + index->count; lead < end;
         lead++) {
        if (!asb_signature_has(&subject->signature, lead->bit) || lead->item == tried)
            continue;
        tried = lead->item;
        const struct asb_targets *targets = tried < ASB_RULES_MAX
                                                ? &rules->rules[tried].targets
                                                : &rules->marks[tried - ASB_RULES_MAX].targets;

        if ((targets->broad || !alias) && asb_targets_match(targets, subject))
            items[tried / 64] |= (uint64_t)1 << tried % 64;
    }
}

static void note_mark(struct asb_trial *trial, const struct asb_mark *mark)
{
    const struct asb_action *action = trial->action;
    /* Merely asking about a command must not pass for running it. Tools are only ever asked about.
     */
    bool unseen = (action->facts & ASB_FACT_CLAIMED) && !((1U << action->kind) & ASB_KINDS_CALL);

    if (action->kind == ASB_ACTION_SCAN_SIGNAL && asb_danger_by_name(action->target) < mark->danger)
        return;
    if (!(action->facts & ASB_FACT_FORESEEN) && (mark->targets.broad || !unseen) &&
        asb_trial_meets(trial, &mark->details, 0))
        asb_trial_notes(trial, mark->cell);
}

static bool is_graver(const struct asb_rule *rule, const struct asb_rule *other)
{
    return !other || rule->effect > other->effect ||
           (rule->effect == other->effect && rule->contain > other->contain);
}

static const struct asb_rule *find_restriction(struct asb_trial *trial)
{
    const struct asb_rules *rules = &trial->context->policy->conduct->rules;
    const struct asb_action *action = trial->action;
    const struct asb_rule *gravest = NULL;
    uint64_t items[ITEM_WORDS] = {0};

    if (rules->index[action->kind].count == 0)
        return NULL;
    select_items(rules, &trial->subject, action->facts & ASB_FACT_ALIAS, items);
    for (const char *const *alias = action->aliases; alias && *alias; alias++) {
        struct asb_subject other;
        char room[PATH_MAX];

        asb_trial_describe(trial, *alias, &other, room);
        select_items(rules, &other, true, items);
    }
    for (size_t word = 0; word < ITEM_WORDS; word++) {
        for (uint64_t left = items[word]; left; left &= left - 1) {
            size_t item = word * 64 + (size_t)__builtin_ctzll(left);

            if (item >= ASB_RULES_MAX)
                note_mark(trial, &rules->marks[item - ASB_RULES_MAX]);
            else if (asb_trial_applies(trial, &rules->rules[item]) &&
                     is_graver(&rules->rules[item], gravest))
                gravest = &rules->rules[item];
        }
    }
    return gravest;
}

/* As a match of the name, but a range or address may also match what that resolved to. */
static bool matches_resolved(const struct asb_targets *targets, const struct asb_endpoint *named,
                             const char *resolved)
{
    struct asb_endpoint address = {.numeric = true, .port = named->port};

    if (!resolved || !asb_ip_parse(resolved, &address.ip))
        return false;
    for (size_t i = targets->count; i-- > 0;) {
        const struct asb_target *target = &targets->others[i];

        if (target->authority && (asb_host_pattern_matches(&target->host, named) ||
                                  asb_host_pattern_matches(&target->host, &address)))
            return !target->negated;
    }
    return false;
}

static bool bars_the_way(struct asb_subject *step, const char *resolved,
                         const struct asb_targets *targets)
{

    /* A client that uses the proxy variables makes no lookup of its own. */
    step->kind = ASB_ACTION_NET_LOOKUP;
    if (!step->endpoint.numeric && asb_targets_match(targets, step))
        return true;
    step->kind = ASB_ACTION_NET_CONNECT;
    return asb_targets_match(targets, step) ||
           ((targets->kinds & ASB_KIND(NET_CONNECT)) &&
            matches_resolved(targets, &step->endpoint, resolved));
}

/*
 * What would deny a new lookup or connection denies whatever needs one, even on a connection that
 * is still open. That one has been counted, and perhaps approved.
 */
static const struct asb_rule *find_disconnection(struct asb_trial *trial)
{
    const struct asb_rules *rules = &trial->context->policy->conduct->rules;
    const struct asb_rule *gravest = NULL;

    if (!trial->subject.addressed || trial->action->kind == ASB_ACTION_NET_LOOKUP)
        return NULL;
    struct asb_subject step = trial->subject;
    for (const struct asb_rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        bool counted = false;

        if (rule->effect == ASB_EFFECT_DENY && (rule->targets.kinds & ASB_KINDS_HOST) &&
            is_graver(rule, gravest) &&
            bars_the_way(&step, trial->action->address, &rule->targets) &&
            (rule->when.count == 0 || any_holds(trial, &rule->when, &counted)) &&
            !any_holds(trial, &rule->unless, &counted))
            gravest = rule;
    }
    return gravest;
}

const struct asb_rule *asb_trial_restriction(struct asb_trial *trial)
{
    const struct asb_rule *own =
        trial->action->facts & ASB_FACT_AGAIN ? NULL : find_restriction(trial);
    unsigned looks_up = trial->context->policy->conduct->rules.kinds & ASB_KIND(NET_LOOKUP);
    /* The index has found what names a new connection itself. */
    bool settled = trial->action->kind == ASB_ACTION_NET_CONNECT && !looks_up &&
                   !(trial->action->facts & ASB_FACT_AGAIN);
    const struct asb_rule *other = settled ? NULL : find_disconnection(trial);

    return other && is_graver(other, own) ? other : own;
}

struct asb_decision asb_rule_decision(const struct asb_policy *policy, const struct asb_rule *rule)
{
    struct asb_decision decision = asb_refused(ASB_RULE_RULES, ASB_FINDING_RULE);

    if (rule->effect == ASB_EFFECT_APPROVE) {
        decision.verdict = ASB_VERDICT_APPROVE;
        decision.finding = ASB_FINDING_NONE;
    }
    decision = asb_waivable(policy, asb_citing(decision, rule->id, rule->origin));
    decision.contain = decision.waived ? ASB_RESPOND_REPORT : rule->contain;
    return decision;
}
