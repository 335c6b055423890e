#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "cli/policy_context.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    OUTPUT,
    PROFILE,
};

static const struct asb_option options[] = {
    [OUTPUT] = {"output", "FILE",
                "where to write; by default " ASB_POLICY_FILE " in the workspace"},
    [PROFILE] = {"profile", "NAME", "a built-in profile to extend", ASB_OPTION_REPEATED},
    {0},
};

#define STARTER                                                                                    \
    "# What a command run by agent-sandbox may do. A key that is left out is inherited.\n"         \
    "#   agent-sandbox policy check FILE   finds mistakes\n"                                       \
    "#   agent-sandbox policy show FILE    prints it with all that it inherits\n"                  \
    "#   agent-sandbox policy trust FILE   after an edit, lets it widen access without --policy\n" \
    "name: agent-policy\n"                                                                         \
    "version: \"1.0\"\n"                                                                           \
    "extends: %s\n"                                                                                \
    "\n"                                                                                           \
    "mode: enforce   # audit records what would be refused, and lets most of it happen\n"          \
    "fail_on: high   # exit 123 on such a finding; or none, critical, medium, any\n"               \
    "\n"                                                                                           \
    "# Commands are globs over a program's name and arguments. The allow list binds what you\n"    \
    "# hand to the sandbox, and the deny list all that runs inside. By default all may run.\n"     \
    "# allowed_commands: [\"python*\", \"pytest*\", \"make\", \"npm test*\", \"git diff*\"]\n"     \
    "# denied_commands: [\"sudo\", \"git push*\", \"npm publish*\"]\n"                             \
    "\n"                                                                                           \
    "# Paths follow gitignore, from the workspace; / and ~/ start paths on the host.\n"            \
    "# An allow list replaces the inherited one, which is \"**\": the whole workspace.\n"          \
    "# allowed_paths_read: [\"**\", \"~/datasets\"]\n"                                             \
    "# allowed_paths_write: [\"src/**\", \"tests/**\", \"*.md\"]\n"                                \
    "\n"                                                                                           \
    "# These add to the inherited lists, which deny .env files and private keys, and protect\n"    \
    "# git's hooks, CI workflows and settings that run code. ! makes an exception.\n"              \
    "# protected_paths: [\"LICENSE\", \"!.vscode/settings.json\"]\n"                               \
    "# denied_paths: [\"secrets/**\", \"!tests/fixtures/*.pem\"]\n"                                \
    "\n"                                                                                           \
    "# Variables that look like secrets are withheld, and secrets are removed from output.\n"      \
    "# allowed_env: [NPM_TOKEN]\n"                                                                 \
    "# redact_patterns: ['ACME-[0-9A-F]{32}']\n"                                                   \
    "\n"                                                                                           \
    "# There is no network unless you allow it; true alone means any public host.\n"               \
    "# allow_network: true\n"                                                                      \
    "# network:\n"                                                                                 \
    "#   allowed_domains: [api.example.com, \"*.example.org\"]\n"                                  \
    "#   allowed_ports: [443]\n"                                                                   \
    "#   host_ports: [5432]   # a server on this machine\n"                                        \
    "#   rules: [{host: api.example.com, methods: [GET, POST], paths: [\"/v1/**\"]}]\n"            \
    "#   credentials: [{env: API_KEY, hosts: [api.example.com]}]   # it sees only a placeholder\n" \
    "# packages: {npm: [left-pad@1.3.0], npm_registry: https://npm.example.org}\n"                 \
    "\n"                                                                                           \
    "# There are no limits unless you set them.\n"                                                 \
    "# max_execution_time_seconds: 600\n"                                                          \
    "# max_output_bytes: 20MB\n"                                                                   \
    "# limits: {memory_bytes: 4GB, processes: 256, disk_bytes: 10GB}\n"

/* Fills the new file and pins it. Loading it for that also shows whether the profile exists. */
static int write_starter(struct asb_policy_context *context, int fd, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer names = {0};
    const struct asb_list *profiles = context->request.profiles;

    asb_buffer_add_text(&names, profiles->count == 0 ? ASB_DEFAULT_PROFILE : "[");
    for (size_t i = 0; i < profiles->count; i++)
        asb_buffer_format(&names, "%s%s", profiles->items[i], i + 1 < profiles->count ? ", " : "]");
    if (dprintf(fd, STARTER, asb_buffer_text(&names)) < 0)
        return asb_fail_system(error, errno, "cannot write %s", context->request.file);
    return asb_policy_trust(&context->request, &context->policy, error);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_policy_context_release) struct asb_policy_context context = {0};
    const char *file = arguments->options[OUTPUT];
    char usual[PATH_MAX];
    struct asb_error error;

    if (asb_policy_context_open(&context, NULL, file, &error) < 0 ||
        asb_policy_context_use_state(&context, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (!file && asb_path_join(usual, context.place.workspace, ASB_POLICY_FILE) < 0) {
        asb_cli_say("the workspace's path is too long");
        return ASB_EXIT_USAGE;
    }
    context.request.file = file = file ? file : usual;
    context.request.profiles = &arguments->repeated[PROFILE];

    ASB_AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST) {
        asb_cli_say("%s already exists, and is left as it is; name another with --output", file);
        return ASB_EXIT_REFUSED;
    }
    if (fd < 0) {
        asb_fail_system(&error, errno, "cannot create %s", file);
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    }
    if (write_starter(&context, fd, &error) < 0) {
        unlink(file);
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    }
    asb_cli_say("wrote %s; try 'agent-sandbox exec --policy %s -- COMMAND'", file, file);
    return ASB_EXIT_OK;
}

const struct asb_verb asb_verb_init = {
    .name = "init",
    .summary = "write a commented starter policy",
    .options = options,
    .run = run,
};
