/* The indexes of pip and of uv. */
#include "policy/clients.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define SPACE " \t\r\n"

static const char *const models[] = {
    "lib/python3*/*-packages/pip/_internal/models/index.py",
    NULL,
};

static const struct asb_built_in built_in_index = {
    "own.index", "python3", models, "\nPyPI = ", "\"", "\"",
};
static const struct asb_built_in built_in_files = {
    "own.files", "python3", models, "\nPyPI = ", "file_storage_domain=\"", "\"",
};

static void read_preferences(struct asb_preferences *preferences)
{
    ASB_AUTO_FREE char *shared = strdup(getenv("XDG_CONFIG_DIRS") ?: "/etc/xdg");
    const struct asb_policy *policy = preferences->policy;
    const char *named = getenv("PIP_CONFIG_FILE");
    char folder[PATH_MAX];
    const char *user = asb_client_folder(policy, "XDG_CONFIG_HOME", ".config", folder);

    asb_preferences_read(preferences, "/etc", "uv/uv.toml");
    asb_preferences_read(preferences, user, getenv("UV_CONFIG_FILE") ?: "uv/uv.toml");
    if (named && strcmp(named, "/dev/null") == 0)
        return;
    for (char *rest = shared; rest;)
        asb_preferences_read(preferences, strsep(&rest, ":"), "pip/pip.conf");
    asb_preferences_read(preferences, "/etc", "pip.conf");
    if (!named || access(named, F_OK) < 0) {
        asb_preferences_read(preferences, policy->home, ".pip/pip.conf");
        asb_preferences_read(preferences, user, "pip/pip.conf");
    }
    asb_preferences_read(preferences, getenv("VIRTUAL_ENV"), "pip.conf");
    if (named && named[0] == '/')
        asb_preferences_read(preferences, "/", named);
}

/* `key` is a pattern, since pip takes - and _ alike. */
static const struct asb_preference *find_for_pip(struct asb_preferences *preferences,
                                                 const char *variable, const char *key)
{
    char install[64];
    char global[64];

    snprintf(install, sizeof install, "install.%s", key);
    snprintf(global, sizeof global, "global.%s", key);
    asb_preferences_take(preferences, variable, variable);
    return asb_preferences_find(preferences, variable)
               ?: asb_preferences_find(preferences, install)
               ?: asb_preferences_find(preferences, global);
}

/* The index that pip was built with keeps its files on another host. */
static int open_built_in(struct asb_client *client, const struct asb_preference *chosen)
{
    struct asb_preferences *preferences = &client->preferences;
    const struct asb_preference *index = asb_preferences_find(preferences, built_in_index.name);
    const struct asb_preference *files = asb_preferences_find(preferences, built_in_files.name);
    struct asb_web_address address;
    char url[ASB_ENTRY_LENGTH_MAX];

    if (!index || !files || !asb_web_address_parse(index->value, &address))
        return 0;
    snprintf(url, sizeof url, "//%s", address.rest);
    bool named = false;
    for (size_t i = 0; i < preferences->count; i++)
        named |= &preferences->items[i] != index && strstr(preferences->items[i].value, url);
    if (chosen && !named)
        return 0;
    snprintf(url, sizeof url, "https://%s", files->value);
    int result = asb_client_allow(client, index, index->value, &address);
    return result < 0 ? result : asb_client_allow(client, files, url, &address);
}

static int open_for_pip(struct asb_client *client)
{
    struct asb_preferences *preferences = &client->preferences;
    const struct asb_preference *found = find_for_pip(preferences, "PIP_INDEX_URL", "index?url");
    int result = open_built_in(client, found);

    if (result >= 0)
        result = asb_client_pass_urls(client, found, "PIP_INDEX_URL", SPACE);
    /* Left alone, uv would go to an index that is not open. */
    if (result >= 0 && found)
        result = asb_opening_set(client->opening, "UV_DEFAULT_INDEX", "${PIP_INDEX_URL}");
    found = find_for_pip(preferences, "PIP_EXTRA_INDEX_URL", "extra?index?url");
    if (result >= 0)
        result = asb_client_pass_urls(client, found, "PIP_EXTRA_INDEX_URL", SPACE);
    found = find_for_pip(preferences, "PIP_TRUSTED_HOST", "trusted?host");
    if (result >= 0 && found)
        result = asb_opening_set(client->opening, "PIP_TRUSTED_HOST", found->value);
    return result;
}

/* Gives uv's [[index]] tables the names of its older keys. */
static void read_uv_tables(struct asb_preferences *preferences)
{
    for (size_t i = 0, count = preferences->count; i < count; i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer urls = {0};
        struct asb_preference table = preferences->items[i];
        char flag[64];

        if (!asb_text_starts(table.name, "index#") || !asb_text_ends(table.name, ".url"))
            continue;
        snprintf(flag, sizeof flag, "%.*s.default", (int)strcspn(table.name, "."), table.name);
        const struct asb_preference *is_default = asb_preferences_find(preferences, flag);
        const struct asb_preference *more = asb_preferences_find(preferences, "extra-index-url");
        bool first = is_default && asb_text_starts(is_default->value, "true");

        asb_buffer_format(&urls, "%s %s", more && !first ? more->value : "", table.value);
        asb_preferences_set(preferences, first ? "index-url" : "extra-index-url",
                            asb_buffer_text(&urls), table.source, table.line);
    }
}

int asb_client_pip(struct asb_client *client)
{
    struct asb_preferences *preferences = &client->preferences;

    read_preferences(preferences);
    read_uv_tables(preferences);
    asb_preferences_take(preferences, "index-url", "UV_INDEX_URL");
    asb_preferences_take(preferences, "index-url", "UV_DEFAULT_INDEX");
    asb_preferences_take(preferences, "extra-index-url", "UV_EXTRA_INDEX_URL");
    asb_preferences_take(preferences, "extra-index-url", "UV_INDEX");
    asb_preferences_take(preferences, "PIP_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL");
    asb_preferences_learn(preferences, &built_in_index);
    asb_preferences_learn(preferences, &built_in_files);

    int result = open_for_pip(client);
    if (result >= 0)
        result = asb_client_pass_urls(client, asb_preferences_find(preferences, "index-url"),
                                      "UV_DEFAULT_INDEX", SPACE);
    if (result >= 0)
        result = asb_client_pass_urls(client, asb_preferences_find(preferences, "extra-index-url"),
                                      "UV_INDEX", SPACE);
    return result;
}
