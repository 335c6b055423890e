#include "cli/verbs.h"

#include "base/file.h"
#include "cli/exec.h"
#include "cli/license.h"
#include "policy/conduct.h"
#include "policy/network.h"
#include "reach/planted.h"
#include "run/child_client.h"
#include "run/closing.h"
#include "run/environment.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct asb_option options[] = {
    ASB_RUN_OPTIONS,
    [SCOPE] = {"scope", "FILE",
               "inside a sandbox: the part of the grant to hand to this sub-agent"},
    [TTL] = {"ttl", "TIME", "inside a sandbox: for how long, such as 10m"},
    {0},
};

/*
 * A GitHub runner obeys commands that appear in a step's output. It stops between two marks that
 * hold a token, which the sandbox must never learn.
 */
struct fence {
    char token[40];
};

static bool raise_fence(struct fence *fence)
{
    const char *on_runner = getenv("GITHUB_ACTIONS");
    uint64_t random[2];

    *fence = (struct fence){""};
    if (!on_runner || strcmp(on_runner, "true") != 0)
        return true;
    if (getrandom(random, sizeof random, 0) < 0)
        return false;
    snprintf(fence->token, sizeof fence->token, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return fprintf(stderr, "::stop-commands::%s\n", fence->token) > 0;
}

static void lower_fence(const struct fence *fence)
{
    if (fence->token[0] != '\0')
        fprintf(stderr, "\n::%s::\n", fence->token);
}

/* In a container, root often works in a folder that is mounted from a user of the host. */
static void warn_of_foreign_workspace(const char *workspace)
{
    struct stat status;

    if (geteuid() == 0 && stat(workspace, &status) == 0 && status.st_uid != 0 &&
        !(status.st_mode & S_IWOTH))
        asb_cli_say(
            "the workspace belongs to user %u, and root has no special rights in the sandbox; "
            "to change files there, run as that user",
            status.st_uid);
}

/* The proxy alone is no cause for it once the policy names the authorities. */
static void warn_of_planted_authorities(const struct asb_run *run)
{
    bool matters = (run->desk && !run->policy->network->ca_file) || run->cloud.count > 0 ||
                   run->unconfined || (run->policy->conduct->scan.stages & ASB_STAGE_JUDGE);
    const char *name = matters ? asb_planted_authorities(&run->context) : NULL;

    if (name)
        asb_cli_say("%s" ASB_PLANTED_ADVICE, name);
}

static void show_progress(int percent)
{
    if (percent < 100)
        fprintf(stderr, "\ragent-sandbox: hashing the workspace's files: %d%%", percent);
    else
        fputs("\r\033[K", stderr);
}

static int run_once(const struct asb_run_request *request, const struct asb_cli_task *task)
{
    ASB_AUTO(asb_run_free) struct asb_run *run = NULL;
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct asb_error error;

    if (asb_run_open(request, &run, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_CANNOT_START);
    for (size_t i = 0; i < run->policy->notices.count; i++)
        asb_cli_say("%s", run->policy->notices.items[i]);
    warn_of_foreign_workspace(run->place.workspace);
    warn_of_planted_authorities(run);
    run->progress = isatty(STDERR_FILENO) ? show_progress : NULL;

    int exit_code = task->perform(run, task, &error);
    exit_code =
        asb_run_conclude(run, exit_code, &error, request->outputs[ASB_OUTPUT_RECEIPT], &text);
    fputs(asb_buffer_text(&text), stderr);
    return exit_code;
}

/* The variable is wiped, since wardens are copies of this process, and have its first strings. */
static int take_tokens(const struct asb_list *given, struct asb_list *tokens)
{
    char *inherited = getenv(TOKEN_VARIABLE);
    int result = 0;

    for (size_t i = 0; result == 0 && i < given->count; i++)
        result = asb_list_add(tokens, given->items[i]);
    if (!inherited)
        return result;
    if (given->count == 0 && inherited[strspn(inherited, " \t\r\n")] != '\0')
        result = asb_list_add(tokens, inherited);
    explicit_bzero(inherited, strlen(inherited));
    unsetenv(TOKEN_VARIABLE);
    return result;
}

static struct asb_run_request request_of(const struct asb_arguments *arguments)
{
    const char *const *given = arguments->options;
    const char *step_summary = getenv("GITHUB_STEP_SUMMARY");

    return (struct asb_run_request){
        .root = given[ROOT],
        .policy =
            {
                .file = given[POLICY],
                .mode = given[MODE],
                .fail_on = given[FAIL_ON],
                .profiles = &arguments->repeated[PROFILE],
                .allow_hosts = &arguments->repeated[ALLOW_HOST],
                .publish = &arguments->repeated[PUBLISH],
            },
        .mandate =
            {
                .names =
                    {
                        [ASB_ROLE_PRINCIPAL] = given[PRINCIPAL],
                        [ASB_ROLE_AGENT] = given[AGENT],
                        [ASB_ROLE_DEPLOYER] = given[DEPLOYER],
                        [ASB_ROLE_PURPOSE] = given[PURPOSE],
                    },
                .grant = given[GRANT],
                .trust = &arguments->repeated[TRUST],
                .id_token = given[ID_TOKEN],
            },
        .plan = given[PLAN],
        .cloud = asb_cli_reporting_request(arguments, CLOUD_ENDPOINT),
        .command = arguments->operands,
        .outputs =
            {
                [ASB_OUTPUT_RECEIPT] = given[RECEIPT],
                [ASB_OUTPUT_SARIF] = given[SARIF],
                [ASB_OUTPUT_OCSF] = given[OCSF],
                [ASB_OUTPUT_SUMMARY] = given[SUMMARY] && step_summary && !getenv(ASB_RUN_VARIABLE)
                                           ? step_summary
                                           : given[SUMMARY],
            },
    };
}

int asb_cli_run(const struct asb_arguments *arguments, const struct asb_cli_task *task)
{
    ASB_AUTO(asb_list_release) struct asb_list tokens = {0};
    ASB_AUTO(asb_list_release) struct asb_list cloud_texts = {0};
    struct asb_run_request request = request_of(arguments);
    struct asb_error error;
    struct fence fence = {""};

    request.tokens = &tokens;
    request.command = task->argv;
    request.unconfined = task->unconfined;
    request.policy.text = task->texts ? task->texts[POLICY] : NULL;
    request.plan_text = task->texts ? task->texts[PLAN] : NULL;
    if (asb_cloud_request_complete(&request.cloud, &cloud_texts, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_CANNOT_START);
    if (take_tokens(&arguments->repeated[APPROVAL_TOKEN], &tokens) < 0 ||
        (!task->session && !raise_fence(&fence)))
        return ASB_EXIT_CANNOT_START;
    asb_cli_take_license(arguments->options[LICENSE_KEY]);
    int exit_code = run_once(&request, task);
    lower_fence(&fence);
    return exit_code;
}

int asb_cli_exec(const struct asb_arguments *arguments, const struct asb_cli_task *task)
{
    if (getenv(ASB_RUN_VARIABLE) || (task->session && task->session->parent >= 0))
        return asb_exec_inside(arguments, task, request_of(arguments).outputs);
    if (arguments->options[SCOPE] || arguments->options[TTL]) {
        asb_cli_say("--scope and --ttl are for a sub-agent, inside a sandbox; here, make a grant "
                    "with 'agent-sandbox grant issue', and give it with --grant");
        return ASB_EXIT_CANNOT_START;
    }
    return asb_cli_run(arguments, task);
}

static int perform(struct asb_run *run, const struct asb_cli_task *task, struct asb_error *error)
{
    return asb_run_command(run, task->argv, error);
}

static int run(const struct asb_arguments *arguments)
{
    if (arguments->operands[0][0] == '\0') {
        asb_cli_say("the command is empty");
        return ASB_EXIT_CANNOT_START;
    }
    return asb_cli_exec(arguments, &(struct asb_cli_task){arguments->operands, perform});
}

const struct asb_verb asb_verb_exec = {
    .name = "exec",
    .operands = "-- COMMAND...",
    .summary = "run a command in the sandbox, and record what it does",
    .options = options,
    .least = 1,
    .most = -1,
    .wraps_command = true,
    .run = run,
};
