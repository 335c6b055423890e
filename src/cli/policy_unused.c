#include "cli/verbs.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/policy_runs.h"
#include "learn/unused.h"
#include "report/wording.h"

#include <string.h>

enum {
    KEY,
    JSON,
};

static const struct asb_option options[] = {
    [KEY] = {"key", "PUB", "trust this public key, in place of your own"},
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static size_t count_grants(const struct asb_policy_grants *grants, enum asb_grant_use use)
{
    size_t count = 0;

    for (size_t i = 0; i < grants->count; i++)
        count += grants->items[i].use == use;
    return count;
}

static void describe(struct asb_buffer *out, const struct asb_policy_grants *grants, size_t runs)
{
    size_t unknown = count_grants(grants, ASB_GRANT_UNKNOWN);

    for (size_t i = 0; i < grants->count; i++) {
        const struct asb_policy_grant *grant = &grants->items[i];

        if (grant->use != ASB_GRANT_UNUSED)
            continue;
        asb_text_printable(out, grant->origin.file);
        if (grant->origin.line > 0)
            asb_buffer_format(out, ":%u", grant->origin.line);
        asb_buffer_format(out, ": %s \"", grant->key);
        asb_text_printable(out, grant->text);
        asb_buffer_add_text(out, "\"\n");
    }
    asb_buffer_format(out, "%zu of ", count_grants(grants, ASB_GRANT_UNUSED));
    asb_wording_count(out, grants->count - unknown, "grant", "grants");
    asb_buffer_add_text(out, " unused in ");
    asb_wording_count(out, runs, "run", "runs");
    asb_buffer_add_text(
        out, unknown ? "; allowed_env is not checked, since reading a variable leaves no record\n"
                     : "\n");
}

static void add_json(struct asb_buffer *out, const char *name,
                     const struct asb_policy_grants *grants, enum asb_grant_use use)
{
    asb_json_raw(out, name, "[");
    for (size_t i = 0; i < grants->count; i++) {
        const struct asb_policy_grant *grant = &grants->items[i];

        if (grant->use != use)
            continue;
        asb_json_raw(out, NULL, "{");
        asb_json_text(out, "key", grant->key);
        asb_json_text(out, "entry", grant->text);
        asb_json_text(out, "file", grant->origin.file);
        asb_json_integer(out, "line", grant->origin.line);
        asb_buffer_add_byte(out, '}');
    }
    asb_buffer_add_byte(out, ']');
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_policy_runs_release) struct asb_policy_runs runs = {0};
    ASB_AUTO(asb_policy_grants_release) struct asb_policy_grants grants = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *file = arguments->operands[0];
    struct asb_error error;

    /* Its entries are told from the built-in ones by the name of their origin. */
    if (strcmp(file, ASB_DEFAULT_PROFILE) == 0)
        file = "./" ASB_DEFAULT_PROFILE;
    int result =
        asb_policy_runs_open(&runs, arguments->operands + 1, arguments->options[KEY], file, &error);
    if (result == 0)
        result = asb_policy_grants_survey(runs.policy, &runs.request, runs.records, runs.count,
                                          &grants, &error);
    if (result < 0)
        return asb_policy_runs_fail(&error, result);

    int exit_code = asb_policy_runs_conclude(&runs);
    if (arguments->options[JSON]) {
        asb_json_raw(&text, NULL, "{");
        add_json(&text, "unused", &grants, ASB_GRANT_UNUSED);
        add_json(&text, "used", &grants, ASB_GRANT_USED);
        add_json(&text, "unchecked", &grants, ASB_GRANT_UNKNOWN);
        asb_policy_runs_json(&text, &runs);
        asb_buffer_add_text(&text, "}\n");
    } else {
        describe(&text, &grants, runs.count);
    }
    return asb_cli_print(&text, exit_code);
}

const struct asb_verb asb_verb_policy_unused = {
    .name = "policy unused",
    .operands = "FILE RUN...",
    .summary = "list the grants of a policy that none of these runs used",
    .options = options,
    .least = 2,
    .most = -1,
    .run = run,
};
