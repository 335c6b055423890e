#include "ledger/replay.h"

#include "authority/grant.h"
#include "base/format.h"
#include "decide/firewall.h"
#include "decide/history.h"
#include "decide/rules.h"
#include "ledger/admissions.h"
#include "ledger/enforce.h"
#include "ledger/terms.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Facts that say what was asked, and not what the host was like. */
#define FACTS_OF_THE_QUESTION                                                                      \
    (ASB_FACT_ENTRY | ASB_FACT_APPROVED | ASB_FACT_UNAPPROVED | ASB_FACT_CLAIMED | ASB_FACT_SERVER)

struct player {
    struct asb_replay *replay;
    struct asb_error *error;
    int failure; /* the first, after which the events are only read */
    int64_t culprit;

    struct asb_layout layout; /* with only the toolchains of the commands so far */
    size_t toolchains;
    struct asb_loaded_terms terms[ASB_ANCESTORS_MAX + 1];
    struct asb_context contexts[ASB_ANCESTORS_MAX + 1];
    struct asb_policy *reloaded;
    int32_t revision;

    /* Why the history may rightly differ from what the events so far add up to. */
    bool has_kin; /* a parent, a child or the run that it continues adds to it */
    bool blurred; /* an action was noted by a name that the record lacks */

    struct asb_judgement last; /* its alerts must follow it */
    size_t alerts_seen;
    struct asb_admissions admissions;
    int64_t charged; /* to the grant, at the least */
    struct asb_buffer path;
};

static void note(struct player *player, enum asb_reliance reliance, const struct asb_event *event)
{
    struct asb_reliant_events *reliant = &player->replay->reliant[reliance];

    if (reliant->count < ASB_RELIANCE_MAX_EVENTS)
        reliant->events[reliant->count] = event->index;
    reliant->count++;
}

static bool same_text(const char *one, const char *other)
{
    return strcmp(one ? one : "", other ? other : "") == 0;
}

static bool same_decision(const struct asb_decision *one, const struct asb_decision *other)
{
    return one->verdict == other->verdict && one->waived == other->waived &&
           one->finding == other->finding && same_text(one->rule, other->rule) &&
           same_text(one->pattern, other->pattern) && one->contain == other->contain &&
           one->link == other->link && one->ancestor == other->ancestor;
}

static void spell(struct asb_buffer *out, const struct asb_decision *decision)
{
    asb_buffer_format(out, "%s%s by %.80s", asb_verdict_name(decision->verdict),
                      decision->waived ? " (waived)" : "",
                      decision->rule[0] ? decision->rule : "no rule");
    if (decision->pattern)
        asb_buffer_format(out, " \"%.100s\"", decision->pattern);
    if (decision->link > 0)
        asb_buffer_format(out, ", link %u", decision->link);
    if (decision->ancestor > 0)
        asb_buffer_format(out, ", ancestor %u", decision->ancestor);
    if (decision->finding != ASB_FINDING_NONE)
        asb_buffer_format(out, ", %s", asb_finding_kind(decision->finding)->id);
    if (decision->contain != ASB_RESPOND_REPORT)
        asb_buffer_format(out, ", %s", asb_response_name(decision->contain));
}

static int compare(struct player *player, const struct asb_event *event,
                   const struct asb_decision *replayed)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (same_decision(&event->decision, replayed)) {
        player->replay->decisions++;
        if (event->redacted)
            note(player, ASB_RELIES_ON_REDACTED, event);
        return 0;
    }
    if (event->redacted) {
        note(player, ASB_RELIES_UNDECIDED, event);
        return 0;
    }
    spell(&text, &event->decision);
    asb_buffer_add_text(&text, "; but replays as ");
    spell(&text, replayed);
    return asb_fail(player->error, EBADMSG, "it was recorded as %s", asb_buffer_text(&text));
}

/* Wardens keep the policy that the run began with, and the keeper has the latest. */
static int choose_context(const struct player *player, const struct asb_event *event,
                          struct asb_context *context)
{
    *context = player->contexts[0];
    if (event->revision != 0 && event->revision != player->revision)
        return asb_fail(player->error, EBADMSG, "it names a policy that was not in force");
    if (event->revision != 0)
        context->policy = player->reloaded;
    return 0;
}

/* The absolute path for a stored one, which lasts until the next call; NULL if memory ran out. */
static const char *locate(struct player *player, const char *stored)
{
    const char *workspace = player->layout.workspace;

    if (stored && stored[0] == '/')
        return stored;
    if (!stored || strcmp(stored, ".") == 0)
        return workspace;
    asb_buffer_truncate(&player->path, 0);
    asb_buffer_format(&player->path, "%s/%s", workspace, stored);
    return player->path.status == 0 ? player->path.data : NULL;
}

static int rebuild(struct player *player, const struct asb_event *event, struct asb_action *action)
{
    action->target = event->decided_as                   ? event->decided_as
                     : asb_event_names_file(event->type) ? locate(player, event->target)
                                                         : event->target;
    action->arguments = action->kind == ASB_ACTION_PROCESS_EXEC ? asb_event_arguments(event) : NULL;
    action->facts = event->decision.facts;
    action->time = event->time;
    action->aliases = event->aliases;
    action->args_sha256 = event->args_sha256;
    action->method = event->method;
    action->program = event->program;
    action->program_sha256 = event->program_sha256;
    action->address = event->address;
    action->protocol = event->protocol;
    action->recalled = event->recalled;
    return action->target ? 0 : asb_fail_system(player->error, ENOMEM, "cannot replay it");
}

/* What /proc calls an object that has no path, such as "pipe:[123]". */
static bool is_nameless(const char *target)
{
    return strchr(target, ':') && !strchr(target, '/') && strlen(target) <= NAME_MAX;
}

/* The decision function trusts its caller on this, and anyone can sign a receipt. */
static bool is_decidable(const struct asb_action *action)
{
    bool is_file = action->kind == ASB_ACTION_FILE_READ || action->kind == ASB_ACTION_FILE_WRITE;

    for (const char *const *alias = action->aliases; is_file && alias && *alias; alias++)
        if (!asb_facts_is_path(*alias))
            return false;
    return !is_file || asb_facts_is_path(action->target) || is_nameless(action->target);
}

static int pass_over(struct player *player, const struct asb_event *event)
{
    if (!event->redacted)
        return asb_fail(player->error, EBADMSG, "it holds a name that no file could have");
    note(player, ASB_RELIES_UNDECIDED, event);
    return 0;
}

static bool lacks_mandate(const struct asb_context *context)
{
    const struct asb_identity_settings *demands = &context->policy->identity;
    const struct asb_context *top = context;

    /* Below a run without one, a grant is only what a sub-agent's scope made. */
    while (top->parent)
        top = top->parent;
    return (demands->require_grant && !top->grant) ||
           (demands->require_principal &&
            context->identity->names[ASB_ROLE_PRINCIPAL].proof == ASB_PROOF_CLAIMED);
}

/* Other runs spend from a budget too, so one receipt can show only that it was overdrawn. */
static bool overdraws(struct player *player, const struct asb_event *event,
                      const struct asb_decision *replayed)
{
    if (event->redacted || !replayed->governed || !asb_decision_permits(&event->decision) ||
        (event->decision.facts & ASB_FACT_AGAIN))
        return false;
    int64_t most = asb_grant_leaf(player->contexts[0].grant)->scope.max_actions;
    return most != ASB_UNSET && ++player->charged > most;
}

static bool rests_on_host(const struct asb_context *context, struct asb_action action,
                          const struct asb_decision *decision)
{
    if (!(action.facts & ~FACTS_OF_THE_QUESTION) && !action.aliases && !action.address &&
        !action.program && !action.protocol)
        return false;
    action.facts &= FACTS_OF_THE_QUESTION;
    action.aliases = NULL;
    action.address = action.program = action.program_sha256 = action.protocol = NULL;
    action.recalled = action.recalled ? action.recalled : "";
    return asb_decide(context, &action).verdict != decision->verdict;
}

static int replay_action(struct player *player, const struct asb_event *event,
                         enum asb_action_kind kind)
{
    const struct asb_decision *decision = &player->last.decision;
    struct asb_action action = {kind};
    struct asb_context context;

    if (choose_context(player, event, &context) < 0)
        return -EBADMSG;
    int result =
        asb_admissions_follow(&player->admissions, player->contexts, event, kind, player->error);
    if (result < 0)
        return result;
    if (rebuild(player, event, &action) < 0)
        return -ENOMEM;
    player->blurred |= event->redacted;
    if (!is_decidable(&action))
        return pass_over(player, event);
    player->alerts_seen = 0;
    enum asb_recollection recollection = asb_history_replay(&context, &action, &player->last);
    if (recollection != ASB_RECALLED_SAME) {
        if (!player->blurred && !(player->has_kin && recollection == ASB_RECALLED_OUTSIDE))
            return asb_fail(player->error, EBADMSG, "it does not follow from the earlier actions");
        note(player, ASB_RELIES_ON_HISTORY, event);
    }
    if (overdraws(player, event, decision))
        return asb_fail(player->error, EBADMSG, "it is past the grant's max_actions");
    if (decision->read_args)
        note(player, ASB_RELIES_ON_HASH, event);
    if (rests_on_host(&context, action, decision))
        note(player, ASB_RELIES_ON_HOST, event);
    return compare(player, event, decision);
}

static int replay_command(struct player *player, const struct asb_event *event)
{
    const char *folder = locate(player, event->source);
    struct asb_firewall_answer answer;
    struct asb_context context;

    if (!folder)
        return asb_fail_system(player->error, ENOMEM, "cannot replay it");
    if (!asb_facts_is_path(folder))
        return pass_over(player, event);
    if (!event->argv || !event->argv[0])
        return asb_fail(player->error, EBADMSG, "it is no command that could have been run");
    if (choose_context(player, event, &context) < 0)
        return -EBADMSG;
    if (event->toolchains < 0 || (size_t)event->toolchains > player->toolchains)
        return asb_fail(player->error, ENODATA, "its toolchains are not among those recorded");
    if (lacks_mandate(&context))
        return asb_fail(player->error, EBADMSG,
                        "the policy requires a grant or a proven principal");
    if (asb_admissions_lack_run_approval(&player->admissions, player->contexts))
        return asb_fail(player->error, EBADMSG, "it needs approval, and too little was given");
    player->layout.toolchains.count = (size_t)event->toolchains;
    context.serving = event->decision.facts & ASB_FACT_SERVER;
    asb_firewall_replay(&context, folder, event->argv, event->recalled, &answer);
    asb_enforce_heed_account(event->decision.facts, &answer.decision);
    if ((event->decision.facts & ~ASB_FACT_SERVER) ||
        (event->recalled && strchr(event->recalled, '1')))
        note(player, ASB_RELIES_ON_HOST, event);
    return compare(player, event, &answer.decision);
}

static int reload(struct player *player, const struct asb_event *event)
{
    if (event->revision != ++player->revision)
        return asb_fail(player->error, EBADMSG, "its revision is out of order");
    asb_policy_free(&player->reloaded);
    return asb_terms_load_policy(event->policy, event->policy_hash, &player->reloaded,
                                 player->error);
}

/* Each alert that an action sets off comes right after it, and no other does. */
static int follow_alerts(struct player *player, const struct asb_event *event)
{
    bool is_alert = event->type == ASB_EVENT_ANOMALY || event->type == ASB_EVENT_DRIFT;
    bool is_due = player->alerts_seen < player->last.alert_count;

    if (player->has_kin || player->blurred || event->lost > 0 || (!is_alert && !is_due))
        return 0;
    if (!is_due)
        return asb_fail(player->error, EBADMSG, "no action sets it off");
    const struct asb_alert *alert = &player->last.alerts[player->alerts_seen++];
    if (is_alert && same_text(alert->rule, event->decision.rule) &&
        alert->finding == event->decision.finding && alert->contain == event->decision.contain)
        return 0;
    return asb_fail(player->error, EBADMSG, "an alert of %s should stand in its place",
                    alert->rule);
}

static int play(struct player *player, const struct asb_event *event)
{
    enum asb_action_kind kind;
    int result = follow_alerts(player, event);

    if (result < 0)
        return result;
    if (event->imposed && event->decision.verdict != ASB_VERDICT_DENY)
        return asb_fail(player->error, EBADMSG, "only a refusal can be imposed");
    if (event->imposed)
        note(player, ASB_RELIES_IMPOSED, event);
    else if (asb_event_is_action(event->type, &kind))
        return replay_action(player, event, kind);
    else if (event->type == ASB_EVENT_COMMAND_START)
        return replay_command(player, event);
    else if (asb_event_is(event, ASB_EVENT_POLICY_RELOAD, "applied"))
        return reload(player, event);
    else if (event->type == ASB_EVENT_CHILD_START)
        player->has_kin |= asb_decision_permits(&event->decision);
    else if (asb_event_is(event, ASB_EVENT_APPROVAL, "given"))
        asb_admissions_note_approval(&player->admissions, event);
    return 0;
}

/* It goes on after a difference, since a record that was altered should be reported as that. */
static int visit(void *context, const struct asb_event *event)
{
    struct player *player = context;

    if (player->failure == 0 && (player->failure = play(player, event)) < 0) {
        player->culprit = (int64_t)event->index;
        asb_fail_within(player->error, player->failure, "event %" PRIu64 " (%s %.200s)",
                        event->index, asb_event_type_name(event->type), event->target);
    }
    return 0;
}

static bool has_mode(const struct asb_policy *policy, const char *mode)
{
    return policy && same_text(mode, policy->mode == ASB_MODE_AUDIT ? "audit" : "enforce");
}

static int load(struct player *player, const struct asb_run_facts *run)
{
    struct asb_context *contexts = player->contexts;

    if (!run->terms.policy || !run->layout)
        return asb_fail(player->error, ENODATA, "it holds no policy to replay with");
    if (!asb_facts_layout_is_sound(run->layout))
        return asb_fail(player->error, EBADMSG, "its layout holds a name that no file could have");
    player->layout = *run->layout;
    player->toolchains = run->layout->toolchains.count;
    int result =
        asb_terms_load(&run->terms, &player->layout, player->terms, contexts, player->error);
    if (result < 0)
        return result;
    for (size_t i = 1; run->ancestors && run->ancestors[i - 1].policy; i++) {
        result = asb_terms_load(&run->ancestors[i - 1], &player->layout, &player->terms[i],
                                &contexts[i], player->error);
        if (result < 0)
            return asb_fail_within(player->error, result, "ancestor %zu", i);
        contexts[i - 1].parent = &contexts[i];
    }
    if (!has_mode(contexts->policy, run->mode))
        return asb_fail(player->error, EBADMSG, "its policy does not have the recorded mode");
    player->has_kin = contexts->parent != NULL;
    for (const struct asb_control *at = run->controls; at && at->name; at++)
        player->has_kin |= strcmp(at->name, "continues") == 0;
    contexts->history = asb_history_new();
    return contexts->history ? 0 : asb_fail_system(player->error, ENOMEM, "cannot replay it");
}

static void release_player(struct player *player)
{
    asb_history_free(&player->contexts[0].history);
    for (size_t i = 0; i < ASB_COUNT(player->terms); i++)
        asb_terms_release(&player->terms[i]);
    asb_policy_free(&player->reloaded);
    asb_admissions_release(&player->admissions);
    asb_buffer_release(&player->path);
}

static int replay_all(struct asb_record *record, struct asb_replay *replay, struct asb_error *error)
{
    ASB_AUTO(release_player)
    struct player player = {replay, error, .admissions = asb_admissions_none()};
    int result = load(&player, &record->run);

    if (result == 0)
        result = asb_record_read(record, visit, &player, error);
    if (result < 0 || player.failure == 0)
        return result;
    record->culprit = player.culprit;
    return player.failure;
}

/* A keeper can claim any version, so an earlier one excuses nothing: it only spares the blame. */
int asb_replay_record(struct asb_record *record, struct asb_replay *replay, struct asb_error *error)
{
    int64_t version = record->run.builtin_rules;

    if (asb_version_refuse_later(version, ASB_RULES_VERSION, error) < 0)
        return asb_fail_within(error, -ENOTSUP, "builtin_rules");
    int result = replay_all(record, replay, error);

    if (result != -EBADMSG || version == ASB_RULES_VERSION)
        return result;
    return asb_fail_within(error, -ENOTSUP,
                           "only a release with version %" PRId64 " of the built-in rules can "
                           "judge it; by version %d",
                           version, ASB_RULES_VERSION);
}
