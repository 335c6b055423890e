/* The two verbs that act on an agent, in all its runs. */
#include "cli/verbs.h"

#include "base/json.h"
#include "base/text.h"
#include "run/contain_marks.h"
#include "run/control_client.h"

#include <errno.h>
#include <string.h>

enum {
    JSON
};

static const struct asb_option options[] = {
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static void add_mark(struct asb_buffer *out, const char *stored, bool json)
{
    static const char *const members[] = {"agent", "measure", "since", "reason"};
    json_auto_t *mark = json_loads(stored, 0, NULL);

    if (json)
        asb_json_raw(out, NULL, "{");
    for (size_t i = 0; i < ASB_COUNT(members); i++) {
        const char *value = json_string_value(json_object_get(mark, members[i]));

        if (json) {
            asb_json_text(out, members[i], value);
        } else {
            asb_buffer_add_text(out, i > 0 ? "  " : "");
            asb_text_printable(out, value ? value : "(damaged)");
        }
    }
    asb_buffer_add_text(out, json ? "}" : "\n");
}

static int list(const struct asb_state *state, bool json)
{
    ASB_AUTO(asb_list_release) struct asb_list marks = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct asb_error error;

    if (asb_marks_list(state, &marks, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    asb_buffer_add_text(&text, json ? "{\"contained\":[" : "");
    for (size_t i = 0; i < marks.count; i++)
        add_mark(&text, marks.items[i], json);
    asb_buffer_add_text(&text, json ? "]}\n" : "");
    if (marks.count == 0 && !json)
        asb_cli_say("no agent is quarantined or severed");
    return asb_cli_print(&text, ASB_EXIT_OK);
}

/* Tells the live runs, and reports that `agent` is now `status`, and what became of them. */
static int spread(const struct asb_state *state, const struct asb_arguments *arguments,
                  const char *status, const char *runs_are)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *agent = arguments->operands[0];
    struct asb_error error;
    int runs = asb_control_review(state, &error);

    if (runs < 0) {
        asb_fail_within(&error, runs, "%s is %s, but not every run has confirmed it", agent,
                        status);
        return asb_cli_fail(&error, ASB_EXIT_UNSURE);
    }
    if (arguments->options[JSON]) {
        asb_json_raw(&text, NULL, "{");
        asb_json_text(&text, "agent", agent);
        asb_json_flag(&text, status, true);
        asb_json_integer(&text, "runs", runs);
        asb_buffer_add_text(&text, "}\n");
    } else {
        asb_text_printable(&text, agent);
        asb_buffer_format(&text, " is %s; %d live run%s %s\n", status, runs, runs == 1 ? "" : "s",
                          runs_are);
    }
    return asb_cli_print(&text, ASB_EXIT_OK);
}

static int prepare(struct asb_state *state, const char *agent, struct asb_error *error)
{
    if (agent && (agent[0] == '\0' || strlen(agent) >= PATH_MAX))
        return asb_fail(error, EINVAL, "an agent's name is empty, or far too long");
    return asb_state_open(state, error);
}

static int quarantine(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    const char *agent = arguments->operands[0];
    struct asb_error error;

    if (prepare(&state, agent, &error) < 0 ||
        (agent && asb_mark_set(&state, ASB_RESPOND_QUARANTINE, agent, "by hand", &error) < 0))
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    return agent ? spread(&state, arguments, "quarantined", "frozen")
                 : list(&state, arguments->options[JSON] != NULL);
}

static int release(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    static const enum asb_response measures[] = {ASB_RESPOND_QUARANTINE, ASB_RESPOND_SEVER};
    const char *agent = arguments->operands[0];
    struct asb_error error;
    int result = prepare(&state, agent, &error);
    bool found = false;

    for (size_t i = 0; result >= 0 && i < ASB_COUNT(measures); i++) {
        result = asb_mark_clear(&state, measures[i], agent, &error);
        found |= result == 0;
    }
    if (result < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (found)
        return spread(&state, arguments, "released", "thawed");
    /* An earlier release may have been cut short before it told the runs. */
    if (asb_control_review(&state, &error) < 0)
        asb_cli_say("%s", error.message);
    asb_cli_say("%s is neither quarantined nor severed; 'agent-sandbox quarantine' lists who is",
                agent);
    return ASB_EXIT_REFUSED;
}

const struct asb_verb asb_verb_quarantine = {
    .name = "quarantine",
    .operands = "[AGENT]",
    .summary = "freeze an agent's runs and refuse its new ones; or list who is contained",
    .options = options,
    .most = 1,
    .run = quarantine,
};

const struct asb_verb asb_verb_release = {
    .name = "release",
    .operands = "AGENT",
    .summary = "let a quarantined or severed agent go on",
    .options = options,
    .least = 1,
    .most = 1,
    .run = release,
};
