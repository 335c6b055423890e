/* The run that installs a package. Its workspace is the package's folder, and not the user's. */
#include "mcp/package.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "broker/proc.h"
#include "ledger/record.h"
#include "reach/planted.h"
#include "run/network_command.h"
#include "wire/url.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define POLICY "fetch-policy.json"
#define RECEIPT "fetch-receipt.json"

/* What the user's npm is set to. Strings belong to `json`, and any but the first may be NULL. */
struct settings {
    json_t *json;
    const char *registries[2]; /* the usual one, and that of the package's scope */
    char scope_key[300];
    const char *ca_file;
    const char *proxy;
};

static void release_settings(struct settings *settings)
{
    json_decref(settings->json);
}

int asb_network_variables(const struct asb_context *context, struct asb_list *environment)
{
    static const char *const patterns[] = {"http_proxy=*",
                                           "https_proxy=*",
                                           "no_proxy=*",
                                           "HTTP_PROXY=*",
                                           "HTTPS_PROXY=*",
                                           "NO_PROXY=*",
                                           "SSL_CERT_*=*",
                                           "CURL_CA_BUNDLE=*",
                                           "NODE_EXTRA_CA_CERTS=*",
                                           NULL};

    return asb_variables_pass(context, patterns, environment);
}

static const char *setting(const struct settings *settings, const char *key)
{
    return json_string_value(json_object_get(settings->json, key));
}

/* It runs in the user's home and never from the workspace, so no file of a project has a say. */
static int ask_npm(const struct asb_run *run, const struct asb_npx *npx, struct settings *settings,
                   struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = 1 << 20};
    char *argv[] = {"npm", "config", "list", "--json", "--no-update-notifier", NULL};

    if (asb_credential_command_run(&run->context, argv, &text, error) < 0)
        return -EIO;
    snprintf(settings->scope_key, sizeof settings->scope_key, "%.*s:registry",
             (int)strcspn(npx->name, "/"), npx->name);
    settings->json = json_loadb(text.data, text.length, 0, NULL);
    settings->registries[0] = setting(settings, "registry");
    settings->registries[1] = npx->name[0] == '@' ? setting(settings, settings->scope_key) : NULL;
    settings->ca_file = setting(settings, "cafile");
    settings->proxy = setting(settings, "https-proxy") ?: setting(settings, "proxy");
    if (settings->ca_file && asb_is_within_reach(&run->context, settings->ca_file))
        return asb_fail(error, EPERM,
                        "npm's cafile is %s, which a sandbox can change; move it out of the "
                        "workspace and of allowed_paths_write",
                        settings->ca_file);
    return settings->registries[0] ? 0 : asb_fail(error, EINVAL, "npm names no registry");
}

/* The user's workspace may lie in what any run can read, such as /usr/src or a toolchain. */
static void deny_workspace(struct asb_buffer *text, const char *workspace)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};

    for (const char *at = workspace; *at; at++) {
        /* A name need not be UTF-8, and a policy must be. */
        if ((unsigned char)*at < ' ' || (unsigned char)*at > '~')
            asb_buffer_add_text(&glob, "[! -~]");
        else
            asb_buffer_format(&glob, strchr("*?[{\\", *at) ? "[\\%c]" : "%c", *at);
    }
    asb_buffer_add_byte(&glob, '/');
    asb_json_words(text, "denied_paths", (const char *const[]){asb_buffer_text(&glob), NULL});
    text->status = glob.status ?: text->status;
}

static int write_policy(const struct settings *settings, const char *workspace, int folder,
                        struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_url_release) struct asb_url url = {0};
    char hosts[2][ASB_AUTHORITY_SIZE];
    const char *allowed[3] = {NULL};

    for (size_t i = 0; i < ASB_COUNT(hosts) && settings->registries[i]; i++) {
        if (asb_url_parse(&url, settings->registries[i], error) < 0)
            return asb_fail_within(error, -EINVAL, "cannot use the registry that npm is set to");
        asb_authority_format(hosts[i], &url.host, url.port);
        allowed[i] = i == 0 || strcmp(hosts[0], hosts[i]) != 0 ? hosts[i] : NULL;
    }
    asb_buffer_add_text(&text, "{\"name\": \"fetch-mcp-server\", \"fail_on\": \"none\", "
                               "\"max_execution_time_seconds\": 600, \"allow_network\": true");
    deny_workspace(&text, workspace);
    asb_json_raw(&text, "network", "{");
    asb_json_words(&text, "allowed_domains", allowed);
    /* A company's registry is often on its own network. */
    asb_json_raw(&text, "private_addresses",
                 "[\"10.0.0.0/8\", \"172.16.0.0/12\", \"192.168.0.0/16\", \"100.64.0.0/10\", "
                 "\"fc00::/7\", \"127.0.0.0/8\"]");
    asb_json_text(&text, "ca_file", settings->ca_file);
    asb_buffer_add_text(&text, "}}\n");
    int result =
        asb_buffer_status(&text) ?: asb_replace_file(folder, POLICY, text.data, text.length, 0600);
    return result < 0 ? asb_fail_system(error, result, "cannot write " POLICY) : 0;
}

/* A folder on PATH becomes readable, so those that the workspace has a say in are left out. */
static int make_environment(const struct asb_run *run, const struct settings *settings,
                            struct asb_list *environment)
{
    static const char *const kept[] = {
        "PATH=*",   "HOME=*",           "LANG=*",
        "TMPDIR=*", "XDG_STATE_HOME=*", "AGENT_SANDBOX_LANDLOCK_ABI=*",
        NULL};
    int result = 0;

    if (settings->proxy)
        result = asb_list_format(environment, "HTTPS_PROXY=%s", settings->proxy)
                     ?: asb_list_format(environment, "https_proxy=%s", settings->proxy);
    return result ?: asb_list_format(environment, "AGENT_SANDBOX_HOME=%s", run->state.path)
                  ?: asb_variables_pass(&run->context, kept, environment) ?: asb_network_variables(&run->context, environment);
}

static int make_command(const struct settings *settings, const char *spec, struct asb_list *argv)
{
    static const char *const words[] = {"agent-sandbox",
                                        "exec",
                                        "--root",
                                        ".",
                                        "--policy",
                                        POLICY,
                                        "--receipt",
                                        RECEIPT,
                                        "--purpose",
                                        "fetch an MCP server",
                                        "--",
                                        "npm",
                                        "install",
                                        "--prefix=.",
                                        "--no-fund",
                                        "--fetch-retries=1"};
    int result = 0;

    for (size_t i = 0; result == 0 && i < ASB_COUNT(words); i++)
        result = asb_list_add(argv, words[i]);
    if (result == 0 && settings->registries[1])
        result = asb_list_format(argv, "--%s=%s", settings->scope_key, settings->registries[1]);
    return result ?: asb_list_format(argv, "--registry=%s", settings->registries[0])
                  ?: asb_list_add(argv, spec);
}

/* Returns its wait status. Standard input and output are the client's, and stay clear of it. */
static int run_self(char *const *argv, char *const *environment, const char *folder)
{
    ASB_AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    pid_t parent = getpid();
    pid_t pid = nothing < 0 ? -1 : fork();
    int status = 0;

    if (pid < 0)
        return -errno;
    if (pid == 0) {
        /* A client that tires of waiting starts us again, and that start reuses the folder. */
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent && chdir(folder) == 0 &&
            dup2(nothing, STDIN_FILENO) >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
            execve("/proc/self/exe", argv, environment);
        _exit(ASB_EXIT_CANNOT_START);
    }
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? -errno : status;
}

static int read_run_id(int folder, char id[ASB_RUN_ID_SIZE], struct asb_error *error)
{
    ASB_AUTO(asb_record_release) struct asb_record record = {0};
    ASB_AUTO_CLOSE int file = asb_open_no_links(folder, RECEIPT, O_RDONLY, 0);
    int result = file < 0 ? asb_fail_system(error, file, "cannot read " RECEIPT)
                          : asb_record_open(NULL, asb_fd_path(file).text, &record, error);

    if (result == 0)
        snprintf(id, ASB_RUN_ID_SIZE, "%s", record.run.id);
    return result;
}

int asb_package_fetch(const struct asb_run *run, const struct asb_npx *npx, const char *path,
                      char id[ASB_RUN_ID_SIZE], struct asb_error *error)
{
    ASB_AUTO(release_settings) struct settings settings = {0};
    ASB_AUTO(asb_list_release) struct asb_list environment = {0};
    ASB_AUTO(asb_list_release) struct asb_list argv = {0};
    ASB_AUTO_CLOSE int folder = asb_open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);

    if (folder < 0)
        return asb_fail_system(error, folder, "cannot open %s", path);
    int result = ask_npm(run, npx, &settings, error)
                     ?: write_policy(&settings, run->place.workspace, folder, error);
    if (result < 0)
        return result;
    result = make_environment(run, &settings, &environment)
                 ?: make_command(&settings, npx->spec, &argv)
                 ?: run_self(argv.items, environment.items, path);
    if (result < 0)
        return asb_fail_system(error, result, "cannot start npm");
    if (result > 0)
        return asb_fail(error, EIO, "npm failed, as it says above");
    return read_run_id(folder, id, error);
}
