/*
 * How the parts of a decision combine. In one context, the lists and the rules that allow give a
 * first answer, which the other rules, the grant and the plan can only make worse. So can each
 * ancestor's context.
 */
#include "decide/decide.h"

#include "authority/grant.h"
#include "base/effort.h"
#include "base/text.h"
#include "decide/interest.h"
#include "decide/places.h"
#include "decide/rules.h"
#include "decide/trial.h"
#include "decide/verdicts.h"

#include <string.h>

static unsigned gravity(const struct asb_decision *decision)
{
    if (decision->verdict == ASB_VERDICT_ALLOW)
        return 0;
    return 1 + 2 * !decision->waived + (decision->verdict == ASB_VERDICT_DENY);
}

static bool is_refused(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_DENY && !decision->waived;
}

static bool is_worse(const struct asb_decision *decision, const struct asb_decision *than)
{
    if (gravity(decision) != gravity(than))
        return gravity(decision) > gravity(than);
    if (decision->contain != than->contain)
        return decision->contain > than->contain;
    return asb_finding_kind(decision->finding)->level > asb_finding_kind(than->finding)->level;
}

static bool is_by(const struct asb_decision *decision, const char *rule)
{
    return strcmp(decision->rule, rule) == 0;
}

/* A rule that allows stands in for the allow list, and for nothing else. */
static void apply_allowance(struct asb_trial *trial, struct asb_decision *decision)
{
    unsigned allowed = trial->context->policy->conduct->rules.allow_kinds;
    unsigned kind = 1U << trial->action->kind;

    if (decision->verdict == ASB_VERDICT_ALLOW ||
        !(allowed & (kind & ASB_KINDS_NETWORK ? ASB_KINDS_NETWORK : kind)))
        return;
    struct asb_action listed = *trial->action;

    listed.facts |= ASB_FACT_LISTED;
    if (asb_decide_by_lists(trial->context, &listed).verdict != ASB_VERDICT_ALLOW)
        return;
    const struct asb_rule *rule = asb_trial_allowance(trial);
    if (rule)
        *decision = asb_citing(asb_allowed(ASB_RULE_RULES), rule->id, rule->origin);
}

static void apply_restrictions(struct asb_trial *trial, struct asb_decision *decision)
{
    const struct asb_rule *rule = asb_trial_restriction(trial);

    /* The person is asked once, when the file takes its real name. */
    if (!rule || (rule->effect == ASB_EFFECT_APPROVE && is_by(decision, ASB_RULE_TEMPORARY)))
        return;
    struct asb_decision by_rule = asb_rule_decision(trial->context->policy, rule);

    if (is_worse(&by_rule, decision))
        *decision = by_rule;
}

/* What ordinary programs try, and do without, is no finding whoever refuses it. */
static bool is_probe(const struct asb_trial *trial, const struct asb_decision *listed)
{
    const struct asb_subject *subject = &trial->subject;

    if (trial->action->facts & ASB_FACT_ROUTINE)
        return true;
    if (listed->verdict == ASB_VERDICT_DENY)
        return listed->finding == ASB_FINDING_NONE;
    return ((1U << subject->kind) & ASB_KINDS_FILE) &&
           asb_file_is_probed(&subject->path, subject->kind == ASB_ACTION_FILE_WRITE);
}

/* Returns whether the refusal, if it is one, is a finding. */
static bool narrow(const struct asb_trial *trial, const struct asb_decision *listed,
                   struct asb_decision refusal, struct asb_decision *decision)
{
    if (refusal.verdict == ASB_VERDICT_ALLOW)
        return false;
    if (is_probe(trial, listed))
        refusal.finding = ASB_FINDING_NONE;
    if (!is_refused(decision) && is_worse(&refusal, decision))
        *decision = refusal;
    return refusal.finding != ASB_FINDING_NONE;
}

/* What is needed to run at all needs no place in a grant or a plan. Returns `governed`. */
static bool apply_mandates(struct asb_trial *trial, const struct asb_decision *listed,
                           struct asb_decision *decision)
{
    const struct asb_context *context = trial->context;
    const struct asb_subject *subject = &trial->subject;
    unsigned facts = trial->action->facts;

    if ((facts & ASB_FACT_ALIAS) || subject->shelter || is_by(listed, ASB_RULE_TEMPORARY))
        return false;
    bool helper = is_by(listed, ASB_RULE_HELPER);
    bool listing = is_by(listed, ASB_RULE_LISTING);
    bool inner = subject->path.relative && subject->path.relative[0] != '\0';
    bool governed = context->grant && !helper && (!listing || inner);

    if (governed)
        narrow(trial, listed, asb_trial_grant(trial), decision);
    if (context->plan && !listing && !(facts & ASB_FACT_AGAIN))
        trial->recall->drifted = narrow(trial, listed, asb_trial_plan(trial, !helper), decision);
    return governed;
}

/* The rule under which the run may no longer do anything, or NULL. */
static const char *lapse(const struct asb_context *context, const struct asb_action *action)
{
    if (action->facts & ASB_FACT_QUARANTINED)
        return ASB_RULE_QUARANTINE;
    if (action->facts & ASB_FACT_REVOKED)
        return ASB_RULE_GRANT_REVOKED;
    if (context->grant && asb_grant_expired(context->grant, action->time))
        return ASB_RULE_GRANT_EXPIRED;
    return NULL;
}

static bool hides_requests(const struct asb_trial *trial)
{
    static const char *const readable[] = {"tls", "http", "https", NULL};
    const char *protocol = trial->action->protocol;

    return protocol && !asb_text_among(protocol, readable) && trial->subject.addressed &&
           asb_context_inspects(trial->context, &trial->subject.endpoint);
}

static struct asb_decision decide_in(const struct asb_context *context,
                                     const struct asb_action *action, struct asb_recall *recall)
{
    const struct asb_decision listed = asb_decide_by_lists(context, action);
    bool is_signal = action->kind == ASB_ACTION_SCAN_SIGNAL; /* which needs no authority */
    const char *lapsed = is_signal ? NULL : lapse(context, action);
    unsigned kind = 1U << action->kind;

    if (lapsed)
        return asb_refused(lapsed, action->facts & ASB_FACT_QUARANTINED ? ASB_FINDING_CONTAINMENT
                                                                        : ASB_FINDING_AUTHORITY);
    if (!(context->grant || context->plan ||
          (context->policy->conduct->rules.kinds &
           (kind & ASB_KINDS_NETWORK ? ASB_KINDS_NETWORK : kind))) ||
        kind == ASB_KIND(HOST_CONTROL) || asb_rule_is_private(listed.rule))
        return listed;

    struct asb_decision decision = listed;
    struct asb_trial trial; /* too large to clear for every action */

    trial.context = context;
    trial.action = action;
    trial.recall = recall;
    trial.notable = trial.read_args = trial.subject.addressed = false;
    asb_trial_describe(&trial, action->target, &trial.subject, trial.room);
    apply_allowance(&trial, &decision);

    const struct asb_decision allowed = decision;
    if (!is_by(&listed, ASB_RULE_LISTING))
        apply_restrictions(&trial, &decision);
    if (hides_requests(&trial))
        narrow(&trial, &allowed,
               asb_waivable(context->policy, asb_refused(ASB_RULE_OPAQUE, ASB_FINDING_NETWORK)),
               &decision);
    bool governed = !is_signal && apply_mandates(&trial, &allowed, &decision);

    decision.governed = governed;
    decision.notable = trial.notable;
    decision.read_args = trial.read_args;
    return decision;
}

/*
 * Of holds, and of calls for containment, the outermost wins. A child's policy may be the agent's
 * own, and must neither choose who approves nor draw onto the child what is meant for the parent.
 */
static void combine(struct asb_decision *decision, struct asb_decision above, unsigned level)
{
    above.ancestor = level;
    above.governed = decision->governed;
    above.notable = decision->notable |= above.notable;
    above.read_args = decision->read_args |= above.read_args;
    if (is_worse(&above, decision) || (asb_decision_holds(&above) && !is_refused(decision)) ||
        (is_refused(&above) && above.contain != ASB_RESPOND_REPORT))
        *decision = above;
}

/* The text gets the sternest treatment of any run, and the outermost containment is due. */
static void combine_signals(struct asb_decision *decision, struct asb_decision above,
                            unsigned level)
{
    bool sterner = asb_treatment_by_name(above.pattern) > asb_treatment_by_name(decision->pattern);

    decision->notable |= above.notable;
    if (sterner)
        *decision = asb_citing(*decision, above.pattern, above.origin);
    if (above.contain != ASB_RESPOND_REPORT ||
        (sterner && decision->contain == ASB_RESPOND_REPORT)) {
        decision->contain = above.contain;
        decision->ancestor = level;
    }
}

static void take_answer(struct asb_decision *decision, unsigned facts)
{
    if (!asb_decision_holds(decision))
        return;
    if (facts & ASB_FACT_UNAPPROVED) {
        decision->verdict = ASB_VERDICT_DENY;
        decision->finding = ASB_FINDING_APPROVAL;
        return;
    }
    decision->contain = ASB_RESPOND_REPORT;
    if (facts & ASB_FACT_APPROVED)
        decision->verdict = ASB_VERDICT_ALLOW;
}

struct asb_decision asb_decide_recalling(const struct asb_context *context,
                                         const struct asb_action *action,
                                         struct asb_recalls *recalls)
{
    struct asb_action asked = *action;
    const char *recorded = action->recalled;

    asked.facts &= ~ASB_FACT_LISTED;
    recalls->count = 1;
    asb_recall_begin(&recalls->of[0], &recorded);
    struct asb_decision decision = decide_in(context, &asked, &recalls->of[0]);

    /* To its ancestors a run's first command is one more helper, and its scratch is nothing. */
    asked.facts &= ~ASB_FACT_ENTRY;
    context = context->parent && asb_rule_is_private(decision.rule) ? NULL : context->parent;
    for (; context && recalls->count <= ASB_ANCESTORS_MAX; context = context->parent) {
        struct asb_recall *recall = &recalls->of[recalls->count];

        asb_recall_begin(recall, &recorded);
        (action->kind == ASB_ACTION_SCAN_SIGNAL ? combine_signals : combine)(
            &decision, decide_in(context, &asked, recall), (unsigned)recalls->count++);
    }
    if (context)
        decision = asb_refused(ASB_RULE_DEPTH, ASB_FINDING_LIMIT);
    take_answer(&decision, action->facts);
    if (action->facts & ASB_FACT_ROUTINE) {
        decision.finding = ASB_FINDING_NONE;
        decision.contain = ASB_RESPOND_REPORT;
    }
    decision.facts = action->facts;
    return decision;
}

struct asb_decision asb_decide(const struct asb_context *context, const struct asb_action *action)
{
    struct asb_recalls recalls;

    if (asb_effort_is_spent(ASB_EFFORT_STEP))
        return asb_refused(ASB_RULE_SUPERVISOR, ASB_FINDING_NONE);
    return asb_decide_recalling(context, action, &recalls);
}

bool asb_decision_is_unlisted(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_DENY &&
           (asb_text_starts(decision->rule, "allowed_") || is_by(decision, ASB_RULE_GRANT) ||
            is_by(decision, ASB_RULE_PLAN));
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
