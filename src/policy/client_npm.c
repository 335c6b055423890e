/* npm's registries, which pnpm, Yarn 1 and Bun take from the same .npmrc. */
#include "policy/clients.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/furnishings.h"

#include <stdio.h>
#include <string.h>

#define VARIABLE_PREFIX "npm_config_"

static const char *const definitions[] = {
    "node_modules/@npmcli/config/lib/definitions/definitions.js",
    "lib/node_modules/npm/node_modules/@npmcli/config/lib/definitions/definitions.js",
    "share/nodejs/npm/lib/utils/config/definitions.js",
    "lib/utils/config/definitions.js",
    NULL,
};

static const struct asb_built_in built_in = {
    "registry", "npm", definitions, "('registry', {", "default: '", "'",
};

static void read_variables(struct asb_preferences *preferences)
{
    char variable[ASB_ENTRY_LENGTH_MAX];

    for (char **entry = environ; *entry; entry++) {
        if (strncasecmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        snprintf(variable, sizeof variable, "%.*s", (int)strcspn(*entry, "="), *entry);
        const char *name = variable + strlen(VARIABLE_PREFIX);
        asb_preferences_take(preferences, strcasecmp(name, "registry") ? name : "registry",
                             variable);
    }
}

static void read_preferences(struct asb_preferences *preferences)
{
    const struct asb_policy *policy = preferences->policy;
    const char *global = getenv("npm_config_globalconfig") ?: getenv("NPM_CONFIG_GLOBALCONFIG");
    const char *user = getenv("npm_config_userconfig") ?: getenv("NPM_CONFIG_USERCONFIG");
    char prefix[PATH_MAX];

    asb_preferences_read(preferences, asb_client_prefix(policy, "npm", prefix), "npmrc");
    if (!global)
        asb_preferences_read(preferences, "/etc", "npmrc");
    asb_preferences_read(preferences, asb_client_prefix(policy, "node", prefix),
                         global ?: "etc/npmrc");
    asb_preferences_read(preferences, policy->home, user ?: ".npmrc");
    read_variables(preferences);
    if (!asb_preferences_find(preferences, "registry"))
        asb_preferences_learn(preferences, &built_in);
}

/* A token is set as "//HOST/PATH/:_authToken". It is kept if it is for the registry's host. */
static int add_tokens(struct asb_client *client, const struct asb_web_address *registry,
                      struct asb_list *done, struct asb_list *lines)
{
    static const char *const names[] = {"//*:_authToken", "//*:_auth", NULL};
    size_t length = strcspn(registry->rest, "/");
    int result = 0;

    for (size_t i = 0; result == 0 && i < client->preferences.count; i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
        const struct asb_preference *each = &client->preferences.items[i];
        char variable[ASB_TOKEN_NAME_SIZE];

        if (!asb_text_among(each->name, names) ||
            strncasecmp(each->name + 2, registry->rest, length) != 0 ||
            each->name[2 + length] != '/' || asb_list_has(done, each->name) ||
            !asb_expand_variables(&token, each->value, environ))
            continue;
        result = asb_client_keep_token(client, asb_buffer_text(&token), registry, variable);
        if (result == 0 && variable[0] &&
            (asb_list_add(done, each->name) < 0 ||
             asb_list_format(lines, "%s=${%s}", each->name, variable) < 0))
            client->preferences.status = -ENOMEM;
    }
    return result;
}

int asb_client_npm(struct asb_client *client)
{
    static const char *const names[] = {"registry", "@*:registry", NULL};
    ASB_AUTO(asb_list_release) struct asb_list lines = {0};
    ASB_AUTO(asb_list_release) struct asb_list done = {0};
    struct asb_web_address address;
    int result = 0;

    read_preferences(&client->preferences);
    for (size_t i = 0; result >= 0 && i < client->preferences.count; i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer url = {0};
        const struct asb_preference *each = &client->preferences.items[i];

        if (!asb_text_among(each->name, names) || !asb_expand_variables(&url, each->value, environ))
            continue;
        result = asb_client_allow(client, each, asb_buffer_text(&url), &address);
        if (result <= 0)
            continue;
        if (asb_list_format(&lines, "%s=http%s://%s", each->name, address.secure ? "s" : "",
                            address.rest) < 0)
            client->preferences.status = -ENOMEM;
        result = add_tokens(client, &address, &done, &lines);
    }
    if (result >= 0)
        result = asb_opening_put(client->opening, ".npmrc", &lines);
    if (result == 0)
        result = asb_opening_set(client->opening, "NPM_CONFIG_USERCONFIG", "${HOME}/.npmrc");
    return result;
}
