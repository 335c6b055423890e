/*
 * What a record's earlier events have admitted: the approvals given, and the tool calls that went
 * ahead. Replay believes that an action was approved, or is a retry, only if these bear it out.
 * `contexts` is the run's own, followed by those of its ancestors.
 */
#pragma once

#include "base/map.h"
#include "ledger/event.h"

struct asb_admissions {
    struct asb_map holds; /* by the index of each one's event */
    struct asb_map calls; /* to tools, that went ahead; it holds no values */
    uint64_t run_approvals;
};

struct asb_admissions asb_admissions_none(void);
void asb_admissions_release(struct asb_admissions *admissions);

/* Counts an approval that was given, for the run or for the held action that caused it. */
void asb_admissions_note_approval(struct asb_admissions *admissions, const struct asb_event *event);

/* Whether the policy wants more approvals of the run than it has had so far. */
bool asb_admissions_lack_run_approval(const struct asb_admissions *admissions,
                                      const struct asb_context *contexts);

/* Takes in the next action. Fails with -EBADMSG if it claims what it was never admitted to. */
ASB_MUST_CHECK int asb_admissions_follow(struct asb_admissions *admissions,
                                         const struct asb_context *contexts,
                                         const struct asb_event *event, enum asb_action_kind kind,
                                         struct asb_error *error);
