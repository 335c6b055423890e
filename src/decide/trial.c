#include "decide/trial.h"

#include "authority/grant.h"
#include "decide/cells.h"
#include "decide/places.h"
#include "decide/rules.h"
#include "decide/verdicts.h"

void asb_trial_describe(const struct asb_trial *trial, const char *name,
                        struct asb_subject *subject, char room[PATH_MAX])
{
    const struct asb_action *action = trial->action;

    subject->kind = action->kind;
    subject->target = name;
    subject->arguments = action->arguments;
    subject->path = (struct asb_path){name, NULL, action->facts & ASB_FACT_FOLDER};
    subject->link = action->facts & ASB_FACT_LINK;
    subject->shelter = NULL;
    if ((1U << action->kind) & ASB_KINDS_FILE)
        subject->path.relative = asb_layout_relative(trial->context->layout, name, room);
    if (action->kind == ASB_ACTION_FILE_READ && !subject->path.relative)
        subject->shelter = asb_system_shelter(trial->context->layout, name, action->facts);
    asb_subject_describe(subject);
}

static bool remember(struct asb_recall *recall, size_t number, bool holds)
{
    if (holds)
        asb_cell_set_add(&recall->held, number);
    return holds;
}

bool asb_trial_recalls(struct asb_trial *trial, size_t number)
{
    struct asb_recall *recall = trial->recall;
    bool holds = asb_cell_holds(trial->context, number, trial->action->time);

    if (!recall->recorded)
        return remember(recall, number, holds);
    bool given = asb_cell_set_has(&recall->given, number);

    recall->outside |= given && !holds;
    recall->contradicted |= holds && !given;
    return remember(recall, number, given);
}

void asb_trial_notes(struct asb_trial *trial, size_t number)
{
    asb_cell_set_add(&trial->recall->due, number);
    trial->notable = true;
}

static bool meets_args(struct asb_trial *trial, const struct asb_details *details, size_t number)
{
    const struct asb_action *action = trial->action;
    struct asb_recall *recall = trial->recall;

    trial->read_args = true;
    if (action->args || !action->args_sha256)
        return remember(recall, number, asb_details_match_args(details, action->args));
    return remember(recall, number,
                    recall->recorded ? asb_cell_set_has(&recall->given, number) : details->broad);
}

bool asb_trial_meets(struct asb_trial *trial, const struct asb_details *details, size_t first_cell)
{
    const struct asb_action *action = trial->action;
    bool foreseen = action->facts & ASB_FACT_FORESEEN;

    /* A connection has no method yet; its requests will. */
    if (action->kind == ASB_ACTION_HTTP_REQUEST &&
        !asb_details_match_method(details, action->method))
        return false;
    if (foreseen && (details->programs.count > 0 || asb_details_have_args(details)))
        return !details->broad;
    return asb_details_match_program(details, action->program) &&
           (!asb_details_have_args(details) ||
            meets_args(trial, details, first_cell + details->cell));
}

bool asb_trial_within(const struct asb_trial *trial, const struct asb_targets *targets)
{
    const struct asb_action *action = trial->action;
    const char *const *alias = action->kind == ASB_ACTION_HTTP_REQUEST ? action->aliases : NULL;
    bool within = asb_targets_match(targets, &trial->subject);

    for (; within && alias && *alias; alias++) {
        struct asb_subject other;
        char room[PATH_MAX];

        asb_trial_describe(trial, *alias, &other, room);
        within = asb_targets_match(targets, &other);
    }
    return within;
}

static struct asb_scope_use use_of(const struct asb_subject *subject)
{
    struct asb_scope_use use = {ASB_RIGHT_TOOLS, subject->path, subject->target,
                                subject->arguments};

    if (subject->kind == ASB_ACTION_FILE_READ)
        use.right = ASB_RIGHT_READ;
    else if (subject->kind == ASB_ACTION_PROCESS_EXEC)
        use.right = ASB_RIGHT_COMMANDS;
    else if (subject->addressed)
        use = (struct asb_scope_use){ASB_RIGHT_HOSTS, .name = subject->endpoint.host,
                                     .port = subject->endpoint.port};
    else if (!((1U << subject->kind) & ASB_KINDS_CALL))
        use.right = ASB_RIGHT_WRITE; /* a file, or a socket of the host */
    return use;
}

struct asb_decision asb_trial_grant(const struct asb_trial *trial)
{
    const struct asb_grant *grant = trial->context->grant;
    struct asb_scope_use use = use_of(&trial->subject);
    const struct asb_link *link = asb_grant_refuser(grant, &use);
    struct asb_decision refusal = asb_refused(ASB_RULE_GRANT, ASB_FINDING_AUTHORITY);

    if (link) {
        refusal.pattern = link->id;
        refusal.link = (unsigned)(link - grant->links) + 1;
        return refusal;
    }
    refusal.rule = ASB_RULE_GRANT_SPENT;
    return (trial->action->facts & (ASB_FACT_OVER_BUDGET | ASB_FACT_AGAIN)) == ASB_FACT_OVER_BUDGET
               ? refusal
               : asb_allowed(ASB_RULE_GRANT);
}
