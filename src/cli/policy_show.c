#include "cli/verbs.h"

#include "cli/policy_context.h"
#include "policy/render.h"

enum {
    ROOT,
    PROFILE,
    ALLOW_HOST,
    PUBLISH,
    MODE,
    FAIL_ON,
    JSON,
};

static const struct asb_option options[] = {
    [ROOT] = {"root", "DIR", "the workspace"},
    [PROFILE] = {"profile", "NAME", "as for exec", ASB_OPTION_REPEATED},
    [ALLOW_HOST] = {"allow-host", "HOST", "as for exec", ASB_OPTION_REPEATED},
    [PUBLISH] = {"publish", "PORT", "as for exec", ASB_OPTION_REPEATED},
    [MODE] = {"mode", "MODE", "as for exec"},
    [FAIL_ON] = {"fail-on", "LEVEL", "as for exec"},
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static void add_json(struct asb_buffer *out, const struct asb_policy *policy)
{
    asb_buffer_add_text(out, "{\"policy\":");
    asb_policy_render_json(out, policy);
    asb_buffer_add_text(out, ",\"origins\":");
    asb_policy_render_origins(out, policy);
    asb_policy_json_text(out, "hash", policy->hash);
    asb_policy_json_list(out, "files", &policy->files);
    asb_policy_json_list(out, "notices", &policy->notices);
    asb_buffer_add_text(out, "}\n");
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_policy_context_release) struct asb_policy_context context = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *file = arguments->operands[0];
    struct asb_error error;

    if (asb_policy_context_open(&context, arguments->options[ROOT], file, &error) < 0 ||
        (!file && asb_policy_context_use_state(&context, &error) < 0))
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    context.request.profiles = &arguments->repeated[PROFILE];
    context.request.allow_hosts = &arguments->repeated[ALLOW_HOST];
    context.request.publish = &arguments->repeated[PUBLISH];
    context.request.mode = arguments->options[MODE];
    context.request.fail_on = arguments->options[FAIL_ON];
    int result = asb_policy_context_load(&context, &error);
    if (result < 0)
        return asb_cli_fail(&error, asb_policy_exit_code(result));

    if (arguments->options[JSON])
        add_json(&text, context.policy);
    else
        asb_policy_render_yaml(&text, context.policy);
    return asb_cli_print(&text, ASB_EXIT_OK);
}

const struct asb_verb asb_verb_policy_show = {
    .name = "policy show",
    .operands = "[FILE]",
    .summary = "print a policy with all that it inherits, and where each line came from",
    .options = options,
    .most = 1,
    .run = run,
};
