#include "run/control_authorize.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/effort.h"
#include "base/json.h"
#include "base/path.h"
#include "broker/proc.h"
#include "decide/query.h"
#include "run/run.h"
#include "run/tool_steps.h"

#include <string.h>

#define ASKED "asked with authorize"

enum {
    MAX_LINEAGE = 64,
    MAX_ALIASES = 8,
};

struct question {
    struct asb_caller *caller;
    struct asb_query query;
    struct asb_list aliases;
    char program[PATH_MAX];
    pid_t pid;
    uint64_t cause;
    struct asb_watch answer;
};

/* The last number under NSpid is the one in the innermost namespace. */
static pid_t inner_pid(pid_t pid)
{
    struct asb_proc_text status;
    char *rest =
        asb_proc_read(pid, "status", &status) < 0 ? NULL : strstr(status.data, "\nNSpid:\t");
    pid_t found = 0;

    for (rest = rest ? strchr(rest, '\t') : NULL; rest && *rest == '\t';)
        found = (pid_t)strtol(rest, &rest, 10);
    return found;
}

static pid_t introduce(struct asb_run *run, pid_t pid, int lineage)
{
    struct asb_proc_stat stat;
    struct asb_event event = {.type = ASB_EVENT_PROCESS_START,
                              .target = "",
                              .jail = run->commands,
                              .pid = inner_pid(pid)};

    if (event.pid == 0 || asb_proc_stat(pid, &stat) < 0)
        return 0;
    event.born = stat.born;
    if (stat.parent != run->jail.warden_pid && lineage < MAX_LINEAGE)
        event.parent = introduce(run, stat.parent, lineage + 1);
    return asb_journal_append(run->journal, &event) < 0 ? 0 : event.pid;
}

pid_t asb_caller_introduce(struct asb_run *run, const struct asb_caller *caller)
{
    return caller->pid > 0 && asb_proc_is_descendant(caller->pid) ? introduce(run, caller->pid, 0)
                                                                  : 0;
}

static void release_question(struct asb_run *run, void *errand)
{
    struct question *question = errand;

    asb_watch_remove(&run->watches, &question->answer);
    asb_close(&question->answer.fd);
    asb_query_release(&question->query);
    asb_list_release(&question->aliases);
    free(question);
}

static int read_words(const json_t *words, struct asb_list *list)
{
    int result = json_array_size(words) > 0 ? 0 : -EINVAL;

    for (size_t i = 0; result == 0 && i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));

        result = word ? asb_list_add(list, word) : -EINVAL;
    }
    return result;
}

static int read_argv(struct asb_query *query, const json_t *words, struct asb_error *error)
{
    if (read_words(words, &query->argv) < 0)
        return asb_fail(error, EINVAL, "\"argv\" is a list of the program and its arguments");
    query->action = (struct asb_action){ASB_ACTION_PROCESS_EXEC, query->argv.items[0],
                                        (const char *const *)query->argv.items + 1, ASB_FACT_ENTRY};
    return 0;
}

/* A file's other names can only count against it. */
static int read_aliases(struct question *question, const json_t *names, struct asb_error *error)
{
    struct asb_list *aliases = &question->aliases;
    bool valid = json_array_size(names) <= MAX_ALIASES && read_words(names, aliases) == 0;

    for (size_t i = 0; valid && i < aliases->count; i++) {
        valid = aliases->items[i][0] == '/' && strlen(aliases->items[i]) < PATH_MAX;
        if (valid)
            asb_path_normalise(aliases->items[i]);
    }
    if (!valid)
        return asb_fail(error, EINVAL, "\"aliases\" is a list of up to %d absolute paths",
                        MAX_ALIASES);
    question->query.action.aliases = (const char *const *)aliases->items;
    return 0;
}

static int read_action(const struct asb_run *run, struct question *question,
                       struct asb_error *error)
{
    const struct asb_caller *caller = question->caller;
    const json_t *argv = json_object_get(caller->request, "argv");
    const json_t *args = json_object_get(caller->request, "args");
    const json_t *aliases = json_object_get(caller->request, "aliases");
    const char *name = asb_caller_text(caller, "action");
    ASB_AUTO_FREE char *text = args ? json_dumps(args, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    struct asb_wording wording = {
        .target = asb_caller_text(caller, "target"),
        .folder = run->place.workspace,
        .home = run->place.home,
        .args = args && !text ? "" : text,
        .method = asb_caller_text(caller, "method"),
    };

    if (!name || !asb_action_by_name(name, &wording.kind))
        return asb_fail(error, EINVAL, "\"action\" must name an action, such as tool.call");
    if (argv && wording.kind == ASB_ACTION_PROCESS_EXEC)
        return read_argv(&question->query, argv, error);
    if (!wording.target)
        return asb_fail(error, EINVAL, "\"target\" must be text");
    int result = asb_query_make(&question->query, &wording, error);
    bool is_file = wording.kind == ASB_ACTION_FILE_READ || wording.kind == ASB_ACTION_FILE_WRITE;

    return result == 0 && is_file && json_array_size(aliases) > 0
               ? read_aliases(question, aliases, error)
               : result;
}

static void find_program(struct question *question)
{
    char link[32];

    snprintf(link, sizeof link, "/proc/%d/exe", question->caller->pid);
    if (question->pid != 0 && readlink(link, question->program, sizeof question->program - 1) > 0)
        question->query.action.program = question->program;
}

/* With no `words`, the decision gives its own reason. */
static void reply(struct asb_caller *caller, const struct asb_decision *decision, const char *words)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer reason = {0};
    struct asb_buffer *out = &caller->reply;
    bool permitted = asb_decision_permits(decision);
    char origin[PATH_MAX + 16];

    snprintf(origin, sizeof origin, decision->origin.line ? "%s:%u" : "%s",
             decision->origin.file ? decision->origin.file : "", decision->origin.line);
    asb_json_text(out, "decision", permitted ? "allow" : "deny");
    asb_json_text(out, "rule", decision->rule);
    asb_json_text(out, "pattern", decision->pattern);
    asb_json_text(out, "origin", origin[0] ? origin : NULL);
    asb_json_text(out, "finding", asb_finding_kind(decision->finding)->id);
    asb_decision_explain(&reason, decision);
    asb_json_text(out, "reason", words ? words : asb_buffer_text(&reason));
    if (decision->contain != ASB_RESPOND_REPORT)
        asb_json_text(out, "contain", asb_response_name(decision->contain));
    asb_json_flag(out, "waived", decision->waived);
    asb_json_flag(out, "approved", permitted && (decision->facts & ASB_FACT_APPROVED));
    asb_caller_answer(caller);
}

/* Returns false if the question is to be held and cannot be. */
static bool decide_with(struct asb_run *run, const struct asb_enforcer *enforcer,
                        struct question *question)
{
    struct asb_action *action = &question->query.action;
    struct asb_event event = {
        .jail = run->commands,
        .pid = question->pid,
        .argv = (const char *const *)question->query.argv.items,
        .detail = ASKED,
        .cause = question->cause,
    };
    struct asb_ruling ruling;

    if (asb_hotline_is_halted(&run->line))
        action->facts |= ASB_FACT_QUARANTINED;
    if (asb_enforce(enforcer, action, &event, &ruling) < 0) {
        asb_caller_refuse(question->caller, "the question could not be recorded");
        return true;
    }
    asb_petition_contain(&run->line, &ruling, &event);
    if (ruling.course != ASB_COURSE_HOLD || question->cause != 0) {
        reply(question->caller, &event.decision, NULL);
        return true;
    }
    question->cause = event.index;
    question->answer.fd = asb_petition_hold(&run->line, action, &event);
    return question->answer.fd >= 0 && asb_watch_add(&run->watches, &question->answer) == 0;
}

/*
 * A decision that is recorded cannot be given up halfway, so it is tried first. That goes for a
 * call that refuse_deeds() has passed too: with the caller's program, it may meet other rules.
 */
static bool is_affordable(const struct asb_run *run, const struct asb_context *context,
                          struct asb_action action)
{
    if (run->control.work_limit == 0)
        return true; /* the user's own question, or one that was tried before it was held */
    action.time = asb_clock_ms(CLOCK_REALTIME);
    asb_effort_limit(run->control.work_limit);
    asb_decide(context, &action);
    return asb_effort_lift();
}

static void decide(struct asb_run *run, struct question *question)
{
    enum asb_action_kind kind = question->query.action.kind;
    /* Only the desk knows the network's rules once they have been reloaded. */
    struct asb_desk *desk = kind == ASB_ACTION_NET_LOOKUP || kind == ASB_ACTION_NET_CONNECT ||
                                    kind == ASB_ACTION_HTTP_REQUEST
                                ? run->desk
                                : NULL;
    const struct asb_enforcer *enforcer = asb_network_borrow(desk, &run->enforcer);

    if (!is_affordable(run, &enforcer->context, question->query.action))
        asb_caller_refuse(question->caller, "the question is refused: %s",
                          asb_too_costly(run->control.work_limit));
    else
        while (!decide_with(run, enforcer, question))
            question->query.action.facts |= ASB_FACT_UNAPPROVED;
    asb_network_give_back(desk);
}

static void on_answer(struct asb_run *run, void *owner)
{
    struct question *question = owner;

    question->query.action.facts |= asb_petition_answer(question->answer.fd);
    asb_watch_remove(&run->watches, &question->answer);
    decide(run, question);
}

/* Answers, and returns true, if a call is refused for what its arguments would do. */
static bool refuse_deeds(struct asb_run *run, const struct question *question)
{
    ASB_AUTO(asb_tool_steps_release) struct asb_tool_steps steps = {0};
    const struct asb_action *action = &question->query.action;
    ASB_AUTO_FREE char *args = action->args ? json_dumps(action->args, JSON_COMPACT) : NULL;
    struct asb_tool_use use = {action->target, args, args ? strlen(args) : 0};
    struct asb_tool_gate gate = {run, .confined = true, .pid = question->pid};
    struct asb_tool_passage *passage;
    struct asb_tool_forecast forecast;
    struct asb_tool_verdict verdict;
    struct asb_error ignored;

    const struct asb_context *context = &asb_network_borrow(run->desk, &run->enforcer)->context;
    asb_effort_limit(run->control.work_limit);
    int result =
        asb_tool_steps_make(&steps, context, &(struct asb_tool_site){true}, &use, &ignored);
    if (result == 0)
        asb_tool_steps_foresee(&steps, context, 0, &forecast);
    if (!asb_effort_lift())
        result = -ETIME;
    asb_network_give_back(run->desk);
    if (result == 0 && (forecast.step == steps.count - 1 || asb_decision_holds(&forecast.decision)))
        return false;
    asb_tool_gate_enter(&gate, &use, &passage, &verdict);
    asb_tool_passage_free(&passage);
    reply(question->caller, &verdict.decision, verdict.reason);
    return true;
}

void asb_serve_authorize(struct asb_run *run, struct asb_caller *caller)
{
    struct question *question = calloc(1, sizeof *question);
    struct asb_error error = {"the supervisor is out of memory"};

    if (question) {
        question->caller = caller;
        question->answer = (struct asb_watch){-1, 0, on_answer, question};
        caller->errand = question;
        caller->release = release_question;
    }
    if (!question || read_action(run, question, &error) < 0) {
        asb_caller_refuse(caller, "%s", error.message);
        return;
    }
    question->query.action.facts |= ASB_FACT_CLAIMED;
    question->pid = asb_caller_introduce(run, caller);
    find_program(question);
    if (question->query.action.kind != ASB_ACTION_TOOL_CALL || !refuse_deeds(run, question))
        decide(run, question);
}
