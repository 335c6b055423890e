#include "cli/verbs.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/policy_context.h"

#include <string.h>

enum {
    JSON
};

static const struct asb_option options[] = {
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_policy_context_release) struct asb_policy_context context = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *file = arguments->operands[0];
    struct asb_error error;

    if (asb_policy_context_open(&context, NULL, file, &error) < 0 ||
        asb_policy_context_use_state(&context, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    int result = asb_policy_trust(&context.request, &context.policy, &error);
    if (result < 0)
        return asb_cli_fail(&error, asb_policy_exit_code(result));

    if (strcmp(asb_path_name(file), ASB_POLICY_FILE) != 0)
        asb_cli_say("only %s is found without being named; use this one with --policy",
                    ASB_POLICY_FILE);
    if (arguments->options[JSON]) {
        asb_buffer_add_text(&text, "{\"trusted\":true");
        asb_policy_json_text(&text, "file", file);
        asb_policy_json_text(&text, "hash", context.policy->hash);
        asb_buffer_add_text(&text, "}\n");
    } else {
        asb_text_printable(&text, file);
        asb_buffer_add_text(&text, " is trusted until it, or a file that it extends, changes\n");
    }
    return asb_cli_print(&text, ASB_EXIT_OK);
}

const struct asb_verb asb_verb_policy_trust = {
    .name = "policy trust",
    .operands = "FILE",
    .summary = "let a workspace's policy, as it is now, widen access",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
