/*
 * What a run has done so far, as far as rules, plans and anomalies care: counts, `after` marks and
 * windows. It has a fixed size and holds no pointer, so it can lie in shared memory. All zeroes is
 * an empty history. It follows from the recorded actions and their times alone.
 *
 * A child run's actions count in its ancestors' histories too, under another journal's lock. So
 * every cell is atomic, and a decision reads the histories once, into a short text that is recorded
 * with it. That text also holds what each condition on `args` came to, as those are only hashed.
 */
#pragma once

#include "decide/decide.h"

#include <stddef.h>

#define ASB_RECALLED_SIZE 2304
#define ASB_ALERTS_MAX 5

/* Pages that are never touched cost nothing. */
size_t asb_history_size(void);

/* An empty history in anonymous shared memory, which forked processes inherit; or NULL. */
ASB_MUST_CHECK struct asb_history *asb_history_new(void);

/* Unmaps *history, which may be NULL, and clears it. */
void asb_history_free(struct asb_history **history);

/* A threshold that an action reached. */
struct asb_alert {
    enum asb_finding finding; /* ASB_FINDING_ANOMALY or ASB_FINDING_DRIFT */
    const char *rule;         /* such as "anomalies.network_burst", or "plan.drift" */
    struct asb_origin origin;
    enum asb_response contain;
    unsigned ancestor; /* as in a decision */
    char detail[96];   /* what was measured, for people */
};

struct asb_judgement {
    struct asb_decision decision;
    char recalled[ASB_RECALLED_SIZE]; /* ASCII, mostly empty; to be recorded with the action */
    struct asb_alert alerts[ASB_ALERTS_MAX];
    size_t alert_count;
};

/*
 * Decides, and notes the action in the history of the context and of each ancestor. No race between
 * runs lets a count be exceeded. Within one run, call it under the lock that orders the record, and
 * record every action that it is called for. An action that is held is not noted until it comes
 * again with its answer. It leaves `recalled` of the action aside.
 */
void asb_history_decide(const struct asb_context *context, const struct asb_action *action,
                        struct asb_judgement *judgement);

enum asb_recollection {
    ASB_RECALLED_SAME,    /* the actions replayed so far explain it all */
    ASB_RECALLED_OUTSIDE, /* it rests on more, which only a parent or child run can explain */
    ASB_RECALLED_WRONG,   /* it is malformed, or leaves out what this run did */
};

/*
 * As asb_history_decide() for a recorded action, whose `recalled` is as recorded (NULL if empty).
 * Start with a new history. Ancestors need none. Alerts match those recorded unless the run had a
 * parent or a child.
 */
enum asb_recollection asb_history_replay(const struct asb_context *context,
                                         const struct asb_action *action,
                                         struct asb_judgement *judgement);
