#include "policy/clients.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define SPACE " \t\r\n"

static const struct known_client {
    const char *name;
    asb_client_reader *read;
    const char *advice;
} clients[] = {
    {"npm", asb_client_npm, "install npm, or set NPM_CONFIG_REGISTRY"},
    {"pip", asb_client_pip, "install pip, or set PIP_INDEX_URL"},
    {"cargo", asb_client_cargo, "install cargo, or name a sparse registry in its config.toml"},
    {"go", asb_client_go, "install go, or set GOPROXY"},
};

static const struct known_client *find_client(const char *name)
{
    for (size_t i = 0; i < ASB_COUNT(clients); i++)
        if (strcasecmp(clients[i].name, name) == 0)
            return &clients[i];
    return NULL;
}

int asb_check_client(const struct asb_entry *entry, struct asb_error *error)
{
    if (find_client(entry->text))
        return 0;
    asb_fail(error, EINVAL, "this client is not known; write npm, pip, cargo or go");
    return asb_fail_in_entry(error, -EINVAL, entry->origin, entry->text);
}

int asb_client_open(struct asb_opening *opening, const struct asb_entry *entry)
{
    const struct known_client *known = find_client(entry->text);
    struct asb_client client = {opening, {opening->policy}};

    opening->origin = entry->origin;
    int result = known->read(&client);
    asb_preferences_release(&client.preferences);
    opening->origin = entry->origin;
    if (client.preferences.status < 0)
        return asb_fail_system(opening->error, client.preferences.status,
                               "cannot read the settings of %s, which may have 1 MB a file",
                               known->name);
    if (result >= 0 && client.opened == 0)
        return asb_opening_notice(opening, "no registry was found for %s, so none is open; %s",
                                  known->name, known->advice);
    return result < 0 ? result : 0;
}

int asb_client_allow(struct asb_client *client, const struct asb_preference *preference,
                     const char *url, struct asb_web_address *address)
{
    int result = asb_opening_cite(client->opening, preference->source, preference->line);

    if (result < 0)
        return result;
    /* The notice quotes nothing, since there may be a password. */
    if (!asb_web_address_parse(url, address))
        return strncasecmp(url, "http", 4) == 0
                   ? asb_opening_notice(client->opening, "this registry's URL cannot be read")
                   : 0;
    client->opened++;
    return asb_opening_allow(client->opening, address, ASB_OPEN_PRIVATE | ASB_OPEN_DOWNLOADS) ?: 1;
}

int asb_client_keep_token(struct asb_client *client, const char *token,
                          const struct asb_web_address *address, char variable[ASB_TOKEN_NAME_SIZE])
{
    struct asb_list *tokens = &client->opening->policy->tokens;

    snprintf(variable, ASB_TOKEN_NAME_SIZE, "REGISTRY_TOKEN_%zu", tokens->count / 2 + 1);
    int result = asb_opening_add_credential(client->opening, variable, token, address);
    if (result <= 0) {
        variable[0] = '\0';
        return result;
    }
    if (asb_list_add(tokens, variable) < 0 || asb_list_add(tokens, token) < 0)
        return asb_fail_system(client->opening->error, ENOMEM, "cannot keep a registry's token");
    return 0;
}

static void add_decoded(struct asb_buffer *out, const char *text)
{
    for (; *text; text++) {
        bool escaped =
            text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);

        if (escaped)
            asb_buffer_add_byte(out, (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16));
        else
            asb_buffer_add_byte(out, *text);
        text += escaped ? 2 : 0;
    }
}

struct login {
    struct asb_buffer user; /* as in a URL, with its colon; empty if the secret stands alone */
    struct asb_buffer secret;
};

static void release_login(struct login *login)
{
    asb_buffer_release(&login->user);
    asb_buffer_release(&login->secret);
}

/* Its `default` entry is for any host, and so is left alone. */
static void read_netrc(struct asb_client *client, const char *host, struct login *login)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    char *rest = NULL;
    bool wanted = false;

    if (!asb_preferences_slurp(&client->preferences, client->opening->policy->home,
                               getenv("NETRC") ?: ".netrc", &text))
        return;
    for (char *word = strtok_r(text.data, SPACE, &rest); word;
         word = strtok_r(NULL, SPACE, &rest)) {
        bool takes_value =
            asb_text_among(word, (const char *[]){"machine", "login", "password", NULL});
        const char *value = takes_value ? strtok_r(NULL, SPACE, &rest) ?: "" : "";

        if (strcmp(word, "machine") == 0 || strcmp(word, "default") == 0) {
            if (wanted)
                break;
            wanted = strcasecmp(value, host) == 0;
        } else if (wanted && strcmp(word, "password") == 0) {
            asb_buffer_add_text(&login->secret, value);
        } else if (wanted && strcmp(word, "login") == 0) {
            for (; *value; value++)
                asb_buffer_format(&login->user, isalnum((unsigned char)*value) ? "%c" : "%%%02X",
                                  (unsigned char)*value);
        }
    }
    asb_buffer_add_byte(&login->user, ':');
}

static int add_url(struct asb_client *client, const struct asb_web_address *address,
                   struct asb_buffer *out)
{
    ASB_AUTO(release_login) struct login login = {0};
    char variable[ASB_TOKEN_NAME_SIZE] = "";
    int result = 0;

    if (address->login) {
        const char *colon = strchr(address->login, ':');
        const char *secret = colon && colon[1] ? colon + 1 : address->login;

        asb_buffer_add(&login.user, address->login, (size_t)(secret - address->login));
        add_decoded(&login.secret, secret);
        if (colon && !colon[1])
            asb_buffer_truncate(&login.secret, login.secret.length - 1);
    } else {
        read_netrc(client, address->endpoint.host, &login);
    }
    if (login.secret.length > 0)
        result = asb_client_keep_token(client, login.secret.data, address, variable);
    asb_buffer_add_text(out, address->secure ? "https://" : "http://");
    if (variable[0])
        asb_buffer_format(out, "%s${%s}@", asb_buffer_text(&login.user), variable);
    asb_buffer_add_text(out, address->rest);
    return result;
}

int asb_client_pass_urls(struct asb_client *client, const struct asb_preference *preference,
                         const char *variable, const char *separators)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer urls = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer url = {0};
    struct asb_web_address address;
    int result = 0;

    for (const char *at = preference ? preference->value : ""; result >= 0 && *at;) {
        size_t length = strcspn(at, separators);

        asb_buffer_truncate(&url, 0);
        asb_buffer_add(&url, at, length);
        result = asb_client_allow(client, preference, asb_buffer_text(&url), &address);
        bool local = asb_text_starts(at, "file:") || at[0] == '/';
        if ((result > 0 || local) && urls.length > 0)
            asb_buffer_add_byte(&urls, isspace((unsigned char)at[-1]) ? ' ' : at[-1]);
        if (result > 0)
            result = add_url(client, &address, &urls);
        else if (local)
            asb_buffer_add(&urls, at, length);
        at += length + strspn(at + length, separators);
    }
    if (result < 0 || urls.length == 0)
        return result;
    return asb_opening_set(client->opening, variable, urls.data);
}
