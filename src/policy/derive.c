#include "policy/derive.h"

#include "policy/compile.h"
#include "policy/layer.h"
#include "policy/narrow.h"
#include "policy/values.h"

#include <errno.h>
#include <strings.h>

static int fail_memory(struct asb_error *error)
{
    return asb_fail_system(error, ENOMEM, "cannot make the sub-agent's policy");
}

static int inherit(const struct asb_policy *parent, struct asb_policy *policy)
{
    int result = 0;

    /* The host's ports are the parent's already. */
    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++)
        if (id != ASB_KEY_PUBLISH)
            result = asb_setting_copy(&policy->settings->of[id], &parent->settings->of[id]);
    if (result == 0)
        result = asb_list_add_all(&policy->files, &parent->files);
    if (result == 0)
        result = asb_list_add_all(&policy->secrets, &parent->secrets);
    return result < 0 ? result : asb_list_add_all(&policy->places, &parent->places);
}

static int read_file(struct asb_policy *policy, const struct asb_policy_wish *wish,
                     struct asb_settings *layer, struct asb_error *error)
{
    struct asb_policy_request where = {.workspace = policy->workspace, .home = policy->home};
    const struct asb_setting *extends = &layer->of[ASB_KEY_EXTENDS];

    if (asb_list_add(&policy->names, wish->name ? wish->name : "--policy") < 0)
        return fail_memory(error);
    int result = asb_layer_parse(layer, wish->bytes, policy->names.items[0], policy->nodes, error);
    for (size_t i = 0; result == 0 && i < extends->count; i++)
        if (strcasecmp(extends->entries[i].text, ASB_DEFAULT_PROFILE) != 0)
            return asb_fail_at(error, extends->origin,
                               "a sub-agent's policy always extends its parent's; remove extends");
    return result < 0 ? result : asb_compile_check(layer, &where, error);
}

static int read_flag(struct asb_settings *layer, enum asb_key_id id, const char *flag,
                     const char *text, struct asb_error *error)
{
    if (!text)
        return 0;
    layer->of[id].origin = (struct asb_origin){flag, 0};
    int result = asb_value_parse(asb_key(id), text, &layer->of[id], error);
    return result < 0 ? asb_fail_within(error, result, "%s", flag) : 0;
}

static int narrow(struct asb_policy *policy, const struct asb_policy_wish *wish,
                  struct asb_error *error)
{
    ASB_AUTO(asb_settings_release) struct asb_settings layer = {0};
    int result = wish->bytes ? read_file(policy, wish, &layer, error) : 0;

    if (result == 0)
        result = read_flag(&layer, ASB_KEY_MODE, "--mode", wish->mode, error);
    if (result == 0)
        result = read_flag(&layer, ASB_KEY_FAIL_ON, "--fail-on", wish->fail_on, error);
    if (result < 0)
        return result;
    if (asb_settings_narrow(policy->settings, &layer, &policy->notices) < 0 ||
        (policy->notices.count > 0 &&
         asb_list_add(&policy->notices, "a sub-agent can only narrow its parent's policy") < 0))
        return fail_memory(error);
    return asb_settings_merge(policy->settings, &layer, error);
}

int asb_policy_derive(const struct asb_policy *parent, const struct asb_policy_wish *wish,
                      struct asb_policy **policy, struct asb_error *error)
{
    *policy = asb_policy_new(parent->workspace, parent->home);
    if (!*policy)
        return fail_memory(error);
    int result = inherit(parent, *policy) < 0 ? fail_memory(error) : narrow(*policy, wish, error);
    if (result == 0)
        result = asb_compile(*policy, ASB_ASK_NOTHING, error);
    if (result < 0)
        asb_policy_free(policy);
    return result;
}
