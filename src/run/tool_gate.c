/*
 * A call is looked over as a whole first, so that one which is bound to be refused leaves nothing
 * in the history but its refusal, and troubles no person. Then each step is enforced in turn.
 */
#include "run/tool_gate.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/effort.h"
#include "base/text.h"
#include "decide/rules.h"
#include "decide/verdicts.h"
#include "run/run.h"
#include "run/tool_steps.h"

#include <string.h>

#define UNRECORDED "its record could not be written; the disk may be full"

struct asb_tool_passage {
    struct asb_tool_gate gate;
    struct asb_tool_steps steps;
    size_t first;    /* the step that is taken first; the rest follow in a ring */
    size_t taken;    /* how many are done */
    uint64_t held;   /* the event of the step that waits, or 0 */
    unsigned answer; /* the fact that it was given */
    int waiting;     /* for that answer, or -1 */
    bool agreed;     /* the agent's user said yes to the whole call */
    char detail[ASB_TOOL_NAME_MAX + 16];
};

void asb_tool_passage_free(struct asb_tool_passage **passage)
{
    if (!*passage)
        return;
    asb_close(&(*passage)->waiting);
    asb_tool_steps_release(&(*passage)->steps);
    free(*passage);
    *passage = NULL;
}

static void give_reason(const struct asb_run *run, struct asb_tool_verdict *verdict,
                        const char *why)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer scrubbed = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer shown = {0};
    bool held = verdict->course == ASB_COURSE_HOLD;

    asb_scrub_text(run->scrubber, why, strlen(why), &scrubbed);
    asb_text_printable(&shown, asb_buffer_text(&scrubbed));
    size_t length = shown.length < 800 ? shown.length : 800;
    while (length < shown.length && (shown.data[length] & 0xc0) == 0x80)
        length--;
    snprintf(verdict->reason, sizeof verdict->reason, "agent-sandbox %s %.*s.%s",
             held ? "needs approval" : "refused", (int)length, asb_buffer_text(&shown),
             held ? "" : " Do not try to get around this; tell the user if it is needed.");
}

static void explain(const struct asb_tool_passage *passage, const struct asb_tool_step *step,
                    const struct asb_firewall_answer *answer, struct asb_tool_verdict *verdict)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer why = {0};

    if (passage->steps.is_app && step->action.kind != ASB_ACTION_APP_CALL)
        asb_buffer_format(&why, "to call %s, which would be able ", passage->steps.call.name);
    asb_tool_step_explain(&why, step, &verdict->decision, answer);
    give_reason(passage->gate.run, verdict, asb_buffer_text(&why));
}

static struct asb_event event_of(const struct asb_tool_gate *gate)
{
    return (struct asb_event){.jail = gate->jail, .pid = gate->pid};
}

/* Records that the call as a whole was refused. Any `cause` has the finding. */
static void record_refusal(const struct asb_tool_passage *passage, const struct asb_event *cause,
                           const char *detail, struct asb_tool_verdict *verdict)
{
    const struct asb_tool_gate *gate = &passage->gate;
    const struct asb_tool_call *call = &passage->steps.call;
    struct asb_action action = {asb_tool_steps_kind(&passage->steps),
                                call->name[0] ? call->name : "?",
                                .args_sha256 = call->args.sha256[0] ? call->args.sha256 : NULL};
    struct asb_event event = event_of(gate);
    struct asb_ruling ruling;

    event.decision = verdict->decision;
    event.decision.contain = ASB_RESPOND_REPORT;
    event.decision.finding = cause ? ASB_FINDING_NONE : event.decision.finding;
    event.imposed = true;
    event.cause = cause ? cause->index : 0;
    event.detail = detail;
    if (asb_enforce(&gate->run->enforcer, &action, &event, &ruling) == 0)
        verdict->event = event.index;
}

static void refuse_outright(const struct asb_tool_passage *passage, struct asb_decision decision,
                            const char *problem, struct asb_tool_verdict *verdict)
{
    struct asb_error why;

    verdict->course = ASB_COURSE_REFUSE;
    verdict->decision = decision;
    asb_fail(&why, 0, "the call: %s", problem);
    give_reason(passage->gate.run, verdict, why.message);
    record_refusal(passage, NULL, problem, verdict);
}

static void give_up(const struct asb_tool_passage *passage, const char *problem,
                    struct asb_tool_verdict *verdict)
{
    refuse_outright(passage, asb_refused(ASB_RULE_SUPERVISOR, ASB_FINDING_NONE), problem, verdict);
}

/* A word given at the agent's own prompt will do only where one at a terminal would. */
static bool may_leave_to_agent(const struct asb_tool_gate *gate)
{
    const struct asb_run *run = gate->run;

    return gate->agent_asks && !run->parent && run->approvers.count == 0 &&
           run->policy->approval.quorum <= 1;
}

static unsigned record_agreement(const struct asb_tool_passage *passage,
                                 const struct asb_event *held)
{
    struct asb_event event = event_of(&passage->gate);
    char user[32];

    snprintf(user, sizeof user, "user %u", geteuid());
    event.type = ASB_EVENT_APPROVAL;
    event.target = held->target;
    event.operation = "given";
    event.approver = user;
    event.detail = "at the agent's prompt, as the agent reports";
    event.cause = held->index;
    return asb_journal_append(passage->gate.run->journal, &event) < 0 ? ASB_FACT_UNAPPROVED
                                                                      : ASB_FACT_APPROVED;
}

/* Sees to an answer, either at once or by a descriptor. */
static void ask(struct asb_tool_passage *passage, const struct asb_action *action,
                const struct asb_event *event)
{
    passage->held = event->index;
    if (passage->agreed) {
        passage->answer = record_agreement(passage, event);
    } else {
        passage->waiting = asb_petition_hold(&passage->gate.run->line, action, event);
        passage->answer = passage->waiting < 0 ? ASB_FACT_UNAPPROVED : 0;
    }
}

static int enforce_action(struct asb_tool_passage *passage, const struct asb_tool_step *step,
                          struct asb_event *event, enum asb_course *course)
{
    struct asb_run *run = passage->gate.run;
    struct asb_action action = step->action;
    /* Only the desk knows the network's rules once they have been reloaded. */
    struct asb_desk *desk = (1U << action.kind) & ASB_KINDS_NETWORK ? run->desk : NULL;
    bool is_call = (1U << action.kind) & ASB_KINDS_CALL;
    struct asb_ruling ruling;

    action.facts |= passage->answer | passage->gate.facts |
                    (passage->gate.confined && !is_call ? ASB_FACT_CLAIMED : 0) |
                    (asb_hotline_is_halted(&run->line) ? ASB_FACT_QUARANTINED : 0);
    event->cause = passage->held;
    event->detail = is_call ? NULL : passage->detail;
    event->operation = action.kind == ASB_ACTION_FILE_WRITE ? "write" : NULL;
    int result = asb_enforce(asb_network_borrow(desk, &run->enforcer), &action, event, &ruling);
    asb_network_give_back(desk);
    passage->held = passage->answer = 0;
    if (result < 0)
        return result;
    asb_petition_contain(&run->line, &ruling, event);
    *course = ruling.course;
    if (*course == ASB_COURSE_HOLD)
        ask(passage, &action, event);
    return 0;
}

static int enforce_command(const struct asb_tool_passage *passage, const struct asb_tool_step *step,
                           struct asb_event *event, struct asb_firewall_answer *answer,
                           enum asb_course *course)
{
    struct asb_run *run = passage->gate.run;
    int result = asb_enforce_command(&run->enforcer, step->command->target, event, answer);

    /* What the firewall would hold is a step of its own. */
    if (result == 0 &&
        (asb_decision_permits(&event->decision) || asb_decision_holds(&event->decision)))
        *course = ASB_COURSE_PROCEED;
    else if (result == 0)
        asb_petition_contain(&run->line, &(struct asb_ruling){.alarm = event->decision}, event);
    return result;
}

static void take_step(struct asb_tool_passage *passage, const struct asb_tool_step *step,
                      struct asb_tool_verdict *verdict)
{
    const struct asb_tool_gate *gate = &passage->gate;
    struct asb_event event = event_of(gate);
    struct asb_firewall_answer answer;

    event.argv = step->argv;
    verdict->course = ASB_COURSE_REFUSE;
    if ((step->command ? enforce_command(passage, step, &event, &answer, &verdict->course)
                       : enforce_action(passage, step, &event, &verdict->course)) < 0) {
        give_up(passage, UNRECORDED, verdict);
        return;
    }
    bool is_call = (1U << step->action.kind) & ASB_KINDS_CALL;

    if (is_call || verdict->course != ASB_COURSE_PROCEED)
        verdict->decision = event.decision;
    if (is_call || verdict->course == ASB_COURSE_HOLD)
        verdict->event = event.index;
    if (verdict->course != ASB_COURSE_PROCEED)
        explain(passage, step, &answer, verdict);
    if (verdict->course == ASB_COURSE_REFUSE && !is_call)
        record_refusal(passage, &event, NULL, verdict);
}

/* No kernel meets an app's steps for this run, so those that its policy cares about are taken. */
static bool is_due(const struct asb_tool_passage *passage, const struct asb_tool_step *step)
{
    struct asb_run *run = passage->gate.run;
    struct asb_action action = step->action;

    if (!passage->gate.confined || step->command || ((1U << action.kind) & ASB_KINDS_CALL))
        return true;
    if (!passage->steps.is_app)
        return false;
    action.time = asb_clock_ms(CLOCK_REALTIME);
    struct asb_decision decision =
        asb_decide(&asb_network_borrow(run->desk, &run->enforcer)->context, &action);

    asb_network_give_back(run->desk);
    return decision.verdict != ASB_VERDICT_ALLOW || decision.notable || passage->answer;
}

static void advance(struct asb_tool_passage **address, struct asb_tool_verdict *verdict)
{
    struct asb_tool_passage *passage = *address;
    const struct asb_tool_steps *steps = &passage->steps;

    verdict->course = ASB_COURSE_PROCEED;
    while (passage->taken < steps->count && verdict->course != ASB_COURSE_REFUSE) {
        const struct asb_tool_step *step =
            &steps->items[(passage->first + passage->taken) % steps->count];

        if (is_due(passage, step))
            take_step(passage, step, verdict);
        if (verdict->course == ASB_COURSE_HOLD && !passage->answer) {
            verdict->answer = passage->waiting;
            return;
        }
        passage->taken += !passage->answer;
    }
    verdict->answer = -1;
    if (verdict->course == ASB_COURSE_PROCEED)
        verdict->reason[0] = '\0';
    asb_tool_passage_free(address);
}

static int prepare(struct asb_tool_passage *passage, const struct asb_tool_use *use,
                   struct asb_tool_forecast *forecast, struct asb_error *error)
{
    const struct asb_tool_gate *gate = &passage->gate;
    struct asb_run *run = gate->run;
    struct asb_tool_site site = {gate->confined, gate->own, gate->since};
    const struct asb_context *context = &asb_network_borrow(run->desk, &run->enforcer)->context;
    int64_t limit = use->is_app ? asb_request_work_limit(run) : run->control.work_limit;

    /* Taking the steps cannot be given up halfway, but costs about what this look at them does. */
    asb_effort_limit(limit);
    int result = asb_tool_steps_make(&passage->steps, context, &site, use, error);
    if (result >= 0)
        asb_tool_steps_foresee(&passage->steps, context, gate->facts, forecast);
    if (!asb_effort_lift()) {
        asb_fail(error, ETIME, "%s", asb_too_costly(limit));
        result = -ETIME;
    }
    asb_network_give_back(run->desk);
    snprintf(passage->detail, sizeof passage->detail, "by the %s %s", use->is_app ? "app" : "tool",
             passage->steps.call.name);
    return result;
}

/* The steps are taken when the agent reports that the call ran, since it may never run. */
static void leave_to_agent(const struct asb_tool_passage *passage,
                           const struct asb_tool_forecast *forecast,
                           struct asb_tool_verdict *verdict)
{
    const struct asb_tool_step *step = &passage->steps.items[forecast->step];
    struct asb_event event = event_of(&passage->gate);

    event.type = ASB_EVENT_APPROVAL;
    event.target = passage->steps.call.name;
    event.operation = "asked";
    event.detail = "at the agent's prompt";
    verdict->course = ASB_COURSE_HOLD;
    verdict->decision = forecast->decision;
    explain(passage, step, &forecast->answer, verdict);
    if (asb_journal_append(passage->gate.run->journal, &event) < 0)
        give_up(passage, UNRECORDED, verdict);
}

static void refuse_as_foreseen(struct asb_tool_passage *passage,
                               const struct asb_tool_forecast *forecast,
                               struct asb_tool_verdict *verdict)
{
    const struct asb_tool_step *step = &passage->steps.items[forecast->step];

    if (forecast->unaskable) {
        verdict->decision = forecast->decision;
        explain(passage, step, &forecast->answer, verdict);
        record_refusal(passage, NULL, forecast->answer.reason, verdict);
        return;
    }
    take_step(passage, step, verdict);
    /* Another thread may have changed the history since. */
    if (verdict->course != ASB_COURSE_REFUSE)
        give_up(passage, "things changed while it was judged; make it again", verdict);
}

void asb_tool_gate_enter(const struct asb_tool_gate *gate, const struct asb_tool_use *use,
                         struct asb_tool_passage **opened, struct asb_tool_verdict *verdict)
{
    ASB_AUTO(asb_tool_passage_free) struct asb_tool_passage *passage = malloc(sizeof *passage);
    struct asb_tool_forecast forecast;
    struct asb_error error;

    *opened = NULL;
    *verdict = (struct asb_tool_verdict){ASB_COURSE_REFUSE, -1};
    if (!passage) {
        give_up(&(struct asb_tool_passage){*gate}, "there is no memory to judge it", verdict);
        return;
    }
    *passage = (struct asb_tool_passage){*gate, .waiting = -1};
    /* With no jail, each call is one of the run's commands, which keeps its events together. */
    passage->gate.jail = gate->run->unconfined ? ++gate->run->commands : gate->run->commands;
    int result = prepare(passage, use, &forecast, &error);
    if (result < 0) {
        /* The lower limit of a halted run saves work, and must not change what is recorded. */
        refuse_outright(passage,
                        result == -ETIME && asb_hotline_is_halted(&gate->run->line)
                            ? asb_refused(ASB_RULE_QUARANTINE, ASB_FINDING_CONTAINMENT)
                            : asb_tool_steps_refusal(result),
                        error.message, verdict);
        return;
    }
    size_t last = passage->steps.count - 1;
    bool holds = asb_decision_holds(&forecast.decision);

    passage->first = holds && forecast.step == last ? last : 0;
    if (asb_hotline_is_halted(&gate->run->line))
        refuse_as_foreseen(passage, &(struct asb_tool_forecast){last}, verdict);
    else if (!holds && !asb_decision_permits(&forecast.decision))
        refuse_as_foreseen(passage, &forecast, verdict);
    else if (holds && may_leave_to_agent(gate))
        leave_to_agent(passage, &forecast, verdict);
    else
        advance(&passage, verdict);
    if (verdict->course == ASB_COURSE_HOLD) {
        *opened = passage;
        passage = NULL;
    } else {
        verdict->answer = -1;
    }
}

bool asb_tool_passage_stands(const struct asb_tool_passage *passage, const struct asb_tool_use *use)
{
    struct asb_tool_passage fresh = {passage->gate};
    struct asb_tool_forecast forecast;
    struct asb_error ignored;
    bool stands = prepare(&fresh, use, &forecast, &ignored) == 0 &&
                  asb_decision_holds(&forecast.decision) &&
                  fresh.steps.count == passage->steps.count;

    for (size_t i = 0; stands && i < fresh.steps.count; i++)
        stands =
            strcmp(fresh.steps.items[i].action.target, passage->steps.items[i].action.target) == 0;
    asb_tool_steps_release(&fresh.steps);
    return stands;
}

void asb_tool_gate_resume(struct asb_tool_passage **address, struct asb_tool_verdict *verdict)
{
    struct asb_tool_passage *passage = *address;

    passage->agreed = passage->waiting < 0;
    if (!passage->agreed)
        passage->answer = asb_petition_answer(passage->waiting);
    asb_close(&passage->waiting);
    advance(address, verdict);
}
