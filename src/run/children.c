#include "run/children.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/effort.h"
#include "base/json.h"
#include "base/process.h"
#include "base/shared.h"
#include "decide/rules.h"
#include "policy/chain.h"
#include "policy/plan.h"
#include "run/child.h"
#include "run/closing.h"
#include "run/control_authorize.h"
#include "run/session.h"

#include <string.h>

/* How long a child that has been stopped may take to seal its receipt. */
enum {
    SEALING_MS = 30000
};

struct asb_family {
    atomic_uint live;
    atomic_uint born;
};

struct asb_child {
    struct asb_watch watch; /* on its keeper's pidfd */
    int connection;
    char id[ASB_RUN_ID_SIZE];
    char *agent;
    pid_t asker;
    bool lasting; /* it is the library's, and no command's */
    struct asb_legacy *legacy;
};

static void release_birth(struct asb_birth *birth)
{
    asb_close(&birth->folder);
    asb_mandate_release(&birth->mandate);
    asb_plan_free(&birth->plan);
    asb_policy_free(&birth->policy);
    asb_list_release(&birth->argv);
    asb_order_release(&birth->order);
}

static void free_child(struct asb_child **address)
{
    struct asb_child *child = *address;

    if (!child)
        return;
    asb_close(&child->watch.fd);
    asb_close(&child->connection);
    asb_shared_free(&child->legacy, sizeof *child->legacy);
    free(child->agent);
    free(child);
}

static int read_order(const struct asb_caller *caller, struct asb_birth *birth,
                      struct asb_error *error)
{
    int result = asb_order_read(caller->descriptors[0], &birth->order, error);

    if (result < 0)
        return result;
    birth->channel =
        json_is_true(json_object_get(caller->request, "session")) ? caller->descriptors[1] : -1;
    for (int stream = 0; birth->channel < 0 && stream <= STDERR_FILENO; stream++) {
        birth->streams[stream] = caller->descriptors[1 + stream];
        if (!asb_order_takes_stream(birth->streams[stream], stream))
            return asb_fail(error, EINVAL, "a sub-agent's streams must be pipes or terminals");
    }
    for (enum asb_order_part part = ASB_ORDER_FOLDER; part < ASB_ORDER_PART_COUNT; part++)
        if (birth->order.parts[part].length > ASB_POLICY_BYTES_MAX)
            return asb_fail(error, E2BIG, "a policy, scope or plan may have %zu KB",
                            ASB_POLICY_BYTES_MAX >> 10);
    result = asb_order_words(&birth->order, ASB_ORDER_ARGV, &birth->argv);
    return result < 0 ? asb_fail_system(error, result, "cannot keep the command") : 0;
}

static int check_plan(const struct asb_plan *plan, struct asb_error *error)
{
    if (plan->drift_response == ASB_RESPOND_REPORT || plan->drift_response == ASB_RESPOND_STOP)
        return 0;
    return asb_fail(
        error, EINVAL,
        "a sub-agent's plan cannot respond with %s, which would outlast its run; write stop",
        asb_response_name(plan->drift_response));
}

static int derive_authority(const struct asb_run *run, struct asb_birth *birth,
                            struct asb_error *error)
{
    const struct asb_order *order = &birth->order;
    const struct asb_buffer *plan = asb_order_file(order, ASB_ORDER_PLAN_NAME);
    struct asb_policy_request where = {.workspace = run->place.workspace, .home = run->place.home};
    struct asb_mandate_wish mandate = {
        .agent = asb_order_text(order, ASB_ORDER_AGENT),
        .scope = asb_order_file(order, ASB_ORDER_SCOPE_NAME),
        .scope_name = asb_order_text(order, ASB_ORDER_SCOPE_NAME),
        .lifetime = order->lifetime,
    };
    int result = asb_order_policy(order, run->policy, &birth->policy, error);

    if (result == 0 && plan)
        result = asb_plan_parse(plan, asb_order_text(order, ASB_ORDER_PLAN_NAME), &where,
                                &birth->plan, error);
    if (result == 0 && plan)
        result = check_plan(birth->plan, error);
    if (result < 0)
        return result;
    mandate.demands = &birth->policy->identity;
    return asb_mandate_delegate(&birth->mandate, &run->mandate, &mandate,
                                &(struct asb_site){where.workspace, where.home}, &run->state,
                                error);
}

static bool take_place(struct asb_family *family)
{
    if (family->live++ < ASB_CHILDREN_AT_ONCE && family->born++ < ASB_CHILDREN_IN_ALL)
        return true;
    family->live--;
    return false;
}

/* If it allows the child, that has a place in the family; if not, `error` says why. */
static struct asb_decision admit(const struct asb_run *run, const struct asb_birth *birth,
                                 struct asb_error *error)
{
    struct asb_decision refusal = {
        .verdict = ASB_VERDICT_DENY, .finding = ASB_FINDING_LIMIT, .rule = ASB_RULE_DEPTH};

    if (birth->mandate.refusal) {
        *error = birth->mandate.reason;
        refusal.rule = birth->mandate.refusal;
        refusal.finding = ASB_FINDING_AUTHORITY;
    } else if (asb_contain_is_severed(run) || asb_hotline_is_halted(&run->line)) {
        asb_fail(error, EPERM, "this run has been contained, and may start no sub-agent");
        refusal.rule = ASB_RULE_SEVERED;
        refusal.finding = ASB_FINDING_CONTAINMENT;
    } else if (asb_run_above(run, ASB_ANCESTORS_MAX - 1)->parent) {
        asb_fail(error, EPERM, "sub-agents may be nested %d deep", ASB_ANCESTORS_MAX);
    } else if (!take_place(run->children.family)) {
        asb_fail(error, EPERM, "a run may have %d sub-agents at once, and %d in all",
                 ASB_CHILDREN_AT_ONCE, ASB_CHILDREN_IN_ALL);
    } else {
        return (struct asb_decision){.verdict = ASB_VERDICT_ALLOW};
    }
    return refusal;
}

static void record_end(struct asb_run *run, const struct asb_child *child, int exit_code)
{
    struct asb_legacy legacy = *child->legacy;
    /* With its gravest finding, so that `fail_on` cannot be dodged by delegating. */
    struct asb_event event = {
        .type = ASB_EVENT_CHILD_END,
        .target = child->id,
        .decision = {.finding = legacy.gravest},
        .jail = run->commands,
        .pid = child->asker,
        .agent = child->agent,
        .root = legacy.root[0] != '\0' ? legacy.root : NULL,
        .exit_code = exit_code,
    };

    run->children.family->live--;
    /* The journal remembers a failure, and the receipt then says that an event was lost. */
    if (asb_journal_append(run->journal, &event) < 0)
        return;
}

static void on_child_end(struct asb_run *run, void *owner)
{
    ASB_AUTO(free_child) struct asb_child *child = owner;
    struct asb_children *children = &run->children;

    record_end(run, child, asb_process_collect(child->watch.fd));
    asb_watch_remove(&run->watches, &child->watch);
    for (size_t i = 0; i < children->count; i++)
        if (children->live[i] == child)
            children->live[i] = children->live[--children->count];
}

/* Returns a pidfd for the child's keeper. */
static int fork_keeper(struct asb_run *run, struct asb_birth *birth)
{
    birth->parent_keeper = getpid();
    pid_t pid = asb_key_bequeath(run->key, true);

    if (pid == 0)
        pid = asb_mandate_fork(&birth->mandate);
    /* Wardens must not get the key, so neither keeper could go on. */
    if (asb_key_bequeath(run->key, false) < 0)
        abort();
    if (pid == 0)
        asb_child_keep(run, birth);
    return pid < 0 ? pid : asb_process_hold(pid);
}

/* Takes `child` over if it succeeds. Its start is on record already. */
static int start(struct asb_run *run, struct asb_caller *caller, struct asb_birth *birth,
                 struct asb_child *child)
{
    int result = asb_watch_add(&run->watches, &child->watch);

    birth->connection = caller->watch.fd;
    birth->legacy = child->legacy;
    birth->lasting = child->lasting = caller->counter == run->control.library;
    birth->asked_from_sandbox = !asb_caller_is_host(run, caller);
    asb_journal_head(run->journal, birth->parent_head);
    if (result == 0)
        result = child->watch.fd = fork_keeper(run, birth);
    if (result >= 0) {
        run->children.live[run->children.count++] = child;
        child->connection = asb_caller_take_over(run, caller);
        return 0;
    }
    asb_watch_remove(&run->watches, &child->watch);
    record_end(run, child, ASB_EXIT_CANNOT_START);
    return result;
}

static struct asb_child *new_child(const struct asb_birth *birth, pid_t asker)
{
    struct asb_child *child = malloc(sizeof *child);

    if (!child)
        return NULL;
    *child = (struct asb_child){
        .watch = {.fd = -1, .ready = on_child_end, .owner = child},
        .connection = -1,
        .agent = strdup(birth->mandate.identity.lineage),
        .asker = asker,
        .legacy = asb_shared_new(sizeof *child->legacy),
    };
    if (child->agent && child->legacy)
        return child;
    free_child(&child);
    return NULL;
}

/* Records that the child starts, in a folder that it makes, or why not. Returns as serve() does. */
static int enrol(struct asb_run *run, struct asb_birth *birth, struct asb_child *child,
                 struct asb_error *error)
{
    struct asb_event event = {
        .type = ASB_EVENT_CHILD_START,
        .target = child->id,
        .decision = admit(run, birth, error),
        .jail = run->commands,
        .pid = child->asker,
        .agent = child->agent,
        .argv = (const char *const *)birth->argv.items,
    };

    if (event.decision.verdict != ASB_VERDICT_ALLOW) {
        event.target = child->agent;
        event.detail = error->message;
        event.imposed = true;
        return asb_journal_append(run->journal, &event) < 0 ? ASB_EXIT_CANNOT_START
                                                            : ASB_EXIT_CANNOT_RUN;
    }
    birth->folder = asb_store_create_child(&run->state, birth->id, error);
    memcpy(child->id, birth->id, sizeof child->id);
    if (birth->folder >= 0 && (asb_journal_append(run->journal, &event) == 0 ||
                               asb_journal_status(run->journal, error) == 0))
        return 0;
    run->children.family->live--;
    return ASB_EXIT_CANNOT_START;
}

/* Returns 0 if the child has the caller now, or else the exit code for the caller. */
static int serve(struct asb_run *run, struct asb_caller *caller, struct asb_error *error)
{
    ASB_AUTO(release_birth) struct asb_birth birth = {.folder = -1};

    if (read_order(caller, &birth, error) < 0)
        return ASB_EXIT_CANNOT_START;
    asb_effort_limit(run->control.work_limit);
    int result = derive_authority(run, &birth, error);
    if (!asb_effort_lift())
        result = asb_fail(error, ETIME, "the sub-agent is refused: %s",
                          asb_too_costly(run->control.work_limit));
    if (result < 0)
        return ASB_EXIT_CANNOT_START;
    if (!run->children.family)
        run->children.family = asb_shared_new(sizeof *run->children.family);
    ASB_AUTO(free_child)
    struct asb_child *child = new_child(&birth, asb_caller_introduce(run, caller));
    bool made = child && run->children.family;
    int exit_code = made ? enrol(run, &birth, child, error) : 0;

    if (exit_code != 0)
        return exit_code;
    result = made ? start(run, caller, &birth, child) : -ENOMEM;
    if (result < 0) {
        asb_fail_system(error, result, "cannot start a sub-agent");
        return ASB_EXIT_CANNOT_START;
    }
    child = NULL;
    return 0;
}

void asb_serve_exec_request(struct asb_run *run, struct asb_caller *caller)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct asb_error error;
    int exit_code = serve(run, caller, &error);

    if (exit_code == 0)
        return;
    asb_run_say(&text, error.message);
    asb_json_integer(&caller->reply, "exit_code", exit_code);
    asb_json_text(&caller->reply, "text", asb_buffer_text(&text));
    asb_caller_answer(caller);
}

const char *asb_child_id(const struct asb_child *child)
{
    return child->id;
}

void asb_child_hang_up(const struct asb_child *child)
{
    shutdown(child->connection, SHUT_RD);
}

static void end_all(struct asb_run *run, bool lasting)
{
    struct asb_children *children = &run->children;
    int64_t deadline = asb_clock_ms(CLOCK_MONOTONIC) + SEALING_MS;

    /* One that the library started can still answer. */
    for (size_t i = 0; i < children->count; i++)
        if (children->live[i]->lasting == lasting)
            shutdown(children->live[i]->connection, lasting ? SHUT_RD : SHUT_RDWR);
    for (size_t i = children->count; i-- > 0;) {
        struct asb_child *child = children->live[i];
        int64_t left = deadline - asb_clock_ms(CLOCK_MONOTONIC);

        if (child->lasting != lasting)
            continue;
        asb_process_await(child->watch.fd, left < 0 ? 0 : (int)left);
        on_child_end(run, child);
    }
}

void asb_children_end(struct asb_run *run)
{
    end_all(run, false);
}

void asb_children_dismiss(struct asb_run *run)
{
    end_all(run, true);
}

void asb_children_release(struct asb_children *children)
{
    asb_shared_free(&children->family, sizeof *children->family);
}
