/* --allow-host and --publish, and notices about network keys that have no effect. */
#include "policy/network_keys.h"

#include "policy/values.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* The keys that give access. The others only restrict it, or say how it is had. */
static const enum asb_key_id grants[] = {
    ASB_KEY_ALLOWED_DOMAINS, ASB_KEY_ALLOWED_ADDRESSES, ASB_KEY_HOST_PORTS,
    ASB_KEY_HOST_SOCKETS,    ASB_KEY_PUBLISH,
};

static int turn_on(struct asb_settings *settings, struct asb_origin origin, struct asb_error *error)
{
    struct asb_setting *allowed = &settings->of[ASB_KEY_ALLOW_NETWORK];

    if (allowed->choice->value)
        return 0;
    for (size_t i = 0; i < ASB_COUNT(grants); i++) {
        asb_setting_release(&settings->of[grants[i]]);
        settings->of[grants[i]].origin = origin;
    }
    allowed->origin = origin;
    return asb_value_parse(asb_key(ASB_KEY_ALLOW_NETWORK), "true", allowed, error);
}

static int add_entry(struct asb_settings *settings, enum asb_key_id id, char *text,
                     struct asb_origin origin, struct asb_error *error)
{
    struct asb_setting *setting = &settings->of[id];

    if (asb_value_check_entry(asb_key(id), text, error) < 0)
        return asb_fail_in_entry(error, -EINVAL, origin, text);
    if (asb_key(id)->check(&(struct asb_entry){text, origin}, error) < 0)
        return -EINVAL;
    for (size_t i = 0; i < setting->count; i++)
        if (strcmp(setting->entries[i].text, text) == 0)
            return 0;
    if (setting->count == ASB_ENTRIES_MAX)
        return asb_fail_at(error, origin, "more than %d entries; use wildcards", ASB_ENTRIES_MAX);
    if (asb_setting_add(setting, text, origin) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep %s", origin.file);
    return 0;
}

static int apply_option(struct asb_settings *settings, enum asb_key_id id, const char *option,
                        const struct asb_list *values, struct asb_error *error)
{
    struct asb_origin origin = {option, 0};

    if (!values || values->count == 0)
        return 0;
    int result = turn_on(settings, origin, error);
    for (size_t i = 0; result == 0 && i < values->count; i++)
        result = add_entry(settings, id, values->items[i], origin, error);
    return result;
}

int asb_network_apply_options(struct asb_settings *settings,
                              const struct asb_policy_request *request, struct asb_error *error)
{
    int result = apply_option(settings, ASB_KEY_ALLOWED_DOMAINS, "--allow-host",
                              request->allow_hosts, error);

    if (result == 0)
        result = apply_option(settings, ASB_KEY_PUBLISH, "--publish", request->publish, error);
    return result;
}

static bool is_default(struct asb_origin origin)
{
    return strcmp(origin.file, ASB_DEFAULT_PROFILE) == 0;
}

static int remark_on_switch(struct asb_policy *policy)
{
    const struct asb_setting *of = policy->settings->of;

    /* Whoever wrote "false" knows, and whoever was not trusted to write "true" has been told. */
    if (!is_default(of[ASB_KEY_ALLOW_NETWORK].origin) || policy->distrusted)
        return 0;
    for (size_t i = 0; i < ASB_COUNT(grants); i++) {
        const struct asb_setting *setting = &of[grants[i]];

        if (setting->count > 0 && !is_default(setting->origin))
            return asb_list_format(&policy->notices,
                                   "%s:%u: %s has no effect, and the run has no network; add "
                                   "'allow_network: true'",
                                   setting->origin.file, setting->origin.line,
                                   asb_key(grants[i])->name);
    }
    return 0;
}

int asb_network_remark(struct asb_policy *policy)
{
    const struct asb_network *network = policy->network;
    int result = 0;

    if (!network->allowed)
        return remark_on_switch(policy);
    for (size_t i = 0; result == 0 && i < network->host_socket_count; i++) {
        const struct asb_host_socket *socket = &network->host_sockets[i];

        if (!socket->path)
            result = asb_list_format(&policy->notices, "%s:%u: %s does not hold a socket's path",
                                     socket->origin.file, socket->origin.line, socket->text);
    }
    return result;
}
