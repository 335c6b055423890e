#include "cli/verbs.h"

#include "authority/approval.h"
#include "authority/lifetime.h"
#include "base/json.h"
#include "cli/pending.h"
#include "cli/policy_context.h"
#include "run/authority.h"
#include "run/control_client.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_LIFETIME "1h"

enum {
    KEY,
    DENY,
    JSON,
    /* From here on, for a command only. */
    STANDING,
    TTL,
    POLICY,
    PROFILE,
    ROOT,
    MODE,
    FAIL_ON,
    ALLOW_HOST,
    PUBLISH,
    OPTION_COUNT
};

static const struct asb_option options[] = {
    [KEY] = {"key", "FILE", "the approver's private key"},
    [DENY] = {"deny", NULL, "refuse the request; that takes no key"},
    [JSON] = {"json", NULL, "answer in JSON"},
    [STANDING] = {"standing", NULL, "the token may be used again and again; needs --ttl"},
    [TTL] = {"ttl", "TIME", "how long the token lasts, such as 30d; else " DEFAULT_LIFETIME},
    [POLICY] = {"policy", "FILE", "as exec will be given it, and so are the rest"},
    [PROFILE] = {"profile", "NAME", "a built-in profile to add", ASB_OPTION_REPEATED},
    [ROOT] = {"root", "FOLDER", "the workspace"},
    [MODE] = {"mode", "MODE", "enforce or audit"},
    [FAIL_ON] = {"fail-on", "LEVEL", "the level of finding that fails the run"},
    [ALLOW_HOST] = {"allow-host", "HOST", "a host that it may reach", ASB_OPTION_REPEATED},
    [PUBLISH] = {"publish", "PORT", "a port that it may serve", ASB_OPTION_REPEATED},
    {0},
};

static bool lists_approver(const struct asb_policy *policy, const struct asb_key *key)
{
    ASB_AUTO(asb_keyring_release) struct asb_keyring ring = {0};
    struct asb_error ignored;

    for (size_t i = 0; i < policy->approval.approvers.count; i++)
        if (asb_keyring_add(&ring, policy->approval.approvers.items[i], &ignored) < 0)
            return true;
    return asb_keyring_find(&ring, asb_key_public(key)) != NULL;
}

/* A sandbox that can read the key can approve its own next run. */
static bool is_within_reach(const struct asb_policy_context *context, const char *key_file)
{
    ASB_AUTO(asb_survey_release) struct asb_survey survey = {0};
    const struct asb_list *approvers = &context->policy->approval.approvers;
    struct asb_error ignored;
    char real[PATH_MAX];
    int result = realpath(key_file, real) ? 0 : -errno;

    if (result == 0)
        result = asb_layout_survey(&context->place, NULL, context->policy, &survey, &ignored);
    for (size_t i = 0; result == 0 && i < approvers->count; i++)
        result = asb_authority_guard_pair(&survey.layout, approvers->items[i]);
    if (result < 0)
        return false;
    struct asb_decision decision =
        asb_decide(&(struct asb_context){context->policy, &survey.layout},
                   &(struct asb_action){ASB_ACTION_FILE_READ, real, NULL, ASB_FACT_PRIVATE});
    return asb_decision_permits(&decision);
}

static void advise(const struct asb_policy_context *context, const struct asb_key *key,
                   const char *key_file)
{
    if (!context->policy->approval.required)
        asb_cli_say("this policy does not require human approval, so exec will ignore the token");
    else if (!lists_approver(context->policy, key))
        asb_cli_say("%s is not among this policy's approvers, so exec will refuse the token",
                    key_file);
    if (is_within_reach(context, key_file))
        asb_cli_say("the sandbox could read %s under this policy; keep it elsewhere", key_file);
}

static int load_policy(const struct asb_arguments *arguments, struct asb_policy_context *context,
                       struct asb_error *error)
{
    const char *const *given = arguments->options;
    int result = asb_policy_context_open(context, given[ROOT], given[POLICY], error);

    context->request.mode = given[MODE];
    context->request.fail_on = given[FAIL_ON];
    context->request.profiles = &arguments->repeated[PROFILE];
    context->request.allow_hosts = &arguments->repeated[ALLOW_HOST];
    context->request.publish = &arguments->repeated[PUBLISH];
    if (result == 0)
        result = asb_policy_context_use_state(context, error);
    return result < 0 ? result : asb_policy_context_load(context, error);
}

static int approve_command(const struct asb_arguments *arguments, const struct asb_key *key)
{
    ASB_AUTO(asb_policy_context_release) struct asb_policy_context context = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *const *given = arguments->options;
    struct asb_matter matter = {.action = ASB_APPROVAL_RUN};
    struct asb_error error;
    int64_t lifetime;

    if (asb_lifetime_parse(given[TTL] ? given[TTL] : DEFAULT_LIFETIME, &lifetime, &error) < 0 ||
        load_policy(arguments, &context, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    matter.policy = context.policy->hash;
    asb_matter_digest(NULL, (const char *const *)arguments->operands, NULL, matter.digest);
    if (asb_approval_sign(&token, key, &matter, lifetime, given[STANDING] != NULL, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    advise(&context, key, given[KEY]);
    if (given[JSON]) {
        asb_json_raw(&text, NULL, "{");
        asb_json_text(&text, "token", token.data);
        asb_json_text(&text, "policy", matter.policy);
        asb_json_flag(&text, "standing", given[STANDING] != NULL);
        asb_json_integer(&text, "seconds", lifetime);
    }
    asb_buffer_format(&text, "%s\n", given[JSON] ? "}" : token.data);
    return asb_cli_print(&text, ASB_EXIT_OK);
}

/* The digest is made here from the words that are shown, and not taken from the keeper. */
static int sign_request(struct asb_buffer *token, const struct asb_key *key, const json_t *action,
                        struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list words = {0};
    struct asb_matter matter = {
        .action = asb_pending_text(action, "action"),
        .policy = asb_pending_text(action, "policy"),
        .run = asb_pending_text(action, "run"),
        .request = asb_pending_text(action, "id"),
        .grant = asb_pending_text(action, "grant"),
    };

    if (asb_pending_words(action, &words) < 0 || !matter.policy || !matter.run || !matter.request)
        return asb_fail(error, EBADMSG, "the run's description of the request is malformed");
    asb_matter_digest(words.items[0], (const char *const *)words.items + 1, NULL, matter.digest);
    return asb_approval_sign(token, key, &matter,
                             json_integer_value(json_object_get(action, "seconds_left")) + 2, false,
                             error);
}

static int report(const struct asb_arguments *arguments, const json_t *action, json_int_t needed)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *outcome = arguments->options[DENY] ? "denied" : needed > 0 ? "waiting" : "approved";

    if (arguments->options[JSON]) {
        asb_json_raw(&text, NULL, "{");
        asb_json_text(&text, "id", asb_pending_text(action, "id"));
        asb_json_text(&text, "outcome", outcome);
        asb_json_integer(&text, "approvals_needed", needed);
        asb_buffer_add_text(&text, "}\n");
        return asb_cli_print(&text, ASB_EXIT_OK);
    }
    asb_pending_describe(&text, action);
    if (needed > 0)
        asb_buffer_format(&text, "your approval counts; it is waiting for %lld more\n", needed);
    else
        asb_buffer_format(&text, "%s\n", outcome);
    return asb_cli_print(&text, ASB_EXIT_OK);
}

static int answer_request(const struct asb_arguments *arguments, const struct asb_key *key)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer request = {0};
    json_auto_t *held = json_array();
    json_auto_t *reply = NULL;
    bool yes = !arguments->options[DENY];
    struct asb_error error;

    if (asb_state_open(&state, &error) < 0 ||
        asb_pending_gather(&state, arguments->operands[0], held, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    const json_t *action = json_array_get(held, 0);
    if (!asb_pending_text(action, "run")) {
        asb_cli_say("no request '%s' is waiting; see 'agent-sandbox pending', or put -- before a "
                    "command",
                    arguments->operands[0]);
        return ASB_EXIT_REFUSED;
    }
    if (yes && key && sign_request(&token, key, action, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    asb_json_raw(&request, NULL, "{");
    asb_json_text(&request, "request", "answer");
    asb_json_text(&request, "id", asb_pending_text(action, "id"));
    asb_json_flag(&request, "approve", yes);
    asb_json_text(&request, "token", token.data);
    asb_buffer_add_byte(&request, '}');
    if (asb_control_ask(&state, asb_pending_text(action, "run"), &request, &reply, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_REFUSED);
    return report(arguments, action,
                  json_integer_value(json_object_get(reply, "approvals_needed")));
}

static int check_usage(const struct asb_arguments *arguments, bool command, struct asb_error *error)
{
    const char *const *given = arguments->options;

    for (size_t i = STANDING; !command && i < OPTION_COUNT; i++)
        if (given[i])
            return asb_fail(error, EINVAL, "--%s is for a command, which follows --",
                            options[i].name);
    if (!command && arguments->count > 1)
        return asb_fail(error, EINVAL, "expected one request, or -- and a command");
    if (command && given[DENY])
        return asb_fail(error, EINVAL, "--deny is for a request; a command is refused by default");
    if (command && !given[KEY])
        return asb_fail(error, EINVAL, "a token needs --key; 'agent-sandbox key new' makes one");
    if (given[STANDING] && !given[TTL])
        return asb_fail(error, EINVAL, "--standing needs --ttl, such as --ttl 30d");
    return 0;
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    /* getopt(3) leaves the "--" just before the operands. */
    bool command = strcmp(arguments->operands[-1], "--") == 0;
    struct asb_error error;

    if (check_usage(arguments, command, &error) < 0 ||
        (arguments->options[KEY] && asb_key_read(arguments->options[KEY], &key, &error) < 0))
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    return command ? approve_command(arguments, key) : answer_request(arguments, key);
}

const struct asb_verb asb_verb_approve = {
    .name = "approve",
    .operands = "REQUEST | -- COMMAND...",
    .summary = "answer a held action, or print a token that lets a command run",
    .options = options,
    .least = 1,
    .most = -1,
    .run = run,
};
