#include "run/environment.h"

#include "base/path.h"
#include "base/text.h"
#include "scan/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* We set these ourselves. */
static const char *const replaced[] = {
    "HOME", "TMPDIR", "TMP", "TEMP", "PWD", "OLDPWD", "AGENT_SANDBOX_*", NULL,
};

/* These lead to the host's services, settings or caches, and would only cause refusals. */
static const char *const dropped[] = {
    "SSH_AUTH_SOCK",      "SSH_AGENT_PID", "GPG_AGENT_INFO",
    "DBUS_*_BUS_ADDRESS", "XDG_*_HOME",    "XDG_RUNTIME_DIR",
    "GIT_CONFIG_GLOBAL",  "GIT_ASKPASS",   "GOCACHE",
    "PIP_CACHE_DIR",      "UV_CACHE_DIR",  "npm_config_cache",
    "NPM_CONFIG_CACHE",   "CCACHE_DIR",    NULL,
};

/* Where these name the usual place, leaving them out lets the tool find its overlay in scratch. */
static const struct {
    const char *name;
    const char *usual;
} usual_places[] = {{"CARGO_HOME", ".cargo"}, {"GOPATH", "go"}, {"GOMODCACHE", "go/pkg/mod"}};

/* If the policy leaves `probe` unwritable, the variable sends the tool's cache elsewhere. */
static const struct {
    const char *probe;
    const char *name;
    const char *value;
    const char *cache; /* its name in scratch, which follows the value; or NULL */
} diversions[] = {
    {"target/debug/x", "CARGO_TARGET_DIR", "", "cargo-target"},
    {".pytest_cache/v/x", "PYTEST_ADDOPTS", "-o cache_dir=", "pytest"},
    {".mypy_cache/x", "MYPY_CACHE_DIR", "", "mypy"},
    {".ruff_cache/x", "RUFF_CACHE_DIR", "", "ruff"},
    /* A cache in scratch would have the standard library compiled anew in every run. */
    {"__pycache__/x.pyc", "PYTHONDONTWRITEBYTECODE", "1", NULL},
    {".git/index.lock", "GIT_OPTIONAL_LOCKS", "0", NULL},
};

/* Unasked, these tools look for news of themselves, and the refusal would count as a finding. */
static const char *const quiet[][2] = {
    {"NPM_CONFIG_UPDATE_NOTIFIER", "false"},
    {"NPM_CONFIG_AUDIT", "false"},
    {"NO_UPDATE_NOTIFIER", "1"},
    {"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
};

const char *const *asb_runner_file_variables(void)
{
    static const char *const names[] = {"GITHUB_ENV",   "GITHUB_PATH",         "GITHUB_OUTPUT",
                                        "GITHUB_STATE", "GITHUB_STEP_SUMMARY", NULL};

    return names;
}

static bool names_usual_place(const char *home, const char *name, const char *value)
{
    const char *rest = asb_path_below(value, home);

    for (size_t i = 0; rest && i < ASB_COUNT(usual_places); i++)
        if (strcmp(name, usual_places[i].name) == 0 && strcmp(rest, usual_places[i].usual) == 0)
            return true;
    return false;
}

static int pass_on(const struct asb_context *context, const char *entry, struct asb_list *out)
{
    const struct asb_list *allowed = &context->policy->allowed_env;
    const char *equals = strchr(entry, '=');
    char name[256];

    if (!equals || asb_variable_withheld(entry, allowed))
        return 0;
    snprintf(name, sizeof name, "%.*s", (int)(equals - entry), entry);
    if (asb_text_among(name, replaced))
        return 0;
    /* Scripts append to these without looking, and what they write would steer later steps. */
    if (asb_text_among(name, asb_runner_file_variables()))
        return asb_list_format(out, "%s=/dev/null", name);
    bool asked_for =
        allowed->count > 0 && asb_text_among(name, (const char *const *)allowed->items);
    if (!asked_for && (asb_text_among(name, dropped) ||
                       names_usual_place(context->layout->home, name, equals + 1)))
        return 0;
    return asb_list_add(out, entry);
}

static bool is_writable(const struct asb_context *context, const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct asb_action action = {ASB_ACTION_FILE_WRITE, path, NULL, 0};

    if (asb_path_join(path, folder, name) < 0)
        return false;
    struct asb_decision decision = asb_decide(context, &action);
    return asb_decision_permits(&decision);
}

static int divert_caches(const struct asb_context *context, const char *folder,
                         struct asb_list *out)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < ASB_COUNT(diversions); i++) {
        const char *probe = diversions[i].probe;

        if (getenv(diversions[i].name) ||
            is_writable(context,
                        asb_text_starts(probe, ".git/") ? context->layout->workspace : folder,
                        probe))
            continue;
        if (diversions[i].cache)
            result =
                asb_list_format(out, "%s=%s%s/home/.cache/%s", diversions[i].name,
                                diversions[i].value, context->layout->scratch, diversions[i].cache);
        else
            result = asb_list_format(out, "%s=%s", diversions[i].name, diversions[i].value);
    }
    return result;
}

int asb_environment_build(const struct asb_context *context, const char *id, const char *folder,
                          struct asb_list *environment)
{
    const char *scratch = context->layout->scratch;
    int result = 0;

    for (char **entry = environ; result == 0 && *entry; entry++)
        result = pass_on(context, *entry, environment);
    for (size_t i = 0; result == 0 && i < ASB_COUNT(quiet); i++)
        if (!getenv(quiet[i][0]))
            result = asb_list_format(environment, "%s=%s", quiet[i][0], quiet[i][1]);
    if (result == 0)
        result = asb_list_format(environment, "HOME=%s/home", scratch);
    if (result == 0)
        result = asb_list_format(environment, "TMPDIR=%s/tmp", scratch);
    if (result == 0)
        result = asb_list_format(environment, "PWD=%s", folder);
    if (result == 0)
        result = asb_list_format(environment, "AGENT_SANDBOX_RUN=%s", id);
    return result < 0 ? result : divert_caches(context, folder, environment);
}
