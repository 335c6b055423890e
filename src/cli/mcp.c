#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/exec.h"
#include "decide/query.h"
#include "mcp/pins.h"
#include "mcp/proxy.h"
#include "run/environment.h"
#include "wire/url.h"

#include <string.h>

enum {
    SERVER = RUN_OPTION_COUNT,
    URL,
    BEARER_ENV,
    DENY_WITH,
    ON_CHANGE,
    ACCEPT,
    REFETCH,
};

enum {
    TOKEN_BYTES_MAX = 8192
};

static const struct asb_option options[] = {
    ASB_RUN_OPTIONS,
    [SERVER] = {"server", "COMMAND", "the server to run in the sandbox, quoted as in a shell"},
    [URL] = {"url", "URL", "a Streamable HTTP server to stand in front of"},
    [BEARER_ENV] = {"bearer-env", "NAME", "the variable that holds a bearer token for that"},
    [DENY_WITH] = {"deny-with", "FORM", "tool-error (the default), or protocol-error: -32001"},
    [ON_CHANGE] = {"on-change", "RESPONSE", "block (the default) or warn, if a tool is redefined"},
    [ACCEPT] = {"accept", "ID", "accept the changed tools of the server with this id, and exit"},
    [REFETCH] = {"refetch", NULL, "fetch an npx server anew"},
    {0},
};

static int accept_changes(const char *id)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_pins_release) struct asb_pins pins = {.folder = -1, .lock = -1};
    ASB_AUTO(asb_list_release) struct asb_list tools = {0};
    struct asb_error error = {"out of memory"};

    if (asb_state_open(&state, &error) < 0 || asb_pins_open(&pins, &state, id, &error) < 0 ||
        asb_pins_load(&pins, &error) < 0 || asb_pins_accept(&pins, &tools) < 0 ||
        asb_pins_save(&pins, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    for (size_t i = 0; i < tools.count; i++)
        asb_cli_say("accepted the new definition of %s", tools.items[i]);
    if (tools.count == 0)
        asb_cli_say("no tool of server %s has changed", id);
    return tools.count > 0 ? ASB_EXIT_OK : ASB_EXIT_REFUSED;
}

static int choose(const char *const *given, int option, const char *usual, const char *other,
                  bool *is_other, struct asb_error *error)
{
    *is_other = given[option] && strcasecmp(given[option], other) == 0;
    if (!given[option] || *is_other || strcasecmp(given[option], usual) == 0)
        return 0;
    return asb_fail(error, EINVAL, "--%s is %s or %s", options[option].name, usual, other);
}

/* It is also put under a name that the scrubber takes for a secret's, whatever the user's is. */
static int read_token(const char *variable, struct asb_buffer *token, struct asb_error *error)
{
    const char *value = getenv(variable);

    if (!value)
        return asb_fail(error, EINVAL,
                        "--bearer-env takes a variable's name, and no such one is set");
    value += strspn(value, " \t\r\n");
    value += strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0 ? strlen("Bearer ") : 0;
    size_t length = strcspn(value, " \t\r\n");
    if (length == 0 || length > TOKEN_BYTES_MAX ||
        value[length + strspn(value + length, " \t\r\n")] != '\0')
        return asb_fail(error, EINVAL, "%s must hold one word of at most %d bytes", variable,
                        TOKEN_BYTES_MAX);
    asb_buffer_add(token, value, length);
    return token->status < 0 || setenv("MCP_BEARER_TOKEN", token->data, 1) < 0
               ? asb_fail_system(error, ENOMEM, "cannot keep the token")
               : 0;
}

/* The record names the server without its query, which may hold a key. */
static int describe_url(const char *text, bool has_token, struct asb_list *words,
                        struct asb_error *error)
{
    static const char *const local[] = {"localhost", "127.0.0.1", "::1", "\\[::1\\]", NULL};
    ASB_AUTO(asb_url_release) struct asb_url url = {0};

    if (asb_url_parse(&url, text, error) < 0)
        return asb_fail_within(error, -EINVAL, "--url takes one such as https://example.com/mcp");
    if (has_token && !url.secure && !asb_text_among(url.host.text, local))
        return asb_fail(error, EINVAL, "a token is sent only over https, or to localhost");
    if (asb_list_add(words, "mcp") < 0 || asb_list_add(words, "--url") < 0 ||
        asb_list_format(words, "%.*s", (int)strcspn(text, "?"), text) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep the URL");
    return 0;
}

static int read_order(const char *const *given, struct asb_mcp_order *order,
                      struct asb_query *query, struct asb_buffer *token, struct asb_error *error)
{
    struct asb_wording wording = {ASB_ACTION_PROCESS_EXEC, given[SERVER]};

    if (getenv(ASB_RUN_VARIABLE))
        return asb_fail(
            error, EPERM,
            "mcp cannot start inside a sandbox, which has no keys, pins or receipts of "
            "its own. A server started here is confined by this run already, so name its "
            "command directly; to judge its calls too, use 'agent-sandbox hook'");
    if (!given[SERVER] == !given[URL])
        return asb_fail(error, EINVAL, "give either --server \"COMMAND\" or --url URL");
    if (given[URL] ? given[REFETCH] : given[BEARER_ENV])
        return asb_fail(error, EINVAL, "--bearer-env goes with --url, and --refetch with --server");
    if (choose(given, DENY_WITH, "tool-error", "protocol-error", &order->protocol_errors, error) <
            0 ||
        choose(given, ON_CHANGE, "block", "warn", &order->allows_changes, error) < 0 ||
        (given[BEARER_ENV] && read_token(given[BEARER_ENV], token, error) < 0) ||
        (given[URL] && describe_url(given[URL], token->data, &query->argv, error) < 0))
        return -EINVAL;
    if (given[SERVER] && asb_query_make(query, &wording, error) < 0)
        return asb_fail(
            error, EINVAL,
            "--server takes one plain command of under 4 KiB, with its quotes closed; for "
            "variables, pipes and the like, write \"sh -c '...'\"");
    order->argv = query->argv.items;
    order->url = given[URL];
    order->token = token->data;
    order->refetch = given[REFETCH];
    return 0;
}

static int perform(struct asb_run *run, const struct asb_cli_task *task, struct asb_error *error)
{
    return asb_mcp_proxy(run, task->context, error);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_query_release) struct asb_query query = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
    const char *const *given = arguments->options;
    struct asb_mcp_order order = {0};
    struct asb_error error;

    if (given[ACCEPT] && (given[SERVER] || given[URL])) {
        asb_cli_say("--accept stands alone; to let a server's tools change, use --on-change warn");
        return ASB_EXIT_CANNOT_START;
    }
    if (given[ACCEPT])
        return accept_changes(given[ACCEPT]);
    if (read_order(given, &order, &query, &token, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_CANNOT_START);
    return asb_cli_run(arguments, &(struct asb_cli_task){order.argv, perform, &order, order.url});
}

const struct asb_verb asb_verb_mcp = {
    .name = "mcp",
    .summary = "put an MCP server behind the policy, and in the sandbox",
    .options = options,
    .wraps_command = true,
    .run = run,
};
