#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/policy_context.h"
#include "decide/firewall.h"
#include "decide/rules.h"
#include "run/survey.h"

#include <jansson.h>
#include <string.h>

enum {
    POLICY,
    PROFILE,
    ROOT,
    JSON,
    BATCH,
};

enum {
    /* Room for the longest shell text with every byte escaped. */
    LINE_BYTES_MAX = 8 << 20,
    READ_BYTES = 64 << 10,
};

#define UTF8_BOM "\xef\xbb\xbf"

static const struct asb_option options[] = {
    [POLICY] = {"policy", "FILE", "the policy to judge by"},
    [PROFILE] = {"profile", "NAME", "as for exec", ASB_OPTION_REPEATED},
    [ROOT] = {"root", "DIR", "the workspace"},
    [JSON] = {"json", NULL, "answer in JSON"},
    [BATCH] = {"batch", NULL, "answer each {\"cmd\": TEXT} line of stdin with a line of JSON"},
    {0},
};

struct inspector {
    struct asb_policy_context loaded;
    struct asb_survey survey;
    struct asb_context context;
    char folder[PATH_MAX];
};

struct batch {
    const struct inspector *inspector;
    struct asb_buffer line;
    struct asb_buffer out;
    size_t number;
    int exit_code; /* the worst so far */
};

static int open_inspector(struct inspector *inspector, const struct asb_arguments *arguments,
                          struct asb_error *error)
{
    struct asb_policy_context *loaded = &inspector->loaded;
    int result = asb_policy_context_open(loaded, arguments->options[ROOT],
                                         arguments->options[POLICY], error);

    loaded->request.profiles = &arguments->repeated[PROFILE];
    if (result == 0)
        result = asb_policy_context_use_state(loaded, error);
    if (result == 0)
        result = asb_policy_context_load(loaded, error);
    if (result == 0)
        result = asb_layout_survey(&loaded->place, &loaded->state, loaded->policy,
                                   &inspector->survey, error);
    if (result < 0)
        return result;
    inspector->context = (struct asb_context){loaded->policy, &inspector->survey.layout};
    if (!getcwd(inspector->folder, sizeof inspector->folder) ||
        !asb_path_below(inspector->folder, loaded->place.workspace))
        memcpy(inspector->folder, loaded->place.workspace, sizeof inspector->folder);
    return 0;
}

static void release_inspector(struct inspector *inspector)
{
    asb_survey_release(&inspector->survey);
    asb_policy_context_release(&inspector->loaded);
}

static int exit_code_of(const struct asb_firewall_answer *answer)
{
    if (asb_decision_holds(&answer->decision))
        return ASB_EXIT_UNSURE;
    return asb_decision_permits(&answer->decision) ? ASB_EXIT_OK : ASB_EXIT_REFUSED;
}

static void add_json(struct asb_buffer *out, const struct asb_firewall_answer *answer)
{
    const struct asb_decision *decision = &answer->decision;
    const char *parsed = answer->parsed ? "true" : "false";

    asb_buffer_format(out, "{\"decision\":\"%s\"",
                      asb_verdict_name(decision->waived ? ASB_VERDICT_ALLOW : decision->verdict));
    if (decision->verdict == ASB_VERDICT_ALLOW) {
        asb_buffer_format(
            out, ",\"rule\":null,\"reason\":\"nothing in it is refused\",\"parsed\":%s}\n", parsed);
        return;
    }
    if (decision->verdict == ASB_VERDICT_APPROVE)
        asb_buffer_add_text(out, ",\"rule\":null");
    else
        asb_policy_json_text(out, "rule", asb_finding_kind(decision->finding)->id);
    asb_policy_json_text(out, "reason", answer->reason);
    asb_buffer_format(out, ",\"parsed\":%s,\"waived\":%s", parsed,
                      decision->waived ? "true" : "false");
    asb_policy_json_text(out, "target", answer->target);
    asb_policy_json_text(out, "key", decision->rule);
    if (decision->pattern)
        asb_policy_json_text(out, "pattern", decision->pattern);
    if (decision->origin.file) {
        asb_buffer_format(out, ",\"origin\":{\"line\":%u", decision->origin.line);
        asb_policy_json_text(out, "file", decision->origin.file);
        asb_buffer_add_byte(out, '}');
    }
    asb_buffer_format(out, ",\"span\":{\"start\":%zu,\"end\":%zu}}\n", answer->start, answer->end);
}

static void add_line(struct asb_buffer *out, const char *label, const char *text)
{
    asb_buffer_format(out, "  %-8s", label);
    asb_text_printable(out, text);
}

static void add_readable(struct asb_buffer *out, const char *text,
                         const struct asb_firewall_answer *answer)
{
    const struct asb_decision *decision = &answer->decision;
    const struct asb_finding_kind *finding = asb_finding_kind(decision->finding);

    if (decision->verdict == ASB_VERDICT_ALLOW) {
        asb_buffer_add_text(out, "allowed\n");
        return;
    }
    if (decision->verdict == ASB_VERDICT_APPROVE)
        asb_buffer_format(out, "needs approval%s\n\n",
                          decision->waived ? ", but not in audit mode" : "");
    else
        asb_buffer_format(out, "%s: %s %s (%s)\n\n",
                          decision->waived ? "allowed only by audit mode" : "denied", finding->id,
                          finding->name, asb_level_name(finding->level));
    asb_firewall_point(out, "    ", text, strlen(text), answer);
    add_line(out, "why:", answer->reason);
    if (answer->kind != ASB_ACTION_PROCESS_EXEC || !asb_rule_explanation(decision->rule)) {
        asb_buffer_add_byte(out, '\n');
        add_line(out, "what:", answer->target);
    }
    asb_buffer_add_byte(out, '\n');
    add_line(out, "rule:", decision->rule);
    if (decision->origin.file) {
        asb_buffer_add_text(out, " at ");
        asb_text_printable(out, decision->origin.file);
        asb_buffer_format(out, ":%u", decision->origin.line);
    }
    if (strcmp(decision->rule, ASB_RULE_SHELL) == 0)
        asb_buffer_format(out, " (%s)", asb_rule_explanation(decision->rule));
    asb_buffer_add_byte(out, '\n');
}

/* It says "deny" too, so that a reader who looks no further fails closed. */
static void add_error(struct batch *batch, const char *message)
{
    asb_buffer_add_text(&batch->out, "{\"decision\":\"deny\",\"rule\":null");
    asb_policy_json_text(&batch->out, "reason", message);
    asb_buffer_add_text(&batch->out, ",\"parsed\":false");
    asb_policy_json_text(&batch->out, "error", message);
    asb_buffer_format(&batch->out, ",\"line\":%zu}\n", batch->number);
    batch->exit_code = ASB_EXIT_USAGE;
}

/* The one member called "cmd", in any letter case. */
static const json_t *find_command(json_t *request)
{
    const json_t *command = NULL;
    const char *key;
    json_t *value;

    json_object_foreach(request, key, value)
    {
        if (strcasecmp(key, "cmd") != 0)
            continue;
        if (command)
            return NULL;
        command = value;
    }
    return command;
}

static void answer_request(struct batch *batch, const char *line, size_t length)
{
    const struct inspector *inspector = batch->inspector;
    json_error_t fault;
    json_t *request = json_loadb(
        line, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);
    const json_t *command = find_command(request);

    if (!request) {
        struct asb_error error;

        asb_fail(&error, EINVAL, "the line is not a JSON object: column %d: %s", fault.column,
                 fault.text);
        add_error(batch, error.message);
    } else if (!json_is_string(command)) {
        add_error(batch, "the line must be an object with one string called \"cmd\"");
    } else {
        struct asb_firewall_answer answer;

        asb_firewall_text(&inspector->context, inspector->folder, json_string_value(command),
                          json_string_length(command), &answer);
        add_json(&batch->out, &answer);
        if (batch->exit_code == ASB_EXIT_OK ||
            (batch->exit_code == ASB_EXIT_UNSURE && exit_code_of(&answer) == ASB_EXIT_REFUSED))
            batch->exit_code = exit_code_of(&answer);
    }
    json_decref(request);
}

static void answer_line(struct batch *batch)
{
    const char *line = asb_buffer_text(&batch->line);
    size_t start = asb_text_starts(line, UTF8_BOM) ? strlen(UTF8_BOM) : 0;

    batch->number++;
    start += strspn(line + start, " \t\r");
    if (asb_buffer_status(&batch->line) < 0)
        add_error(batch, "the line is longer than 8 MiB");
    else if (memchr(line, '\0', batch->line.length))
        add_error(batch, "the line holds a NUL byte; if the input is UTF-16, save it as UTF-8");
    else if (start < batch->line.length)
        answer_request(batch, line + start, batch->line.length - start);
    asb_buffer_truncate(&batch->line, 0);
}

static void take_bytes(struct batch *batch, const char *bytes, size_t length)
{
    for (const char *end; (end = memchr(bytes, '\n', length)); bytes = end + 1) {
        asb_buffer_add(&batch->line, bytes, (size_t)(end - bytes));
        answer_line(batch);
        length -= (size_t)(end + 1 - bytes);
    }
    asb_buffer_add(&batch->line, bytes, length);
}

static void release_batch(struct batch *batch)
{
    asb_buffer_release(&batch->line);
    asb_buffer_release(&batch->out);
}

/* Answers are written before each read, so a caller may wait for one before it sends more. */
static int run_batch(const struct inspector *inspector)
{
    ASB_AUTO(release_batch) struct batch batch = {inspector, .line.limit = LINE_BYTES_MAX};
    char bytes[READ_BYTES];
    ssize_t length;

    do {
        length = TEMP_FAILURE_RETRY(read(STDIN_FILENO, bytes, sizeof bytes));
        if (length < 0) {
            asb_cli_say("cannot read standard input: %s", strerror(errno));
            return ASB_EXIT_USAGE;
        }
        if (length > 0)
            take_bytes(&batch, bytes, (size_t)length);
        else
            answer_line(&batch);
        if (asb_cli_print(&batch.out, ASB_EXIT_OK) != ASB_EXIT_OK)
            return ASB_EXIT_USAGE;
        asb_buffer_truncate(&batch.out, 0);
    } while (length > 0);
    return batch.exit_code;
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(release_inspector) struct inspector inspector = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    const char *text = arguments->operands[0];
    struct asb_firewall_answer answer;
    struct asb_error error;

    if (!text == !arguments->options[BATCH]) {
        asb_cli_say("give either the shell text, as one quoted argument, or --batch; see "
                    "'agent-sandbox inspect --help'");
        return ASB_EXIT_USAGE;
    }
    if (open_inspector(&inspector, arguments, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (!text)
        return run_batch(&inspector);

    asb_firewall_text(&inspector.context, inspector.folder, text, strlen(text), &answer);
    if (arguments->options[JSON])
        add_json(&out, &answer);
    else
        add_readable(&out, text, &answer);
    return asb_cli_print(&out, exit_code_of(&answer));
}

const struct asb_verb asb_verb_inspect = {
    .name = "inspect",
    .operands = "[\"SHELL TEXT\"]",
    .summary = "decide whether the policy allows some shell text, without running it",
    .options = options,
    .most = 1,
    .run = run,
};
