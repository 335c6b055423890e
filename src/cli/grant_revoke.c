#include "cli/verbs.h"

#include "base/json.h"
#include "cli/grant_files.h"
#include "run/control_client.h"
#include "run/environment.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

/* Takes an id in either letter case. */
static bool read_id(const char *text, char id[ASB_LINK_ID_SIZE])
{
    if (strlen(text) != ASB_LINK_ID_SIZE - 1)
        return false;
    for (size_t i = 0; i < ASB_LINK_ID_SIZE; i++)
        id[i] = (char)tolower((unsigned char)text[i]);
    return asb_is_link_id(id);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_grant_context_release) struct asb_grant_context context;
    const char *operand = arguments->operands[0];
    char named[ASB_LINK_ID_SIZE];
    struct asb_error error;
    int result = asb_grant_context_open(&context, &error);

    /* The state folder there is a passing one, so it would only seem to work. */
    if (result == 0 && getenv(ASB_RUN_VARIABLE))
        result = asb_fail(&error, EINVAL,
                          "a grant cannot be revoked from inside a sandbox; run this outside");
    if (result == 0 && !read_id(operand, named))
        result = asb_grant_file_read(&context.given, operand, &context.site, &error);
    if (result < 0)
        return asb_grant_fail(result, &error);

    const struct asb_link *link = context.given.grant ? asb_grant_leaf(context.given.grant) : NULL;
    const char *id = link ? link->id : named;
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
