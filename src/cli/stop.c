/* The two verbs that act on one live run. */
#include "cli/verbs.h"

#include "base/cleanup.h"
#include "ledger/store.h"
#include "run/control_client.h"

enum {
    JSON
};

static const struct asb_option options[] = {
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static int act(const struct asb_arguments *arguments, const char *verb, const char *done)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    json_auto_t *reply = NULL;
    char id[ASB_RUN_ID_SIZE];
    struct asb_error error;

    if (asb_state_open(&state, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    ASB_AUTO_CLOSE int folder = asb_store_find(&state, arguments->operands[0], id, &error);
    if (folder < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    asb_buffer_format(&text, "{\"request\":\"%s\"}", verb);
    if (asb_control_ask(&state, id, &text, &reply, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_REFUSED);

    asb_buffer_truncate(&text, 0);
    if (arguments->options[JSON])
        asb_buffer_format(&text, "{\"run\":\"%s\",\"%s\":true}\n", id, done);
    else
        asb_buffer_format(&text, "run %s is %s\n", id, done);
    return asb_cli_print(&text, ASB_EXIT_OK);
}

static int stop(const struct asb_arguments *arguments)
{
    return act(arguments, "stop", "stopped");
}

static int sever(const struct asb_arguments *arguments)
{
    return act(arguments, "sever", "severed");
}

const struct asb_verb asb_verb_stop = {
    .name = "stop",
    .operands = "RUN",
    .summary = "end a run now, with all its sub-agents",
    .options = options,
    .least = 1,
    .most = 1,
    .run = stop,
};

const struct asb_verb asb_verb_sever = {
    .name = "sever",
    .operands = "RUN",
    .summary = "end a run's sub-agents, and let it start no more",
    .options = options,
    .least = 1,
    .most = 1,
    .run = sever,
};
