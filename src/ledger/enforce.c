#include "ledger/enforce.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "decide/history.h"
#include "decide/rules.h"
#include "policy/archive.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Of a reloaded policy as stored, which leaves room for the rest of its event. */
    POLICY_MAX_BYTES = ASB_LINE_MAX_BYTES - (32 << 10),
};

static const char *shown(const struct asb_enforcer *enforcer, const char *path)
{
    const char *rest = path ? asb_path_below(path, enforcer->context.layout->workspace) : NULL;

    return !rest ? path : rest[0] ? rest : ".";
}

static int32_t count_skipped(const char *const *argv, const char *const *arguments)
{
    for (int32_t at = 0; argv && argv[at]; at++)
        if (argv + at + 1 == arguments)
            return at;
    return 0;
}

static void describe(const struct asb_enforcer *enforcer, const struct asb_action *action,
                     struct asb_event *event)
{
    event->type = asb_event_type_of(action->kind);
    if (!event->target)
        event->target = action->target;
    /* A relative name would later be taken for one in the workspace. */
    bool is_file = asb_event_names_file(event->type);
    bool same = strcmp(event->target, action->target) == 0 && (!is_file || event->target[0] == '/');

    event->decided_as = same ? NULL : action->target;
    if (is_file) {
        event->target = shown(enforcer, event->target);
        event->source = shown(enforcer, event->source);
    }
    event->skipped = count_skipped(event->argv, action->arguments);
    event->aliases = action->aliases && action->aliases[0] ? action->aliases : NULL;
    event->method = action->method;
    event->program = action->program;
    event->program_sha256 = action->program_sha256;
    event->address = action->address;
    event->protocol = action->protocol;
    event->args_sha256 = action->args_sha256;
    event->revision = enforcer->revision;
}

static bool costs(const struct asb_decision *decision)
{
    return decision->governed && asb_decision_permits(decision) &&
           !(decision->facts & ASB_FACT_AGAIN);
}

static bool pay(struct asb_account *account, struct asb_action *action)
{
    bool paid = asb_account_charge(account) == NULL;

    action->facts |= paid ? 0 : ASB_FACT_OVER_BUDGET;
    return paid;
}

/* The budget comes before the history, which must note the action as it finally ends. */
static void judge(const struct asb_enforcer *enforcer, struct asb_action *action,
                  struct asb_judgement *judgement)
{
    struct asb_account *account = enforcer->account;
    bool paid = !account;

    if (account) {
        action->facts |= asb_account_revoked(account) ? ASB_FACT_REVOKED : 0;
        struct asb_decision foreseen = asb_decide(&enforcer->context, action);

        /* Nobody is asked to approve what could not be paid for. */
        if (foreseen.governed && asb_decision_holds(&foreseen) && asb_account_exhausted(account))
            action->facts |= ASB_FACT_OVER_BUDGET;
        paid = costs(&foreseen) && pay(account, action);
    }
    asb_history_decide(&enforcer->context, action, judgement);
    /* Another run of the tree may have changed a history in between. */
    if (!paid && costs(&judgement->decision) && !pay(account, action))
        asb_history_decide(&enforcer->context, action, judgement);
}

/* To contain a run is to contain its children, so no agent escapes by delegating. */
static bool outranks(const struct asb_alert *alert, const struct asb_decision *alarm)
{
    if (alert->contain == ASB_RESPOND_REPORT || alarm->contain == ASB_RESPOND_REPORT ||
        alert->ancestor == alarm->ancestor)
        return alert->contain > alarm->contain;
    return alert->ancestor > alarm->ancestor;
}

static int record_alert(const struct asb_enforcer *enforcer, const struct asb_event *cause,
                        const struct asb_alert *alert, struct asb_ruling *ruling)
{
    bool is_drift = alert->finding == ASB_FINDING_DRIFT;
    struct asb_event event = {
        .time = cause->time,
        .type = is_drift ? ASB_EVENT_DRIFT : ASB_EVENT_ANOMALY,
        .target = is_drift ? cause->target : alert->rule,
        .decision = {.finding = alert->finding,
                     .rule = alert->rule,
                     .origin = alert->origin,
                     .contain = alert->contain,
                     .ancestor = alert->ancestor},
        .detail = alert->detail,
        .jail = cause->jail,
        .pid = cause->pid,
        .cause = cause->index,
        .revision = cause->revision,
    };

    if (outranks(alert, &ruling->alarm))
        ruling->alarm = event.decision;
    return asb_journal_append_locked(enforcer->journal, &event);
}

int asb_enforce(const struct asb_enforcer *enforcer, const struct asb_action *action,
                struct asb_event *event, struct asb_ruling *ruling)
{
    struct asb_action timed = *action;
    struct asb_judgement judgement;

    judgement.alert_count = 0;
    describe(enforcer, action, event);
    asb_journal_lock(enforcer->journal);
    event->time = timed.time = asb_clock_ms(CLOCK_REALTIME);
    if (!event->imposed) {
        judge(enforcer, &timed, &judgement);
        event->decision = judgement.decision;
        event->recalled = judgement.recalled[0] ? judgement.recalled : NULL;
    }
    event->decision.facts = timed.facts;
    *ruling = (struct asb_ruling){ASB_COURSE_REFUSE, event->decision};

    int result = asb_journal_append_locked(enforcer->journal, event);
    for (size_t i = 0; result == 0 && i < judgement.alert_count; i++)
        result = record_alert(enforcer, event, &judgement.alerts[i], ruling);
    asb_journal_unlock(enforcer->journal);

    event->recalled = NULL;
    if (result == 0 && asb_decision_permits(&event->decision))
        ruling->course = ASB_COURSE_PROCEED;
    else if (result == 0 && asb_decision_holds(&event->decision))
        ruling->course = ASB_COURSE_HOLD;
    return result;
}

void asb_enforce_heed_account(unsigned facts, struct asb_decision *decision)
{
    if (facts & (ASB_FACT_REVOKED | ASB_FACT_OVER_BUDGET))
        *decision = (struct asb_decision){
            .verdict = ASB_VERDICT_DENY,
            .finding = ASB_FINDING_AUTHORITY,
            .rule = facts & ASB_FACT_REVOKED ? ASB_RULE_GRANT_REVOKED : ASB_RULE_GRANT_SPENT,
        };
    decision->facts = facts;
}

static unsigned pay_for_command(const struct asb_enforcer *enforcer,
                                const struct asb_decision *decision)
{
    struct asb_account *account = enforcer->account;

    if (!account || !(asb_decision_permits(decision) || asb_decision_holds(decision)))
        return 0;
    if (asb_account_revoked(account))
        return ASB_FACT_REVOKED;
    /* Under that scope the grant governs every exec, which pays for itself. */
    bool spent = enforcer->context.policy->command_scope == ASB_SCOPE_ALL
                     ? asb_account_exhausted(account)
                     : asb_account_charge(account);
    return spent ? ASB_FACT_OVER_BUDGET : 0;
}

int asb_enforce_command(const struct asb_enforcer *enforcer, const char *folder,
                        struct asb_event *event, struct asb_firewall_answer *answer)
{
    const char *below = asb_path_below(folder, enforcer->context.layout->workspace);

    asb_firewall_argv(&enforcer->context, folder, event->argv, answer);
    unsigned facts = pay_for_command(enforcer, &answer->decision);
    asb_enforce_heed_account(facts, &answer->decision);
    if (facts) {
        snprintf(answer->target, sizeof answer->target, "%s", event->argv[0]);
        answer->reason[0] = '\0';
        answer->start = 0;
        answer->end = strlen(event->argv[0]);
    }
    answer->decision.facts |= enforcer->context.serving ? ASB_FACT_SERVER : 0;
    bool objection = answer->decision.verdict != ASB_VERDICT_ALLOW;

    event->type = ASB_EVENT_COMMAND_START;
    event->target = objection ? answer->target : event->argv[0];
    event->decision = answer->decision;
    event->detail = answer->reason[0] ? answer->reason : NULL;
    event->recalled = answer->recalled[0] ? answer->recalled : NULL;
    event->toolchains = (int32_t)enforcer->context.layout->toolchains.count;
    event->source = !below ? folder : below[0] != '\0' ? below : NULL;
    event->revision = enforcer->revision;
    asb_journal_lock(enforcer->journal);
    event->time = asb_clock_ms(CLOCK_REALTIME);
    int result = asb_journal_append_locked(enforcer->journal, event);
    asb_journal_unlock(enforcer->journal);
    return result;
}

int asb_enforce_reload(struct asb_enforcer *enforcer, const struct asb_policy *policy,
                       const char *file)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer stored = {.limit = POLICY_MAX_BYTES};

    asb_policy_to_json(policy, &text);
    asb_text_json(&stored, text.data, text.length);
    int result = text.status < 0 ? text.status : stored.status;
    if (result < 0)
        return result == -EFBIG ? -E2BIG : result;

    struct asb_event event = {
        .type = ASB_EVENT_POLICY_RELOAD,
        .target = shown(enforcer, file),
        .operation = "applied",
        .policy = text.data,
        .policy_hash = policy->hash,
        .revision = enforcer->revision + 1,
    };
    result = asb_journal_append(enforcer->journal, &event);
    if (result < 0)
        return result;
    enforcer->context.policy = policy;
    enforcer->revision++;
    return 0;
}
