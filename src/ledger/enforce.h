/*
 * The one step from an action to a recorded decision, for every enforcement point. Deciding,
 * recording and noting in the history happen under the journal's lock, so the journal's order is
 * the history's order, and a receipt can be replayed. Any thread of keeper or warden may call it.
 */
#pragma once

#include "authority/account.h"
#include "decide/firewall.h"
#include "ledger/journal.h"

/* Plain data, which a forked warden inherits. */
struct asb_enforcer {
    struct asb_context context;
    struct asb_journal *journal;
    int32_t revision; /* set by asb_enforce_reload() */
    /* The grant's, if there is one. Revocation and a spent budget become facts of each action. */
    struct asb_account *account;
};

enum asb_course {
    ASB_COURSE_REFUSE,
    ASB_COURSE_PROCEED,
    /*
     * Ask a person, and record approval events whose `cause` is this event's index. After a yes,
     * enforce the action again with ASB_FACT_APPROVED and the same `cause`; after a no, with
     * ASB_FACT_UNAPPROVED.
     */
    ASB_COURSE_HOLD,
};

struct asb_ruling {
    enum asb_course course;
    /*
     * The containment that the action or an alert calls for, whatever the course, in
     * `alarm.contain`: the outermost run's gravest. The rest says by which rule, and for which run.
     */
    struct asb_decision alarm;
};

/*
 * Decides `action` and records it as `event`, followed by any drift or anomaly. The caller sets
 * what only it knows: pid, jail, operation, source, argv, detail, credentials, cause. The rest is
 * set here, `index` and `decision` among it; paths are given absolute, and stored as the format
 * wants. The action's time is ignored.
 *
 * A caller that weighs several names or facts with asb_decide() passes the action that settled it.
 * If it sets the event's target to another name, the action's is recorded as `decided_as`. To
 * refuse on grounds of its own, it sets the event's `decision` and `imposed`.
 *
 * On failure the course is to refuse, and the run must stop, as for asb_journal_append().
 */
ASB_MUST_CHECK int asb_enforce(const struct asb_enforcer *enforcer, const struct asb_action *action,
                               struct asb_event *event, struct asb_ruling *ruling);

/*
 * Has the shell firewall judge the event's argv, which would start in the absolute path `folder`,
 * and records a command.start. A command that may start is charged to the grant as one action. The
 * caller sets argv, pid and jail.
 */
ASB_MUST_CHECK int asb_enforce_command(const struct asb_enforcer *enforcer, const char *folder,
                                       struct asb_event *event, struct asb_firewall_answer *answer);

/* Puts into the firewall's decision what an entry command's `facts` say of the grant. Pure. */
void asb_enforce_heed_account(unsigned facts, struct asb_decision *decision);

/*
 * Records that `policy`, read from `file`, is in force for this enforcer from now on, and makes it
 * so. Copies of the enforcer keep theirs. -E2BIG, with nothing changed, if it is too large to
 * record.
 */
ASB_MUST_CHECK int asb_enforce_reload(struct asb_enforcer *enforcer,
                                      const struct asb_policy *policy, const char *file);
