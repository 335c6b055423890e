#include "policy/named_files.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/chain.h"
#include "policy/values.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct locator {
    const struct asb_key *key;
    const char *folder;
    const char *home;
    struct asb_document *nodes;
    struct asb_error *error;
};

static int locate_text(const struct locator *locator, char **text, struct asb_origin origin)
{
    bool from_home = asb_text_starts(*text, "~/");
    char path[PATH_MAX];

    if (asb_path_join(path, from_home ? locator->home : locator->folder,
                      from_home ? *text + 1 + strspn(*text + 1, "/") : *text) < 0)
        return asb_fail_at(locator->error, origin, "the file's path is too long");
    asb_path_normalise(path);
    if (asb_value_check_text(path, locator->error) < 0)
        return asb_fail_in_entry(locator->error, -EINVAL, origin, path);
    char *copy = strdup(path);
    if (!copy)
        return asb_fail_system(locator->error, ENOMEM, "cannot keep %s", locator->key->name);
    free(*text);
    *text = copy;
    return 0;
}

static bool is_file_field(const struct asb_key *key, const char *word)
{
    for (const char *const *field = key->files; *field; field++)
        if (strcasecmp(*field, word) == 0)
            return true;
    return false;
}

/* It works on copies, since an alias may use the same node where it names no file. */
static int locate_node(const struct locator *locator, const struct asb_node **node, bool is_file)
{
    bool scalar = (*node)->kind == ASB_NODE_SCALAR;
    int result = 0;

    if (scalar && (!is_file || (*node)->text[0] == '\0'))
        return 0;
    struct asb_node *copy = asb_document_copy(locator->nodes, *node);
    if (!copy)
        return asb_fail_system(locator->error, ENOMEM, "cannot keep %s", locator->key->name);
    *node = copy;
    copy->names_file = scalar;
    if (scalar)
        return locate_text(locator, &copy->text, copy->origin);
    for (size_t i = 0; result == 0 && i < copy->count; i++) {
        if (copy->kind == ASB_NODE_LIST)
            result = locate_node(locator, &copy->children[i], is_file);
        else if (i % 2)
            result = locate_node(locator, &copy->children[i],
                                 is_file_field(locator->key, copy->children[i - 1]->text));
    }
    return result;
}

static int locate_setting(const struct locator *locator, struct asb_setting *setting)
{
    bool url = setting->text && locator->key->or_url && strstr(setting->text, "://");
    int result = setting->text && !url ? locate_text(locator, &setting->text, setting->origin) : 0;

    for (size_t i = 0; result == 0 && i < setting->count; i++) {
        struct asb_entry *entry = &setting->entries[i];

        result = locate_node(locator, &entry->node,
                             is_file_field(locator->key, entry->word ? entry->word->text : ""));
        if (result == 0 && asb_entry_spell(locator->key, entry) < 0)
            result = asb_fail_system(locator->error, ENOMEM, "cannot keep %s", locator->key->name);
    }
    return result;
}

int asb_named_files_locate(struct asb_settings *layer, const char *folder, const char *home,
                           struct asb_document *nodes, struct asb_error *error)
{
    int result = 0;

    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++) {
        struct locator locator = {asb_key(id), folder, home, nodes, error};

        if (locator.key->files)
            result = locate_setting(&locator, &layer->of[id]);
    }
    return result;
}

static int list_file(struct asb_policy *policy, const struct asb_key *key, const char *path)
{
    char located[PATH_MAX];
    char resolved[PATH_MAX];
    const char *const forms[] = {
        path,
        asb_chain_locate(path, located) == 0 ? located : path,
        realpath(path, resolved) ? resolved : path,
    };
    int result = 0;

    for (size_t i = 0; result == 0 && i < ASB_COUNT(forms); i++) {
        if (!asb_list_has(&policy->files, forms[i]))
            result = asb_list_add(&policy->files, forms[i]);
        if (result == 0 && key->secret && !asb_list_has(&policy->secrets, forms[i]))
            result = asb_list_add(&policy->secrets, forms[i]);
    }
    return result;
}

static int list_node(struct asb_policy *policy, const struct asb_key *key,
                     const struct asb_node *node)
{
    int result = node->names_file ? list_file(policy, key, node->text) : 0;

    for (size_t i = 0; result == 0 && i < node->count; i++)
        result = list_node(policy, key, node->children[i]);
    return result;
}

int asb_named_files_list(struct asb_policy *policy, struct asb_error *error)
{
    int result = 0;

    policy->source_count = policy->files.count;
    for (size_t i = 0; result == 0 && i < policy->consulted.count; i++)
        result = list_file(policy, asb_key(ASB_KEY_CLIENTS), policy->consulted.items[i]);
    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++) {
        const struct asb_setting *setting = &policy->settings->of[id];
        const struct asb_key *key = asb_key(id);

        if (key->files && setting->text && setting->text[0] == '/')
            result = list_file(policy, key, setting->text);
        for (size_t i = 0; result == 0 && key->files && i < setting->count; i++)
            result = list_node(policy, key, setting->entries[i].node);
    }
    return result < 0 ? asb_fail_system(error, result, "cannot list the policy's files") : 0;
}
