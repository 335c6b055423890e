/* Go's module proxies and checksum database. */
#include "policy/clients.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Before 1.21 the defaults were in the source alone. */
static const char *const sources[] = {"src/cmd/go/internal/cfg/cfg.go", NULL};
static const char *const defaults[] = {"go.env", "go/go.env", NULL};

static const struct asb_built_in built_in[] = {
    {"GOPROXY", "go", defaults, "\nGOPROXY=", "=", "\r\n"},
    {"GOSUMDB", "go", defaults, "\nGOSUMDB=", "=", "\r\n"},
    {"GOPROXY", "go", sources, "envOr(\"GOPROXY\"", ", \"", "\""},
    {"GOSUMDB", "go", sources, "envOr(\"GOSUMDB\"", ", \"", "\""},
};

/* The sandbox's go does not see the file that `go env -w` writes, so it is told these. */
static const char *const passed[] = {
    "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOINSECURE", "GOFLAGS", "GOTOOLCHAIN",
};

/* The form is "NAME[+KEY] [URL]". */
static int open_database(struct asb_client *client, const struct asb_preference *database)
{
    struct asb_web_address address;
    char url[ASB_ENTRY_LENGTH_MAX];

    if (!database || strcmp(database->value, "off") == 0)
        return 0;
    const char *space = strrchr(database->value, ' ');
    snprintf(url, sizeof url, "https://%.*s", (int)strcspn(database->value, "+"), database->value);
    return asb_client_allow(client, database, space ? space + 1 : url, &address);
}

int asb_client_go(struct asb_client *client)
{
    struct asb_preferences *preferences = &client->preferences;
    const char *named = getenv("GOENV") ?: "";
    char folder[PATH_MAX];

    if (strcmp(named, "off") != 0)
        asb_preferences_read(
            preferences,
            asb_client_folder(preferences->policy, "XDG_CONFIG_HOME", ".config", folder),
            named[0] ? named : "go/env");
    asb_preferences_take(preferences, "GOPROXY", "GOPROXY");
    for (size_t i = 0; i < ASB_COUNT(passed); i++)
        asb_preferences_take(preferences, passed[i], passed[i]);
    for (size_t i = 0; i < ASB_COUNT(built_in); i++)
        if (!asb_preferences_find(preferences, built_in[i].name))
            asb_preferences_learn(preferences, &built_in[i]);

    /* This leaves out "direct", which would have go try each module's own host. */
    int result =
        asb_client_pass_urls(client, asb_preferences_find(preferences, "GOPROXY"), "GOPROXY", ",|");
    if (result >= 0 && client->opened > 0)
        result = open_database(client, asb_preferences_find(preferences, "GOSUMDB"));
    for (size_t i = 0; result >= 0 && i < ASB_COUNT(passed); i++) {
        const struct asb_preference *found = asb_preferences_find(preferences, passed[i]);

        if (found && found->line > 0)
            result = asb_opening_cite(client->opening, found->source, found->line)
                         ?: asb_opening_set(client->opening, passed[i], found->value);
    }
    return result;
}
