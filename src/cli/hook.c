#include "cli/verbs.h"

#include "authority/lifetime.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/cloud_options.h"
#include "cli/policy_context.h"
#include "hook/hook.h"
#include "hook/install.h"
#include "hook/skim.h"
#include "run/control_client.h"
#include "run/environment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The only exit code on which every agent blocks. */
    EXIT_BLOCK = 2,

    /* In seconds. Gemini CLI gives a hook a minute, unless it is told otherwise. */
    TIMEOUT_DEFAULT = 50,
    IDLE_DEFAULT = 30 * 60,
    WAIT_INSIDE_DEFAULT = 40,
    TIMES_MAX = 24 * 3600,
    AGENT_MARGIN = 10,
};

enum {
    POLICY, /* these name files */
    ROOT,
    PLAN,
    GRANT,
    TRUST,
    PROFILE,
    AGENT,
    PRINCIPAL,
    CLOUD_ENDPOINT,
    CLOUD_API_KEY,
    CLOUD_SERVER_KEY,
    WEBHOOK,
    WEBHOOK_SECRET,
    WEBHOOK_LEVEL,
    IDLE, /* from here on, they do not tell one conversation from another */
    WAIT,
    TIMEOUT,
    INSTALL,
    UNINSTALL,
    USER,
};

static const struct asb_option options[] = {
    [POLICY] = {"policy", "FILE", "the policy; else the default, narrowed by agent-policy.yaml"},
    [ROOT] = {"root", "FOLDER", "the workspace; else the agent's project, or its git work tree"},
    [PLAN] = {"plan", "FILE", "allow only the steps of this plan"},
    [GRANT] = {"grant", "FILE", "act under this grant"},
    [TRUST] = {"trust", "PUB", "a key that may issue grants", ASB_OPTION_REPEATED},
    [PROFILE] = {"profile", "NAME", "a built-in profile to add", ASB_OPTION_REPEATED},
    [AGENT] = {"agent", "NAME", "the agent's name, for rules and quarantine"},
    [PRINCIPAL] = {"principal", "NAME", "for whom it acts; only a claim, without a grant"},
    ASB_REPORTING_OPTIONS(CLOUD_ENDPOINT),
    [IDLE] = {"idle", "TIME", "seal the receipt after this long without a call; else 30m"},
    [WAIT] = {"wait", "TIME", "how long a call waits for approval before the model is told"},
    [TIMEOUT] = {"timeout", "TIME", "block the call if there is no verdict by then; else 50s"},
    [INSTALL] = {"install", NULL, "add the hook, with these options, to the project's settings"},
    [UNINSTALL] = {"uninstall", NULL, "take it out again"},
    [USER] = {"user", NULL, "do either to your own settings, which hold for every project"},
    {0},
};

struct times {
    int64_t idle;
    int64_t wait;
    int64_t timeout; /* with the wait */
};

static bool is_inside(void)
{
    return getenv(ASB_SOCKET_VARIABLE) || getenv(ASB_RUN_VARIABLE);
}

static int read_times(const struct asb_arguments *arguments, struct times *times,
                      struct asb_error *error)
{
    int64_t *places[] = {&times->idle, &times->wait, &times->timeout};

    *times = (struct times){IDLE_DEFAULT, 0, TIMEOUT_DEFAULT};
    for (size_t i = 0; i < ASB_COUNT(places); i++) {
        const char *given = arguments->options[IDLE + i];

        if (given && asb_lifetime_parse(given, places[i], error) < 0)
            return asb_fail_within(error, -EINVAL, "--%s", options[IDLE + i].name);
        if (*places[i] > TIMES_MAX)
            return asb_fail(error, EINVAL, "--%s is at most a day", options[IDLE + i].name);
    }
    times->timeout += times->wait;
    /* There the question is on the user's terminal. */
    if (is_inside() && !arguments->options[WAIT] && !arguments->options[TIMEOUT])
        times->wait = WAIT_INSIDE_DEFAULT;
    return 0;
}

static int add_option(struct asb_list *words, size_t option, const char *value, bool absolute,
                      struct asb_error *error)
{
    bool resolves = absolute && (option <= TRUST || option == CLOUD_SERVER_KEY);
    char real[PATH_MAX];

    if (resolves && !realpath(value, real))
        return asb_fail_system(error, errno, "cannot use --%s %s", options[option].name, value);
    if (asb_list_format(words, "--%s", options[option].name) < 0 ||
        asb_list_add(words, resolves ? real : value) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep the options");
    return 0;
}

/* Adds those that were given, up to `end`. */
static int add_options(struct asb_list *words, const struct asb_arguments *arguments, size_t end,
                       bool absolute, struct asb_error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < end; i++) {
        const struct asb_list *values = &arguments->repeated[i];

        for (size_t j = 0; result == 0 && j < values->count; j++)
            result = add_option(words, i, values->items[j], absolute, error);
        if (values->count == 0 && arguments->options[i])
            result = add_option(words, i, arguments->options[i], absolute, error);
    }
    return result;
}

static void give_up(int signal)
{
    static const char message[] = "agent-sandbox: blocked, since there was no verdict in time\n";

    (void)signal;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_BLOCK);
}

/* An agent that tires of waiting lets the call through, so we must tire first. */
static void set_alarm(int64_t seconds)
{
    sigset_t signals;

    signal(SIGALRM, give_up);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    alarm((unsigned)seconds + 1);
}

/* Of an event that is too long, only the skim is left in `input`. */
static int read_event(struct asb_buffer *input, struct asb_error *error)
{
    struct asb_skim skim = {0};
    char block[1 << 16];
    bool fits = true;
    ssize_t size;

    while ((size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, block, sizeof block))) > 0) {
        if (fits && input->length + (size_t)size > ASB_HOOK_INPUT_MAX) {
            asb_skim_add(&skim, input->data, input->length);
            fits = false;
        }
        if (fits)
            asb_buffer_add(input, block, (size_t)size);
        else
            asb_skim_add(&skim, block, (size_t)size);
    }
    int result = size < 0 ? -errno : fits ? asb_buffer_status(input) : -EFBIG;

    if (!fits) {
        asb_buffer_release(input);
        *input = skim.text;
    }
    return result == 0 ? 0
                       : asb_fail_system(error, result,
                                         "cannot read the event, which may have up to %zu MiB",
                                         ASB_HOOK_INPUT_MAX >> 20);
}

static int answer(const struct asb_agent *agent, const struct asb_arguments *arguments,
                  const struct times *times)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer input = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    ASB_AUTO(asb_list_release) struct asb_list words = {0};
    ASB_AUTO(asb_list_release) struct asb_list cloud_texts = {0};
    const char *const *given = arguments->options;
    struct asb_hook hook = {
        .agent = agent,
        .conversation = {.options = &words, .idle_ms = times->idle * 1000},
        .inside = is_inside(),
        .deadline = asb_clock_ms(CLOCK_MONOTONIC) + times->timeout * 1000,
        .wait_ms = times->wait * 1000,
    };
    struct asb_error error;

    hook.conversation.request = (struct asb_run_request){
        .root = given[ROOT],
        .policy = {.file = given[POLICY], .profiles = &arguments->repeated[PROFILE]},
        .mandate =
            {.names = {[ASB_ROLE_PRINCIPAL] = given[PRINCIPAL], [ASB_ROLE_AGENT] = given[AGENT]},
             .grant = given[GRANT],
             .trust = &arguments->repeated[TRUST]},
        .plan = given[PLAN],
        .cloud = asb_cli_reporting_request(arguments, CLOUD_ENDPOINT),
    };
    if (isatty(STDIN_FILENO)) {
        asb_cli_say("%s calls this, with an event on standard input; --install sets that up",
                    agent->name);
        return EXIT_BLOCK;
    }
    set_alarm(times->timeout);
    bool ready =
        read_event(&input, &error) == 0 &&
        add_options(&words, arguments, IDLE, false, &error) == 0 &&
        asb_cloud_request_complete(&hook.conversation.request.cloud, &cloud_texts, &error) == 0;

    if (ready ? asb_hook_answer(&hook, &input, &out, &error) < 0
              : !asb_hook_withhold(agent, &input, &error, &out))
        return asb_cli_fail(&error, EXIT_BLOCK);
    return asb_cli_print(&out, ASB_EXIT_OK);
}

/* A policy that does not load would have every call refused. */
static int check_policy(const struct asb_arguments *arguments, struct asb_error *error)
{
    ASB_AUTO(asb_policy_context_release) struct asb_policy_context loaded = {0};
    const char *const *given = arguments->options;
    const char *anywhere = given[USER] ? "/usr" : NULL;
    int result = asb_policy_context_open(&loaded, given[ROOT] ? given[ROOT] : anywhere,
                                         given[POLICY], error);

    loaded.request.profiles = &arguments->repeated[PROFILE];
    if (result == 0)
        result = asb_policy_context_use_state(&loaded, error);
    if (result == 0)
        result = asb_policy_context_load(&loaded, error);
    if (result == 0 && loaded.policy->approval.required)
        return asb_fail(error, EINVAL,
                        "a hook has no token to give for require_human_approval; hold single "
                        "actions with rules, or run the agent with exec");
    return result;
}

static int find_settings(const struct asb_agent *agent, const struct asb_arguments *arguments,
                         char file[PATH_MAX], struct asb_error *error)
{
    struct asb_place place;
    bool own = arguments->options[USER];
    int result = own ? asb_home_folder(place.home, error)
                     : asb_workspace_locate(arguments->options[ROOT], &place, error);

    if (result < 0)
        return result;
    result = own ? asb_agent_user_folder(agent, place.home, file)
                 : asb_path_join(file, place.workspace, agent->folder);
    if (result == 0)
        result = asb_path_join(file, file, agent->settings[0]);
    return result < 0 ? asb_fail_system(error, result, "cannot name the settings") : 0;
}

static int make_command(const struct asb_agent *agent, const struct asb_arguments *arguments,
                        struct asb_list *words, struct asb_error *error)
{
    char program[PATH_MAX];
    uint32_t character;

    if (!realpath("/proc/self/exe", program) || asb_list_add(words, program) < 0 ||
        asb_list_add(words, "hook") < 0 || asb_list_add(words, agent->name) < 0)
        return asb_fail_system(error, errno, "cannot tell where this program is");
    if (!strstr(program, "agent-sandbox"))
        return asb_fail(error, EINVAL,
                        "this program's name must have agent-sandbox in it, by "
                        "which its hooks are found again");
    int result = add_options(words, arguments, INSTALL, true, error);
    for (size_t i = 0; result == 0 && i < words->count; i++)
        for (const char *at = words->items[i]; result == 0 && *at;) {
            size_t size = asb_text_decode(at, strlen(at), &character);

            if (size == 0 || character == 0xfffd)
                result = asb_fail(error, EINVAL, "settings cannot hold %s, which is not UTF-8",
                                  words->items[i]);
            at += size;
        }
    return result < 0 ? result : check_policy(arguments, error);
}

static int install(const struct asb_agent *agent, const struct asb_arguments *arguments,
                   const struct times *times)
{
    ASB_AUTO(asb_list_release) struct asb_list words = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    bool adds = arguments->options[INSTALL];
    char file[PATH_MAX];
    struct asb_installation installation = {
        agent, file, adds ? &words : NULL, times->timeout + AGENT_MARGIN, arguments->options[USER]};
    struct asb_error error;

    if (find_settings(agent, arguments, file, &error) < 0 ||
        (adds && make_command(agent, arguments, &words, &error) < 0) ||
        asb_hook_install(&installation, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    asb_buffer_add_text(&out, installation.changed
                                  ? adds ? "Installed the hooks in " : "Removed the hooks from "
                              : adds ? "The hooks are already in "
                                     : "There are no hooks of ours in ");
    asb_text_printable(&out, file);
    asb_buffer_format(&out, "\n%s%s", adds ? agent->advice : "", adds ? "\n" : "");
    if (adds && installation.disabled)
        asb_buffer_add_text(&out,
                            "That file turns all hooks off; none runs until you undo that.\n");
    if (installation.wrapped)
        asb_buffer_add_text(&out, "A command of your own there seems to call this hook as well. It "
                                  "was left as it is.\n");
    return asb_cli_print(&out, ASB_EXIT_OK);
}

static int run(const struct asb_arguments *arguments)
{
    const struct asb_agent *agent = asb_agent_find(arguments->operands[0]);
    const char *const *given = arguments->options;
    struct asb_error error;
    struct times times;

    if (!agent)
        asb_fail(&error, 0, "'%s' has no hooks; name claude-code, codex, gemini or cursor",
                 arguments->operands[0]);
    else if (given[INSTALL] && given[UNINSTALL])
        asb_fail(&error, 0, "give either --install or --uninstall");
    else if (given[USER] && !given[INSTALL] && !given[UNINSTALL])
        asb_fail(&error, 0, "--user goes with --install or --uninstall");
    else if (given[INSTALL] && given[CLOUD_API_KEY])
        asb_fail(&error, 0,
                 "settings are no place for a key; set " ASB_CLOUD_API_KEY_VARIABLE
                 " where the agent runs");
    else if (given[INSTALL] && (given[WEBHOOK] || given[WEBHOOK_SECRET]))
        asb_fail(&error, 0,
                 "settings are no place for a webhook or its secret; set " ASB_WEBHOOK_VARIABLE
                 " where the agent runs");
    else if (read_times(arguments, &times, &error) == 0)
        return (given[INSTALL] || given[UNINSTALL] ? install : answer)(agent, arguments, &times);
    return asb_cli_fail(&error, ASB_EXIT_USAGE);
}

const struct asb_verb asb_verb_hook = {
    .name = "hook",
    .operands = "claude-code|codex|gemini|cursor",
    .summary = "judge and record an agent's tool calls, as its hook; --install sets that up",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
