/* Cargo's sparse registries. */
#include "policy/clients.h"

#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SPARSE "sparse+"
#define OWN_SOURCE "source.crates-io."
#define VARIABLE_PREFIX "CARGO_REGISTRIES_"

static const char *const programs[] = {"bin/cargo", NULL};

static const struct asb_built_in built_in = {
    "own", "cargo", programs, SPARSE "https://index.", "://", "/",
};

/* CARGO_REGISTRIES_MY_OWN_INDEX is registries.my-own.index. */
static void read_variables(struct asb_preferences *preferences)
{
    static const char *const wanted[] = {VARIABLE_PREFIX "?*_INDEX", VARIABLE_PREFIX "?*_TOKEN",
                                         NULL};
    char variable[128];
    char name[sizeof variable + sizeof "registries."];

    for (char **entry = environ; *entry; entry++) {
        snprintf(variable, sizeof variable, "%.*s", (int)strcspn(*entry, "="), *entry);
        if (!asb_text_among(variable, wanted))
            continue;
        snprintf(name, sizeof name, "registries.%s", variable + strlen(VARIABLE_PREFIX));
        *strrchr(name, '_') = '.';
        for (char *at = name; *at; at++)
            *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
        asb_preferences_take(preferences, name, variable);
    }
}

/*
 * An index names the host of its files in config.json, of which cargo keeps a copy once it has used
 * the index. Returns 1 if one was found.
 */
static int open_files(struct asb_client *client, const char *home, const char *host)
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    int result = 0;

    if (snprintf(pattern, sizeof pattern, "%s/registry/index/%s-*/config.json", home, host) <
        (int)sizeof pattern)
        glob(pattern, 0, NULL, &found);
    for (size_t i = 0; result >= 0 && i < found.gl_pathc; i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
        struct asb_web_address address;

        if (!asb_preferences_slurp(&client->preferences, "/", found.gl_pathv[i], &text))
            continue;
        json_auto_t *root = json_loadb(text.data, text.length, 0, NULL);
        const char *url = json_string_value(json_object_get(root, "dl"));
        if (url)
            result = asb_client_allow(client, &(struct asb_preference){.source = found.gl_pathv[i]},
                                      url, &address);
    }
    globfree(&found);
    return result;
}

/* Until cargo has used its own index, all that is known of its files is that they are next door. */
static int open_built_in(struct asb_client *client, const char *home)
{
    struct asb_web_address address;
    char url[ASB_ENTRY_LENGTH_MAX];

    asb_preferences_learn(&client->preferences, &built_in);
    const struct asb_preference *own = asb_preferences_find(&client->preferences, built_in.name);
    if (!own)
        return 0;
    snprintf(url, sizeof url, "https://%s", own->value);
    int result = asb_client_allow(client, own, url, &address);
    if (result <= 0)
        return result;
    result = open_files(client, home, address.endpoint.host);
    snprintf(address.host, sizeof address.host, "*%s", strchrnul(own->value, '.'));
    return result != 0 ? result
                       : asb_opening_allow(client->opening, &address,
                                           ASB_OPEN_PRIVATE | ASB_OPEN_DOWNLOADS);
}

static int add_token(struct asb_client *client, const char *index,
                     const struct asb_web_address *address, struct asb_list *lines)
{
    char variable[ASB_TOKEN_NAME_SIZE] = "";
    char name[ASB_ENTRY_LENGTH_MAX];

    snprintf(name, sizeof name, "%.*s.token", (int)(strrchr(index, '.') - index), index);
    const struct asb_preference *token = asb_preferences_find(&client->preferences, name);
    int result = token ? asb_client_keep_token(client, token->value, address, variable) : 0;
    if (!variable[0])
        return result;
    if (asb_list_format(lines, "%s = \"${%s}\"", name, variable) < 0)
        client->preferences.status = -ENOMEM;
    return result < 0
               ? result
               : asb_opening_set(client->opening, "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS",
                                 "cargo:token");
}

struct files {
    struct asb_list configuration;
    struct asb_list credentials;
};

static void release_files(struct files *files)
{
    asb_list_release(&files->configuration);
    asb_list_release(&files->credentials);
}

static int open_index(struct asb_client *client, const char *home,
                      const struct asb_preference *index, struct files *files)
{
    struct asb_web_address address;

    if (!asb_text_starts(index->value, SPARSE))
        return asb_opening_cite(client->opening, index->source, index->line)
                   ?: asb_opening_notice(client->opening,
                                         "only a sparse+ registry is opened, and this is none");
    int result = asb_client_allow(client, index, index->value + strlen(SPARSE), &address);
    if (result <= 0)
        return result;
    if (asb_list_format(&files->configuration, "%s = \"" SPARSE "http%s://%s\"", index->name,
                        address.secure ? "s" : "", address.rest) < 0)
        client->preferences.status = -ENOMEM;
    result = add_token(client, index->name, &address, &files->credentials);
    return result < 0 ? result : open_files(client, home, address.endpoint.host);
}

int asb_client_cargo(struct asb_client *client)
{
    static const char *const names[] = {"config.toml", "config", "credentials.toml", "credentials"};
    static const char *const indexes[] = {"registries.*.index", "source.*.registry", NULL};
    ASB_AUTO(release_files) struct files files = {0};
    struct asb_preferences *preferences = &client->preferences;
    char folder[PATH_MAX];
    const char *home = asb_client_folder(preferences->policy, "CARGO_HOME", ".cargo", folder);
    int result = 0;

    for (size_t i = 0; i < ASB_COUNT(names); i++)
        asb_preferences_read(preferences, home, names[i]);
    read_variables(preferences);
    if (home && !asb_preferences_find(preferences, OWN_SOURCE "replace-with"))
        result = open_built_in(client, home);
    for (size_t i = 0; home && result >= 0 && i < preferences->count; i++) {
        const struct asb_preference *each = &preferences->items[i];

        if (asb_text_among(each->name, indexes) && !asb_text_starts(each->name, OWN_SOURCE))
            result = open_index(client, home, each, &files);
        else if (asb_text_ends(each->name, ".replace-with") &&
                 asb_list_format(&files.configuration, "%s = \"%s\"", each->name, each->value) < 0)
            preferences->status = -ENOMEM;
    }
    if (result >= 0)
        result = asb_opening_put(client->opening, ".cargo/config.toml", &files.configuration);
    if (result == 0)
        result = asb_opening_put(client->opening, ".cargo/credentials.toml", &files.credentials);
    return result;
}
