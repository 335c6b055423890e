#include "learn/variant.h"

#include <errno.h>
#include <string.h>

static const enum asb_key_id keys[ASB_LIST_COUNT] = {
    [ASB_LIST_COMMANDS] = ASB_KEY_ALLOWED_COMMANDS,
    [ASB_LIST_DENIED_COMMANDS] = ASB_KEY_DENIED_COMMANDS,
    [ASB_LIST_READ] = ASB_KEY_ALLOWED_PATHS_READ,
    [ASB_LIST_WRITE] = ASB_KEY_ALLOWED_PATHS_WRITE,
    [ASB_LIST_PROTECTED] = ASB_KEY_PROTECTED_PATHS,
    [ASB_LIST_DENIED] = ASB_KEY_DENIED_PATHS,
};

enum asb_key_id asb_list_key(enum asb_list_id list)
{
    return keys[list];
}

enum asb_list_id asb_list_of_rule(const char *rule)
{
    for (enum asb_list_id list = 0; rule && list < ASB_LIST_COUNT; list++)
        if (strcmp(asb_key(keys[list])->name, rule) == 0)
            return list;
    return ASB_LIST_COUNT;
}

bool asb_list_forbids(enum asb_list_id list)
{
    return list < ASB_LIST_COUNT && asb_key(keys[list])->adds;
}

static struct asb_paths **paths_of(struct asb_policy *policy, enum asb_list_id list)
{
    struct asb_paths **lists[ASB_LIST_COUNT] = {
        [ASB_LIST_READ] = &policy->allowed_paths_read,
        [ASB_LIST_WRITE] = &policy->allowed_paths_write,
        [ASB_LIST_PROTECTED] = &policy->protected_paths,
        [ASB_LIST_DENIED] = &policy->denied_paths,
    };

    return lists[list];
}

const struct asb_paths *asb_list_paths(const struct asb_policy *policy, enum asb_list_id list)
{
    struct asb_paths **paths = paths_of((struct asb_policy *)policy, list);

    return paths ? *paths : NULL;
}

int asb_variant_open(struct asb_variant *variant, const struct asb_policy *base,
                     const struct asb_policy_request *request)
{
    struct asb_policy *policy = &variant->policy;

    *variant = (struct asb_variant){*base, request->home};
    for (enum asb_list_id list = ASB_LIST_READ; list < ASB_LIST_COUNT; list++)
        *paths_of(policy, list) = NULL;
    policy->allowed_commands =
        asb_commands_new(ASB_COMMANDS_ALLOW, request->workspace, request->home);
    policy->denied_commands =
        asb_commands_new(ASB_COMMANDS_DENY, request->workspace, request->home);
    return policy->allowed_commands && policy->denied_commands ? 0 : -ENOMEM;
}

int asb_variant_add(struct asb_variant *variant, enum asb_list_id list, const char *text,
                    struct asb_error *error)
{
    struct asb_policy *policy = &variant->policy;
    struct asb_paths **paths = paths_of(policy, list);

    if (paths)
        return asb_paths_add(paths, text, (struct asb_origin){0}, variant->home, error);
    return asb_commands_add(list == ASB_LIST_COMMANDS ? policy->allowed_commands
                                                      : policy->denied_commands,
                            text, (struct asb_origin){0}, error);
}

static int inherit_commands(struct asb_variant *variant, const struct asb_commands *commands,
                            asb_entry_filter *keep, const void *context, bool unsign)
{
    struct asb_error error;
    int result = 0;

    for (size_t i = 0; result == 0 && i < asb_commands_count(commands); i++) {
        const struct asb_command_pattern *pattern = asb_commands_at(commands, i);
        bool turned = unsign && pattern->text[0] == '!';

        /* An exception is read as narrowly as an entry of the allow list. */
        if (!keep || keep(context, pattern->text, pattern->origin))
            result = asb_variant_add(variant, turned ? ASB_LIST_COMMANDS : ASB_LIST_DENIED_COMMANDS,
                                     pattern->text + turned, &error);
    }
    return result;
}

int asb_variant_inherit(struct asb_variant *variant, const struct asb_policy *base,
                        enum asb_list_id list, asb_entry_filter *keep, const void *context,
                        bool unsign)
{
    const struct asb_paths *paths = asb_list_paths(base, list);
    struct asb_error error;
    int result = 0;

    if (list == ASB_LIST_DENIED_COMMANDS)
        return inherit_commands(variant, base->denied_commands, keep, context, unsign);
    for (size_t i = 0; result == 0 && i < asb_paths_count(paths); i++) {
        const struct asb_pattern *pattern = asb_paths_at(paths, i);

        if (keep && !keep(context, pattern->text, pattern->origin))
            continue;
        /* The twin of a pattern that passes through a link shares its text. */
        if (i > 0 && asb_paths_at(paths, i - 1)->text == pattern->text)
            result =
                asb_paths_add_moved(*paths_of(&variant->policy, list), pattern->prefix, &error);
        else
            result = asb_variant_add(variant, list, pattern->text + (unsign && pattern->negated),
                                     &error);
    }
    return result;
}

void asb_variant_release(struct asb_variant *variant)
{
    asb_commands_free(&variant->policy.allowed_commands);
    asb_commands_free(&variant->policy.denied_commands);
    for (enum asb_list_id list = ASB_LIST_READ; list < ASB_LIST_COUNT; list++)
        asb_paths_free(paths_of(&variant->policy, list));
}
