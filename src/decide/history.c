/*
 * The recalled text has a part for each context, from the run's own up, with "/" between them. In a
 * part, hex digit n has bit b set if cell 4n + b was read and held. Final zeroes and slashes go.
 */
#include "decide/history.h"

#include "base/shared.h"
#include "decide/anomalies.h"
#include "decide/cells.h"
#include "decide/rules.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789abcdef"

enum {
    PART_MAX = ASB_CELLS_MAX / 4,
    WORD_DIGITS = 16,
};

_Static_assert((PART_MAX + 1) * (ASB_ANCESTORS_MAX + 1) < ASB_RECALLED_SIZE, "the text fits");
_Static_assert(ASB_ANOMALY_COUNT + 1 <= ASB_ALERTS_MAX, "each anomaly, and drift");

size_t asb_history_size(void)
{
    return sizeof(struct asb_history);
}

struct asb_history *asb_history_new(void)
{
    return asb_shared_new(asb_history_size());
}

void asb_history_free(struct asb_history **history)
{
    asb_shared_free(history, asb_history_size());
}

void asb_recall_begin(struct asb_recall *recall, const char **text)
{
    *recall = (struct asb_recall){.recorded = *text != NULL};
    if (!*text)
        return;
    size_t length = strspn(*text, DIGITS);

    for (size_t i = 0; i < length && i < PART_MAX; i++)
        recall->given.words[i / WORD_DIGITS] |= (uint64_t)(strchr(DIGITS, (*text)[i]) - DIGITS)
                                                << 4 * (i % WORD_DIGITS);
    *text += length + ((*text)[length] == '/');
}

static void write_recalled(char *text, const struct asb_recalls *recalls)
{
    char *end = text;
    char *at = text;

    for (size_t level = 0; level < recalls->count; level++) {
        const uint64_t *words = recalls->of[level].held.words;
        size_t count = ASB_COUNT(recalls->of[level].held.words);

        while (count > 0 && words[count - 1] == 0)
            count--;
        for (size_t i = 0; i < count * WORD_DIGITS; i++) {
            uint64_t rest = words[i / WORD_DIGITS] >> 4 * (i % WORD_DIGITS);

            if (rest == 0 && i / WORD_DIGITS == count - 1)
                break;
            *at++ = DIGITS[rest % 16];
            end = at;
        }
        *at++ = '/';
    }
    *end = '\0';
}

/* Runs of one tree often reach a threshold together. The outermost containment covers the rest. */
static void add_alert(struct asb_judgement *judgement, struct asb_alert *alert, size_t level)
{
    size_t at = 0;

    alert->ancestor = (unsigned)level;
    while (at < judgement->alert_count && strcmp(judgement->alerts[at].rule, alert->rule) != 0)
        at++;
    if (at == judgement->alert_count)
        judgement->alerts[judgement->alert_count++] = *alert;
    else if (alert->contain != ASB_RESPOND_REPORT)
        judgement->alerts[at] = *alert;
}

static bool note_drift(const struct asb_context *context, struct asb_alert *alert)
{
    const struct asb_plan *plan = context->plan;

    if (++context->history->drift != plan->drift_threshold)
        return false;
    *alert = (struct asb_alert){ASB_FINDING_DRIFT, ASB_RULE_PLAN_DRIFT, plan->origin,
                                plan->drift_response};
    snprintf(alert->detail, sizeof alert->detail, "%" PRIu64 " action%s outside the plan",
             plan->drift_threshold, plan->drift_threshold == 1 ? "" : "s");
    return true;
}

static void watch(const struct asb_context *context, const struct asb_action *action,
                  const struct asb_recalls *recalls, struct asb_judgement *judgement)
{
    struct asb_signs signs = asb_signs_of(context, action, &judgement->decision);

    for (size_t level = 0; level < recalls->count; level++, context = context->parent) {
        struct asb_alert alerts[ASB_ALERTS_MAX];
        size_t count = 0;

        if (!context->history)
            continue;
        if (recalls->of[level].drifted)
            count += note_drift(context, &alerts[count]);
        for (enum asb_anomaly_kind kind = 0; signs.tag && kind < ASB_ANOMALY_COUNT; kind++)
            count += asb_anomaly_note(context, kind, &signs, action->time, &alerts[count]);
        for (size_t i = 0; i < count; i++) {
            if (context->policy->mode == ASB_MODE_AUDIT)
                alerts[i].contain = ASB_RESPOND_REPORT;
            add_alert(judgement, &alerts[i], level);
        }
    }
}

static void judge(const struct asb_context *context, const struct asb_action *action,
                  struct asb_recalls *recalls, struct asb_judgement *judgement)
{
    /* Counts only grow, so a claim that loses a race is not tried again and again. */
    do
        judgement->decision = asb_decide_recalling(context, action, recalls);
    while (judgement->decision.notable && asb_decision_permits(&judgement->decision) &&
           !asb_cells_claim(context, recalls, action->time));

    write_recalled(judgement->recalled, recalls);
    judgement->alert_count = 0;
    if (!asb_decision_holds(&judgement->decision))
        watch(context, action, recalls, judgement);
}

void asb_history_decide(const struct asb_context *context, const struct asb_action *action,
                        struct asb_judgement *judgement)
{
    struct asb_action live = *action;
    struct asb_recalls recalls;

    live.recalled = NULL;
    judge(context, &live, &recalls, judgement);
}

enum asb_recollection asb_history_replay(const struct asb_context *context,
                                         const struct asb_action *action,
                                         struct asb_judgement *judgement)
{
    struct asb_action recorded = *action;
    struct asb_recalls recalls;

    recorded.recalled = action->recalled ? action->recalled : "";
    judge(context, &recorded, &recalls, judgement);
    if (recalls.of[0].contradicted || strcmp(judgement->recalled, recorded.recalled) != 0)
        return ASB_RECALLED_WRONG;
    for (size_t level = 0; level < recalls.count; level++)
        if (recalls.of[level].outside)
            return ASB_RECALLED_OUTSIDE;
    return ASB_RECALLED_SAME;
}
