#include "cli/verbs.h"

#include "base/json.h"
#include "cli/grant_files.h"
#include "run/control_client.h"

enum {
    JSON
};

static const struct asb_option options[] = {
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static int report(const char *id, bool already, int ended, bool json)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (json) {
        asb_buffer_add_byte(&text, '{');
        asb_json_text(&text, "revoked", id);
        asb_json_flag(&text, "already", already);
        asb_json_integer(&text, "runs_ended", ended);
        asb_buffer_add_text(&text, "}\n");
    } else {
        asb_buffer_format(&text, "%s %s revoked, with all that was delegated from it", id,
                          already ? "was already" : "is");
        if (ended > 0)
            asb_buffer_format(&text, "; %d %s ended", ended, ended == 1 ? "run" : "runs");
        asb_buffer_add_byte(&text, '\n');
    }
    return asb_cli_print(&text, ASB_EXIT_OK);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_grant_context_release) struct asb_grant_context context;
    const char *operand = arguments->operands[0];
    struct asb_error error;
    int result = asb_grant_context_open(&context, &error);

    if (result == 0 && !asb_is_link_id(operand))
        result = asb_grant_file_read(&context.given, operand, &context.site, &error);
    if (result < 0)
        return asb_grant_fail(result, &error);

    const struct asb_link *link = context.given.grant ? asb_grant_leaf(context.given.grant) : NULL;
    const char *id = link ? link->id : operand;
    int already = asb_state_open(&context.state, &error);
    if (already == 0)
        already = asb_revoke(&context.state, id, link ? link->expires : 0, &error);
    if (already < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    int ended = asb_control_review(&context.state, &error);
    if (ended < 0) {
        asb_fail_within(&error, ended, "%s is revoked, but a run that holds it may live on", id);
        return asb_cli_fail(&error, ASB_EXIT_UNSURE);
    }
    return report(id, already, ended, arguments->options[JSON]);
}

const struct asb_verb asb_verb_grant_revoke = {
    .name = "grant revoke",
    .operands = "FILE_OR_ID",
    .summary = "withdraw a grant and all delegated from it, and end their runs",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
