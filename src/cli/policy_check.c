#include "cli/verbs.h"

#include "base/text.h"
#include "cli/policy_context.h"
#include "decide/cases.h"
#include "policy/advice.h"

enum {
    ROOT,
    JSON,
};

static const struct asb_option options[] = {
    [ROOT] = {"root", "DIR", "the workspace that the policy is for"},
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static int report_failure(const struct asb_error *error, int exit_code, bool json)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (!json)
        return asb_cli_fail(error, exit_code);
    asb_buffer_add_text(&text, "{\"valid\":false");
    asb_policy_json_text(&text, "error", error->message);
    asb_buffer_add_text(&text, "}\n");
    return asb_cli_print(&text, exit_code);
}

static int report_checked(const char *file, const struct asb_policy *policy, int tests,
                          const struct asb_list *failures, bool json)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    int exit_code = failures->count > 0 ? ASB_EXIT_REFUSED : ASB_EXIT_OK;

    if (json) {
        asb_buffer_format(&text, "{\"valid\":%s", failures->count > 0 ? "false" : "true");
        asb_policy_json_text(&text, "name", policy->name);
        asb_policy_json_text(&text, "version", policy->version);
        asb_policy_json_text(&text, "hash", policy->hash);
        asb_policy_json_list(&text, "warnings", &policy->notices);
        if (tests > 0) {
            asb_buffer_format(&text, ",\"tests\":%d", tests);
            asb_policy_json_list(&text, "failures", failures);
        }
        asb_buffer_add_text(&text, "}\n");
        return asb_cli_print(&text, exit_code);
    }
    for (size_t i = 0; i < policy->notices.count; i++)
        asb_cli_say("warning: %s", policy->notices.items[i]);
    for (size_t i = 0; i < failures->count; i++)
        asb_cli_say("%s", failures->items[i]);
    if (failures->count > 0) {
        asb_cli_say("%zu of %d tests failed", failures->count, tests);
        return exit_code;
    }
    asb_text_printable(&text, file);
    asb_buffer_add_text(&text, " is valid");
    if (tests > 0)
        asb_buffer_format(&text, " and passes %d test%s", tests, tests == 1 ? "" : "s");
    asb_buffer_format(&text, "; its hash is %s\n", policy->hash);
    return asb_cli_print(&text, exit_code);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_policy_context_release) struct asb_policy_context context = {0};
    ASB_AUTO(asb_list_release) struct asb_list failures = {0};
    const char *file = arguments->operands[0];
    bool json = arguments->options[JSON];
    struct asb_error error;

    if (asb_policy_context_open(&context, arguments->options[ROOT], file, &error) < 0)
        return report_failure(&error, ASB_EXIT_USAGE, json);
    int result = asb_policy_load(&context.request, &context.policy, &error);
    if (result == 0) {
        result = asb_policy_advise(context.policy, &context.request, &context.policy->notices);
        if (result < 0)
            asb_fail_system(&error, result, "cannot check %s", file);
    }
    if (result == 0)
        result = asb_cases_run(context.policy, &failures, &error);
    if (result < 0)
        return report_failure(&error, asb_policy_exit_code(result), json);
    return report_checked(file, context.policy, result, &failures, json);
}

const struct asb_verb asb_verb_policy_check = {
    .name = "policy check",
    .operands = "FILE",
    .summary = "check a policy, run its tests, and warn of entries that have no effect",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
