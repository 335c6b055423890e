/* One action before one context, as the parts of the decision function share it. */
#pragma once

#include "decide/decide.h"
#include "policy/conduct.h"
#include "policy/plan.h"

/* A context's cells are numbered: first those of its rules, then those of its plan. */
#define ASB_CELLS_MAX (ASB_RULE_CELLS_MAX + ASB_PLAN_CELLS_MAX)

struct asb_cell_set {
    uint64_t words[ASB_CELLS_MAX / 64];
};

static inline bool asb_cell_set_has(const struct asb_cell_set *set, size_t number)
{
    return set->words[number / 64] >> number % 64 & 1;
}

static inline void asb_cell_set_add(struct asb_cell_set *set, size_t number)
{
    set->words[number / 64] |= (uint64_t)1 << number % 64;
}

/* What a decision took from one context's cells, and what it leaves for its history. */
struct asb_recall {
    bool recorded; /* `given` stands in for the history, and for arguments that are only hashed */
    struct asb_cell_set given;
    bool outside;      /* a given cell holds, though not by the history */
    bool contradicted; /* or the other way round */

    struct asb_cell_set held; /* those that were read, and hold */
    struct asb_cell_set due;  /* those to mark or count in, if the action goes ahead */
    bool drifted;
};

/* From the run's own context up. Runs above the first `count` had no say. */
struct asb_recalls {
    struct asb_recall of[ASB_ANCESTORS_MAX + 1];
    size_t count;
};

/* asb_decide(), showing its workings. */
struct asb_decision asb_decide_recalling(const struct asb_context *context,
                                         const struct asb_action *action,
                                         struct asb_recalls *recalls);

/* Readies `recall` from the next context's part of a recorded text, and moves *text past it. */
void asb_recall_begin(struct asb_recall *recall, const char **text);

struct asb_trial {
    const struct asb_context *context;
    const struct asb_action *action;
    struct asb_recall *recall;
    struct asb_subject subject;
    char room[PATH_MAX]; /* for the subject's relative path */
    bool notable;
    bool read_args;
};

/* Takes apart one of the action's names. */
void asb_trial_describe(const struct asb_trial *trial, const char *name,
                        struct asb_subject *subject, char room[PATH_MAX]);

/* Whether a mark or a count holds at the action's time. */
bool asb_trial_recalls(struct asb_trial *trial, size_t number);

/* Has the action marked or counted in a cell, if it goes ahead. */
void asb_trial_notes(struct asb_trial *trial, size_t number);

/* Whether `details` hold. Their cell's number counts from `first_cell`. */
bool asb_trial_meets(struct asb_trial *trial, const struct asb_details *details, size_t first_cell);

/* Whether targets that permit match the action, and every other reading of a URL. */
bool asb_trial_within(const struct asb_trial *trial, const struct asb_targets *targets);

/* The rule that allows the action, as an entry of an allow list would; or NULL. */
const struct asb_rule *asb_trial_allowance(struct asb_trial *trial);

/* The gravest of the rules that deny or hold the action, or NULL. It notes marks and counts. */
const struct asb_rule *asb_trial_restriction(struct asb_trial *trial);

/* Whether a rule's conditions hold for an action that its targets match. */
bool asb_trial_applies(struct asb_trial *trial, const struct asb_rule *rule);

/* What a rule that denies or holds an action makes of it. */
struct asb_decision asb_rule_decision(const struct asb_policy *policy, const struct asb_rule *rule);

/*
 * What the plan makes of it. Unless `binding`, an action needs no step, though it counts towards
 * the max of one that names it.
 */
struct asb_decision asb_trial_plan(struct asb_trial *trial, bool binding);

/* What the grant's scopes and budget make of an action that they govern. */
struct asb_decision asb_trial_grant(const struct asb_trial *trial);
