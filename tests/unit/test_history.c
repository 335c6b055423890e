/* Histories across a tree of runs: races, replay, what ancestors refuse, and the rules' index. */
#include "base/file.h"
#include "decide/cells.h"
#include "decide/history.h"
#include "decide/query.h"
#include "policy/conduct.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define HOME "/nonexistent/user"
#define WORKSPACE HOME "/project"
#define PICK(...) pick((const char *const[]){__VA_ARGS__, NULL})

enum {
    RACERS = 4,
    STEPS = 60,
};

static const struct asb_layout layout = {WORKSPACE, HOME};
static struct asb_error error;
static uint64_t seed = 20260214;

static unsigned next_random(unsigned below)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((seed >> 32) * below >> 32);
}

static const char *pick(const char *const *choices)
{
    unsigned count = 1;

    while (choices[count])
        count++;
    return choices[next_random(count)];
}

static struct asb_policy *load(const char *text)
{
    struct asb_policy *policy = NULL;
    char path[32];
    int fd = memfd_create("policy", MFD_CLOEXEC);

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_int_equal(asb_write_all(fd, text, strlen(text)), 0);
    if (asb_policy_load(&(struct asb_policy_request){path, .workspace = WORKSPACE, .home = HOME},
                        &policy, &error) < 0)
        fail_msg("%s\n%s", error.message, text);
    close(fd);
    return policy;
}

/* A context that owns its policy and history. */
struct run {
    struct asb_policy *policy;
    struct asb_context context;
};

static struct run start(const char *policy_text, const struct run *parent)
{
    struct asb_policy *policy = load(policy_text);

    return (struct run){policy,
                        {policy, &layout, .history = asb_history_new(),
                         .parent = parent ? &parent->context : NULL}};
}

static void end(struct run *run)
{
    asb_history_free(&run->context.history);
    asb_policy_free(&run->policy);
}

static struct asb_judgement call(const struct run *run, const char *tool, unsigned facts)
{
    struct asb_action action = {ASB_ACTION_TOOL_CALL, tool, NULL, facts, 1000};
    struct asb_judgement judgement;

    asb_history_decide(&run->context, &action, &judgement);
    return judgement;
}

/* Each racer is a child run, and takes from its own count before it tries its parent's. */
static void race_children(const struct run *parent, unsigned tries, atomic_uint *shared)
{
    for (int i = 0; i < RACERS; i++) {
        ASB_AUTO(end)
        struct run child = start("rules: [{id: own, effect: deny, action: tool.call, when: "
                                 "{count: 1000000}}]",
                                 parent);

        if (fork() > 0)
            continue;
        for (shared[0]++; shared[0] < RACERS;)
            continue;
        for (unsigned try = 0; try < tries; try++)
            shared[1] += call(&child, "t", 0).decision.verdict == ASB_VERDICT_ALLOW;
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

static void racing_children_never_exceed_their_parents_count(void **state)
{
    static const struct {
        const char *count;
        unsigned limit;
    } counts[] = {{"60000", 60000}, {"{at_least: 1000, window_seconds: 60}", 1000}};
    atomic_uint *shared =
        mmap(NULL, 2 * sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char text[256];

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(counts); i++) {
        snprintf(text, sizeof text,
                 "rules: [{id: a, effect: deny, action: tool.call, when: {count: %s}}]",
                 counts[i].count);
        ASB_AUTO(end) struct run parent = start(text, NULL);

        shared[0] = shared[1] = 0;
        race_children(&parent, counts[i].limit, shared);
        assert_int_equal(shared[1], counts[i].limit);
        assert_int_equal(call(&parent, "t", 0).decision.verdict, ASB_VERDICT_DENY);
    }
    munmap(shared, 2 * sizeof *shared);
}

/* The race at its worst: another run takes the last one between this one's decision and claim. */
static void a_claim_that_loses_leaves_nothing_behind(void **state)
{
    ASB_AUTO(end)
    struct run parent = start(
        "rules: [{id: a, effect: deny, action: tool.call, target: t, when: {count: 1}}]", NULL);
    ASB_AUTO(end)
    struct run child =
        start("rules:\n"
              "- {id: a, effect: deny, action: tool.call, when: {count: 1}}\n"
              "- {id: b, effect: deny, action: tool.call, when: {count: {at_least: 1, "
              "window_seconds: 9}}}\n"
              "- {id: c, effect: deny, action: tool.call, when: {after: {action: tool.call}}}\n",
              &parent);
    struct asb_action action = {ASB_ACTION_TOOL_CALL, "t", .time = 1000};
    struct asb_recalls recalls;

    (void)state;
    assert_int_equal(asb_decide_recalling(&child.context, &action, &recalls).verdict,
                     ASB_VERDICT_ALLOW);
    assert_int_equal(call(&parent, "t", 0).decision.verdict, ASB_VERDICT_ALLOW);
    assert_false(asb_cells_claim(&child.context, &recalls, action.time));
    assert_int_equal(call(&child, "other", 0).decision.verdict, ASB_VERDICT_ALLOW);
    assert_int_equal(call(&child, "other", 0).decision.verdict, ASB_VERDICT_DENY);
}

static void the_outermost_hold_is_the_one_to_answer(void **state)
{
    static const char holding[] =
        "rules: [{id: a, effect: approve, action: tool.call, contain: stop, when: {count: 1}},"
        " {id: b, effect: deny, action: tool.call, target: never}]";
    ASB_AUTO(end) struct run parent = start(holding, NULL);
    ASB_AUTO(end) struct run child = start(holding, &parent);

    (void)state;
    assert_int_equal(call(&child, "t", 0).decision.verdict, ASB_VERDICT_ALLOW);
    struct asb_decision held = call(&child, "t", 0).decision;
    struct asb_decision refused = call(&child, "t", ASB_FACT_UNAPPROVED).decision;

    assert_true(asb_decision_holds(&held));
    assert_ptr_equal(asb_decision_context(&child.context, &held), &parent.context);
    assert_int_equal(held.contain, ASB_RESPOND_REPORT);
    assert_int_equal(refused.finding, ASB_FINDING_APPROVAL);
    assert_int_equal(refused.contain, ASB_RESPOND_STOP);
    assert_int_equal(call(&child, "t", ASB_FACT_APPROVED).decision.verdict, ASB_VERDICT_ALLOW);
    assert_int_equal(call(&child, "never", ASB_FACT_APPROVED).decision.verdict, ASB_VERDICT_DENY);
}

static void the_outermost_containment_is_the_one_to_carry_out(void **state)
{
    ASB_AUTO(end)
    struct run parent = start("rules: [{id: a, effect: deny, action: tool.call, contain: stop}]\n"
                              "anomalies: {privilege_escalation: {threshold: 1, respond: stop}}",
                              NULL);
    ASB_AUTO(end)
    struct run child = start("rules: [{id: a, effect: deny, action: tool.call, contain: revoke}]\n"
                             "anomalies: {privilege_escalation: {threshold: 1, respond: revoke}}",
                             &parent);
    struct asb_judgement judgement = call(&child, "t", 0);

    (void)state;
    assert_int_equal(judgement.decision.ancestor, 1);
    assert_int_equal(judgement.decision.contain, ASB_RESPOND_STOP);
    asb_history_decide(&child.context, &(struct asb_action){ASB_ACTION_HOST_CONTROL, "mount"},
                       &judgement);
    assert_int_equal(judgement.alert_count, 1);
    assert_int_equal(judgement.alerts[0].ancestor, 1);
}

static void write_random_policy(struct asb_buffer *out)
{
    asb_buffer_format(out, "mode: %s\nallowed_tools: %s\nrules:\n",
                      PICK("enforce", "enforce", "audit"), PICK("['*']", "['*']", "[a, b]"));
    for (unsigned i = next_random(4) + 1; i > 0; i--) {
        const char *effect = PICK("allow", "approve", "deny");
        bool allows = strcmp(effect, "allow") == 0;

        asb_buffer_format(
            out, "- {id: r%u, effect: %s, action: tool.call, target: '%s', %s: {%s}%s}\n", i,
            effect, PICK("a", "b", "c", "*"), allows ? "unless" : "when",
            PICK("count: 3", "count: {at_least: 2, window_seconds: 5}", "args: {n: {min: 2}}",
                 "after: {action: tool.call, target: a, args: {n: 1}, window_seconds: 4}"),
            allows ? "" : PICK("", ", unless: {after: {action: tool.call, target: b}}"));
    }
}

struct event {
    size_t run;
    struct asb_action action; /* as it would be recorded: with no `args` */
    struct asb_judgement judgement;
};

static void act(const struct run *runs, size_t count, int64_t time, struct event *event)
{
    ASB_AUTO(asb_query_release) struct asb_query query = {0};
    struct asb_wording wording = {ASB_ACTION_TOOL_CALL, PICK("a", "b", "c"),
                                  .args = PICK("{}", "{\"n\": 1}", "{\"n\": 2}")};

    event->run = next_random((unsigned)count);
    assert_int_equal(asb_query_make(&query, &wording, &error), 0);
    query.action.time = time;
    query.action.facts = next_random(2) ? ASB_FACT_APPROVED : 0;

    bool refused_above = false;
    for (size_t i = 0; i < event->run; i++) {
        struct asb_decision above = asb_decide(&runs[i].context, &query.action);

        refused_above |= !asb_decision_permits(&above);
    }
    asb_history_decide(&runs[event->run].context, &query.action, &event->judgement);
    assert_false(refused_above && asb_decision_permits(&event->judgement.decision));
    event->action = (struct asb_action){ASB_ACTION_TOOL_CALL,
                                        wording.target,
                                        NULL,
                                        query.action.facts,
                                        time,
                                        .args_sha256 = "hashed",
                                        .recalled = event->judgement.recalled};
}

/* Replays one run with nothing of the others' histories. Returns how often those were felt. */
static unsigned replay(const struct run *runs, size_t which, const struct event *events)
{
    ASB_AUTO(asb_history_free) struct asb_history *history = asb_history_new();
    struct asb_context contexts[3];
    unsigned outside = 0;

    for (size_t i = 0; i <= which; i++)
        contexts[i] =
            (struct asb_context){runs[i].policy, &layout, .history = i == which ? history : NULL,
                                 .parent = i ? &contexts[i - 1] : NULL};
    for (const struct event *event = events; event < events + STEPS; event++) {
        const struct asb_decision *decision = &event->judgement.decision;
        struct asb_judgement again;

        if (event->run != which)
            continue;
        enum asb_recollection recollection =
            asb_history_replay(&contexts[which], &event->action, &again);

        assert_int_not_equal(recollection, ASB_RECALLED_WRONG);
        assert_int_equal(again.decision.verdict, decision->verdict);
        assert_int_equal(again.decision.ancestor, decision->ancestor);
        assert_ptr_equal(again.decision.pattern, decision->pattern);
        outside += recollection == ASB_RECALLED_OUTSIDE;
    }
    return outside;
}

static void no_child_outdoes_an_ancestor_and_each_run_replays_alone(void **state)
{
    static struct event events[STEPS];
    unsigned outside = 0;

    (void)state;
    for (int round = 0; round < 150; round++) {
        struct run runs[3];
        size_t count = 1 + next_random(ASB_COUNT(runs));

        for (size_t i = 0; i < count; i++) {
            ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

            write_random_policy(&text);
            runs[i] = start(text.data, i ? &runs[i - 1] : NULL);
        }
        for (int64_t step = 0; step < STEPS; step++)
            act(runs, count, 1000 * step + next_random(1500), &events[step]);
        for (size_t i = 0; i < count; i++) {
            unsigned felt = replay(runs, i, events);

            assert_true(count > 1 || felt == 0);
            outside += felt;
        }
        for (size_t i = 0; i < count; i++)
            end(&runs[i]);
    }
    assert_true(outside > 100);
}

static void a_record_that_forgets_or_invents_is_caught(void **state)
{
    ASB_AUTO(end)
    struct run run =
        start("rules: [{id: a, effect: deny, action: tool.call, when: {count: 1}}]", NULL);
    static const struct {
        const char *recalled;
        enum asb_recollection expected;
    } records[] = {
        {"1", ASB_RECALLED_OUTSIDE}, {NULL, ASB_RECALLED_SAME}, {"1", ASB_RECALLED_SAME},
        {NULL, ASB_RECALLED_WRONG},  {"3", ASB_RECALLED_WRONG}, {"1/x", ASB_RECALLED_WRONG},
    };
    struct asb_judgement judgement;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(records); i++) {
        struct asb_action action = {ASB_ACTION_TOOL_CALL, "t", .recalled = records[i].recalled};

        assert_int_equal(asb_history_replay(&run.context, &action, &judgement),
                         records[i].expected);
    }
}

static void write_name(char *out, size_t size, enum asb_action_kind kind, bool wild)
{
    const char *one =
        wild ? PICK("git", "Ab", "*", "gi*", "*b", "?b", "[ag]*") : PICK("git", "ab", "Ab");
    const char *two = wild ? PICK("ab", "*", "a*") : PICK("ab", "a");

    if (kind == ASB_ACTION_NET_CONNECT)
        snprintf(out, size, "%s%s%s", wild ? PICK("", "*.") : PICK("", "x.", "x.y."),
                 PICK("ab.test", "AB.Test", "b.test"), PICK("", ":80"));
    else
        snprintf(out, size, "%s%s%s%s", PICK("", "", "/", "./", "a/"), one,
                 kind == ASB_ACTION_FILE_WRITE ? PICK("/", ".", "") : PICK(" ", "-", ""), two);
}

static void the_index_hides_no_rule(void **state)
{
    static const enum asb_action_kind kinds[] = {ASB_ACTION_FILE_WRITE, ASB_ACTION_PROCESS_EXEC,
                                                 ASB_ACTION_NET_CONNECT, ASB_ACTION_TOOL_CALL};
    unsigned matches[ASB_ACTION_KIND_COUNT] = {0};
    char name[64];
    char text[256];

    (void)state;
    for (unsigned round = 0; round < 400; round++) {
        enum asb_action_kind kind = kinds[round % ASB_COUNT(kinds)];

        write_name(name, sizeof name, kind, true);
        snprintf(text, sizeof text, "rules: [{id: a, effect: deny, action: %s, target: '%s'}]",
                 asb_action_name(kind), name);
        ASB_AUTO(end) struct run run = start(text, NULL);

        for (int i = 0; i < 50; i++) {
            ASB_AUTO(asb_query_release) struct asb_query query = {0};
            struct asb_trial trial = {&run.context, &query.action, &(struct asb_recall){0}};

            write_name(name, sizeof name, kind, false);
            if (asb_query_make(&query, &(struct asb_wording){kind, name, WORKSPACE}, &error) < 0)
                continue;
            query.action.facts |= next_random(4) ? 0 : ASB_FACT_LINK;
            asb_trial_describe(&trial, query.action.target, &trial.subject, trial.room);
            bool matched =
                asb_targets_match(&run.policy->conduct->rules.rules[0].targets, &trial.subject);

            if (matched != (asb_trial_restriction(&trial) != NULL))
                fail_msg("%s, for %s", text, name);
            matches[kind] += matched;
        }
    }
    for (size_t i = 0; i < ASB_COUNT(kinds); i++)
        assert_true(matches[kinds[i]] > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racing_children_never_exceed_their_parents_count),
        cmocka_unit_test(a_claim_that_loses_leaves_nothing_behind),
        cmocka_unit_test(the_outermost_hold_is_the_one_to_answer),
        cmocka_unit_test(the_outermost_containment_is_the_one_to_carry_out),
        cmocka_unit_test(no_child_outdoes_an_ancestor_and_each_run_replays_alone),
        cmocka_unit_test(a_record_that_forgets_or_invents_is_caught),
        cmocka_unit_test(the_index_hides_no_rule),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
