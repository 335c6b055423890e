#include "decide/cases.h"

#include "base/json.h"
#include "base/path.h"
#include "decide/history.h"
#include "decide/query.h"
#include "policy/cases.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

/* Any moment will do that is later than the longest seconds_ago. */
#define NOW (INT64_C(1) << 42)

struct runner {
    const struct asb_case *test;
    struct asb_context context;
    struct asb_judgement judgement;
    struct asb_list *failures;
    struct asb_error *error;
};

/* YAML's scalars reach us as text. What reads as a JSON number, true or false is taken for one. */
static void add_value(struct asb_buffer *out, const char *name, const struct asb_node *node)
{
    bool mapping = node->kind == ASB_NODE_MAPPING;
    json_auto_t *scalar = node->text ? json_loads(node->text, JSON_DECODE_ANY, NULL) : NULL;

    if (node->kind == ASB_NODE_NULL)
        asb_json_raw(out, name, "null");
    else if (json_is_number(scalar) || json_is_boolean(scalar))
        asb_json_raw(out, name, node->text);
    else if (node->kind == ASB_NODE_SCALAR)
        asb_json_text(out, name, node->text);
    if (!mapping && node->kind != ASB_NODE_LIST)
        return;
    asb_json_raw(out, name, mapping ? "{" : "[");
    for (size_t i = 0; i < node->count; i += 1 + mapping)
        add_value(out, mapping ? node->children[i]->text : NULL, node->children[i + mapping]);
    asb_buffer_add_byte(out, mapping ? '}' : ']');
}

static int make_query(const struct runner *runner, const struct asb_case_action *given,
                      struct asb_query *query)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer args = {0};
    const struct asb_layout *layout = runner->context.layout;
    struct asb_wording wording = {given->kind,  given->target,           layout->workspace,
                                  layout->home, .method = given->method, given->program};

    if (given->args && given->args->kind == ASB_NODE_SCALAR)
        asb_buffer_add_text(&args, given->args->text);
    else if (given->args)
        add_value(&args, NULL, given->args);
    wording.args = given->args ? asb_buffer_text(&args) : NULL;

    int result = asb_query_make(query, &wording, runner->error);
    query->action.time = NOW - (int64_t)given->seconds_ago * 1000;
    return result < 0 ? asb_fail_from(runner->error, result, given->origin) : 0;
}

/* Returns 1, as the test has failed. */
static int report(const struct runner *runner, const struct asb_case_action *given,
                  const char *expected)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer reason = {0};
    const struct asb_decision *decision = &runner->judgement.decision;
    const char *name = runner->test->name;

    asb_decision_explain(&reason, decision);
    if (asb_list_format(runner->failures, "%s:%u: %s%s%s %s: expected %s, got %s: %s",
                        given->origin.file, given->origin.line, name ? name : "", name ? ": " : "",
                        asb_action_name(given->kind), given->target, expected,
                        asb_verdict_name(decision->verdict), asb_buffer_text(&reason)) < 0)
        return asb_fail_system(runner->error, ENOMEM, "cannot run the tests");
    return 1;
}

/* One that is refused leaves no mark, and the test would then show nothing. */
static int take_earlier(struct runner *runner, const struct asb_case_action *given)
{
    ASB_AUTO(asb_query_release) struct asb_query query = {0};
    int result = make_query(runner, given, &query);

    query.action.facts |= ASB_FACT_APPROVED;
    for (uint64_t i = 0; result == 0 && i < given->times; i++) {
        asb_history_decide(&runner->context, &query.action, &runner->judgement);
        if (!asb_decision_permits(&runner->judgement.decision))
            result = report(runner, given, "an earlier action that goes ahead");
    }
    return result;
}

static enum asb_response gravest_response(const struct asb_judgement *judgement)
{
    enum asb_response response = judgement->decision.contain;

    for (size_t i = 0; i < judgement->alert_count; i++)
        if (judgement->alerts[i].contain > response)
            response = judgement->alerts[i].contain;
    return response;
}

static int take_last(struct runner *runner)
{
    static const enum asb_verdict verdicts[] = {
        [ASB_EFFECT_ALLOW] = ASB_VERDICT_ALLOW,
        [ASB_EFFECT_APPROVE] = ASB_VERDICT_APPROVE,
        [ASB_EFFECT_DENY] = ASB_VERDICT_DENY,
    };
    ASB_AUTO(asb_query_release) struct asb_query query = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer expected = {0};
    const struct asb_case *test = runner->test;
    const struct asb_decision *decision = &runner->judgement.decision;
    int result = make_query(runner, &test->action, &query);

    if (result < 0)
        return result;
    asb_history_decide(&runner->context, &query.action, &runner->judgement);
    enum asb_response response = gravest_response(&runner->judgement);
    bool by_rule = !test->rule || strcasecmp(test->rule, decision->rule) == 0 ||
                   (decision->pattern && strcasecmp(test->rule, decision->pattern) == 0);
    bool responds = !test->expects_response || response == test->contain;

    if (decision->verdict == verdicts[test->expect] && by_rule && responds)
        return 0;
    asb_buffer_add_text(&expected, asb_verdict_name(verdicts[test->expect]));
    if (test->rule)
        asb_buffer_format(&expected, " by %s", test->rule);
    if (!responds)
        asb_buffer_format(&expected, " with %s (not %s)", asb_response_name(test->contain),
                          asb_response_name(response));
    return report(runner, &test->action, asb_buffer_text(&expected));
}

static int run_case(struct runner runner)
{
    ASB_AUTO(asb_history_free) struct asb_history *history = asb_history_new();
    const struct asb_case *test = runner.test;
    struct asb_identity identity = {.lineage = test->names[ASB_ROLE_AGENT]};
    int result = 0;

    if (!history)
        return asb_fail_system(runner.error, ENOMEM, "cannot run the tests");
    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++)
        identity.names[role] = (struct asb_name){
            test->names[role], test->claimed ? ASB_PROOF_CLAIMED : ASB_PROOF_GRANT};
    if (identity.lineage)
        identity.names[ASB_ROLE_AGENT].text = asb_path_name(identity.lineage);
    runner.context.identity = &identity;
    runner.context.history = history;
    for (size_t i = 0; result == 0 && i < test->earlier_count; i++)
        result = take_earlier(&runner, &test->earlier[i]);
    return result == 0 ? take_last(&runner) : result;
}

int asb_cases_run(const struct asb_policy *policy, struct asb_list *failures,
                  struct asb_error *error)
{
    const struct asb_setting *tests = &policy->settings->of[ASB_KEY_TESTS];
    const struct asb_layout layout = {policy->workspace, policy->home};
    struct asb_policy enforced = *policy;
    struct asb_case test;
    int result = 0;

    enforced.mode = ASB_MODE_ENFORCE;
    for (size_t i = 0; result >= 0 && i < tests->count; i++) {
        result = asb_case_read(&test, tests->entries[i].node, error);
        if (result == 0)
            result =
                run_case((struct runner){&test, {&enforced, &layout}, .failures = failures, error});
    }
    return result < 0 ? result : (int)tests->count;
}
