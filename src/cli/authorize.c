/* One question to the decision function: asked here, or inside a run put to its supervisor. */
#include "cli/verbs.h"

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/policy_context.h"
#include "decide/rules.h"
#include "policy/plan.h"
#include "run/control_client.h"
#include "run/environment.h"
#include "run/mandate.h"
#include "run/rehearsal.h"
#include "run/survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ACTION,
    TARGET,
    ARGS,
    METHOD,
    JSON,
    POLICY, /* those from here on describe a run, and inside one have no effect */
    PROFILE,
    ROOT,
    PLAN,
    GRANT,
    TRUST,
    ID_TOKEN,
    PROGRAM,
    NAMES, /* one for each role */
};

static const struct asb_option options[] = {
    [ACTION] = {"action", "ACTION", "such as file.read, process.exec, http.request or tool.call"},
    [TARGET] = {"target", "TARGET", "a path, a command, a host, a URL or a tool's name"},
    [ARGS] = {"args", "JSON", "the arguments of a call, as an object"},
    [METHOD] = {"method", "METHOD", "the method of a request; else GET"},
    [JSON] = {"json", NULL, "answer in JSON"},
    [POLICY] = {"policy", "FILE", "the policy; else the default, narrowed by agent-policy.yaml"},
    [PROFILE] = {"profile", "NAME", "a built-in profile to add", ASB_OPTION_REPEATED},
    [ROOT] = {"root", "FOLDER", "the workspace"},
    [PLAN] = {"plan", "FILE", "the action must be part of this plan"},
    [GRANT] = {"grant", "FILE", "act under this grant; nothing is charged to it"},
    [TRUST] = {"trust", "PUB", "a key that may issue grants", ASB_OPTION_REPEATED},
    [ID_TOKEN] = {"id-token-file", "FILE", "prove the principal with this OIDC ID token"},
    [PROGRAM] = {"program", "PATH", "the executable that would take the action"},
    [NAMES + ASB_ROLE_PRINCIPAL] = {"principal", "NAME", "for whom the agent claims to act"},
    [NAMES + ASB_ROLE_AGENT] = {"agent", "NAME", "the agent's name"},
    [NAMES + ASB_ROLE_DEPLOYER] = {"deployer", "NAME", "who deployed the agent"},
    [NAMES + ASB_ROLE_PURPOSE] = {"purpose", "TEXT", "why it runs"},
    {0},
};

static int print_answer(const struct asb_answer *answer, bool json)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    bool allowed = strcmp(answer->decision, "allow") == 0;
    bool held = strcmp(answer->decision, "approve") == 0;

    if (json) {
        asb_answer_json(&out, answer);
    } else {
        asb_buffer_format(&out, "%s%s: ", answer->decision,
                          answer->waived ? ", but only in audit mode" : "");
        asb_text_printable(&out, answer->reason ? answer->reason : "no reason was given");
    }
    asb_buffer_add_byte(&out, '\n');
    return asb_cli_print(&out, allowed ? ASB_EXIT_OK : held ? ASB_EXIT_UNSURE : ASB_EXIT_REFUSED);
}

static void write_request(struct asb_buffer *out, const struct asb_query *query,
                          const struct asb_wording *wording)
{
    const struct asb_action *action = &query->action;
    bool is_url = action->kind == ASB_ACTION_HTTP_REQUEST;

    asb_json_raw(out, NULL, "{");
    asb_json_text(out, "request", "authorize");
    asb_json_text(out, "action", asb_action_name(action->kind));
    asb_json_text(out, "target", is_url && action->aliases ? query->alias : action->target);
    asb_json_text(out, "method", action->method);
    if (!is_url && action->aliases)
        asb_json_words(out, "aliases", action->aliases);
    if (action->arguments)
        asb_json_words(out, "argv", (const char *const *)query->argv.items);
    if (wording->args)
        asb_json_raw(out, "args", strchr(wording->args, '{'));
    asb_buffer_add_byte(out, '}');
}

static const char *member(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static int ask_supervisor(const struct asb_arguments *arguments, const struct asb_query *query,
                          const struct asb_wording *wording)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer request = {0};
    json_auto_t *reply = NULL;
    bool json = arguments->options[JSON];
    struct asb_error error;

    for (size_t i = POLICY; options[i].name; i++)
        if (arguments->options[i])
            asb_cli_say("--%s is ignored: inside a run, its supervisor decides", options[i].name);
    write_request(&request, query, wording);
    if (asb_inner_ask(&request, &reply, &error) < 0)
        return print_answer(&(struct asb_answer){"deny", error.message, ASB_RULE_SUPERVISOR}, json);

    const char *decision = member(reply, "decision");
    struct asb_answer answer = {
        .decision = decision && strcmp(decision, "allow") == 0 ? "allow" : "deny",
        .reason = member(reply, "reason"),
        .rule = member(reply, "rule"),
        .pattern = member(reply, "pattern"),
        .origin = member(reply, "origin"),
        .finding = member(reply, "finding"),
        .contain = member(reply, "contain"),
        .waived = json_is_true(json_object_get(reply, "waived")),
        .approved = json_is_true(json_object_get(reply, "approved")),
    };
    return print_answer(&answer, json);
}

/* All that a run would be started with. */
struct rehearsal {
    struct asb_policy_context loaded;
    struct asb_survey survey;
    struct asb_mandate mandate;
    struct asb_plan *plan;
};

static void release_rehearsal(struct rehearsal *rehearsal)
{
    asb_plan_free(&rehearsal->plan);
    asb_mandate_release(&rehearsal->mandate);
    asb_survey_release(&rehearsal->survey);
    asb_policy_context_release(&rehearsal->loaded);
}

static int open_mandate(struct rehearsal *rehearsal, const struct asb_arguments *arguments,
                        struct asb_error *error)
{
    const char *const *given = arguments->options;
    const struct asb_policy_context *loaded = &rehearsal->loaded;
    const struct asb_list *secrets = &rehearsal->mandate.secret_files;
    struct asb_mandate_request wanted = {
        .grant = given[GRANT], .trust = &arguments->repeated[TRUST], .id_token = given[ID_TOKEN]};

    memcpy(wanted.names, given + NAMES, sizeof wanted.names);
    wanted.planned_purpose = rehearsal->plan ? asb_plan_purpose(rehearsal->plan) : NULL;
    int result = asb_mandate_open(&rehearsal->mandate, &wanted, loaded->policy,
                                  &rehearsal->survey.layout, &loaded->state, error);
    for (size_t i = 0; result == 0 && i < secrets->count; i++)
        if (asb_list_add(&rehearsal->survey.layout.secrets, secrets->items[i]) < 0)
            result = asb_fail_system(error, ENOMEM, "cannot keep the grant");
    return result;
}

static int open_rehearsal(struct rehearsal *rehearsal, const struct asb_arguments *arguments,
                          struct asb_error *error)
{
    const char *const *given = arguments->options;
    struct asb_policy_context *loaded = &rehearsal->loaded;
    int result = asb_policy_context_open(loaded, given[ROOT], given[POLICY], error);

    loaded->request.profiles = &arguments->repeated[PROFILE];
    if (result == 0)
        result = asb_policy_context_survey(loaded, &rehearsal->survey, error);
    if (result == 0 && given[PLAN])
        result = asb_plan_load(given[PLAN], &loaded->request, &rehearsal->plan, error);
    return result < 0 ? result : open_mandate(rehearsal, arguments, error);
}

static int decide_here(const struct rehearsal *rehearsal, const struct asb_query *query,
                       const struct asb_wording *wording, bool json)
{
    ASB_AUTO(asb_answer_release) struct asb_answer answer = {0};
    const struct asb_mandate *mandate = &rehearsal->mandate;
    struct asb_context context = {rehearsal->loaded.policy, &rehearsal->survey.layout,
                                  &mandate->identity, mandate->grant, rehearsal->plan};

    asb_rehearsal_decide(&context, mandate, &rehearsal->loaded.state, query->action, wording,
                         &answer);
    return print_answer(&answer, json);
}

static int read_query(const struct asb_arguments *arguments, struct asb_wording *wording,
                      struct asb_query *query, struct asb_error *error)
{
    const char *const *given = arguments->options;

    wording->target = given[TARGET];
    wording->args = given[ARGS];
    wording->method = given[METHOD];
    wording->program = given[PROGRAM];
    return asb_rehearsal_read(query, given[ACTION], wording, error);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(release_rehearsal) struct rehearsal rehearsal = {0};
    ASB_AUTO(asb_query_release) struct asb_query query = {0};
    const struct asb_place *place = &rehearsal.loaded.place;
    bool inside = getenv(ASB_SOCKET_VARIABLE) || getenv(ASB_RUN_VARIABLE);
    const char *home = getenv("HOME");
    char folder[PATH_MAX];
    struct asb_wording wording = {.folder = folder, .home = home ? home : "/"};
    struct asb_error error;

    if (!arguments->options[ACTION] || !arguments->options[TARGET]) {
        asb_cli_say("give both --action and --target; see 'agent-sandbox authorize --help'");
        return ASB_EXIT_USAGE;
    }
    if (!inside && open_rehearsal(&rehearsal, arguments, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (!getcwd(folder, sizeof folder)) {
        asb_cli_say("cannot tell the current folder: %s", strerror(errno));
        return ASB_EXIT_USAGE;
    }
    if (!inside) {
        wording.folder = asb_path_below(folder, place->workspace) ? folder : place->workspace;
        wording.home = place->home;
    }
    if (read_query(arguments, &wording, &query, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (inside)
        return ask_supervisor(arguments, &query, &wording);
    return decide_here(&rehearsal, &query, &wording, arguments->options[JSON]);
}

const struct asb_verb asb_verb_authorize = {
    .name = "authorize",
    .operands = "",
    .summary = "decide one action: allow, deny, or ask a person; inside a run, its supervisor does",
    .options = options,
    .run = run,
};
