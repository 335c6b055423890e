#include "policy/layer.h"

#include "base/text.h"
#include "policy/document.h"
#include "policy/values.h"

#include <errno.h>
#include <string.h>

static int fail_unknown(const struct asb_node *word, const char *section, struct asb_error *error)
{
    const struct asb_key *nearest = asb_key_nearest(word->text);

    if (asb_text_starts(word->text, "//"))
        return asb_fail_at(error, word->origin, "only # starts a comment; remove this one");
    if (strchr(word->text, ':'))
        return asb_fail_at(error, word->origin, "unknown key '%.60s'; put a space after the colon",
                           word->text);
    if (!nearest)
        return asb_fail_at(error, word->origin,
                           "unknown key '%.60s'; 'agent-sandbox policy show' lists the keys",
                           word->text);
    const char *own = asb_key_word(nearest);
    if (asb_key_find(section, own) != ASB_KEY_COUNT)
        return asb_fail_at(error, word->origin, "unknown key '%.60s'; did you mean '%s'?",
                           word->text, own);
    if (own == nearest->name)
        return asb_fail_at(error, word->origin,
                           "unknown key '%.60s' under '%s'; did you mean '%s', not indented?",
                           word->text, section, own);
    return asb_fail_at(error, word->origin,
                       "unknown key '%.60s'; did you mean '%s', indented under '%.*s'?", word->text,
                       own, (int)(own - nearest->name - 1), nearest->name);
}

static int fail_type(const struct asb_key *key, const struct asb_node *value,
                     struct asb_origin origin, struct asb_error *error)
{
    static const char *const found[] = {
        [ASB_NODE_NULL] = "has no value",
        [ASB_NODE_SCALAR] = "cannot be a single value",
        [ASB_NODE_LIST] = "cannot be a list",
        [ASB_NODE_MAPPING] = "cannot be a mapping",
    };
    ASB_AUTO(asb_buffer_release) struct asb_buffer wanted = {0};

    asb_value_describe(&wanted, key);
    if (value->kind == ASB_NODE_NULL && asb_key_lists(key))
        asb_buffer_add_text(&wanted, ", or [] to allow nothing");
    if (value->kind == ASB_NODE_NULL)
        asb_buffer_add_text(&wanted, ", or remove the key");
    return asb_fail_at(error, origin, "%s %s; write %s", key->name, found[value->kind],
                       asb_buffer_text(&wanted));
}

static int read_entries(const struct asb_key *key, const struct asb_node *list,
                        struct asb_setting *setting, struct asb_error *error);

static int read_entry(const struct asb_key *key, const struct asb_node *entry,
                      struct asb_setting *setting, struct asb_error *error)
{
    /* YAML has no way to join lists, so an anchored list within a list stands for its entries. */
    if (entry->kind == ASB_NODE_LIST && entry->anchored)
        return read_entries(key, entry, setting, error);
    if (entry->kind == ASB_NODE_NULL && entry->text[0] == '\0')
        return asb_fail_at(error, entry->origin,
                           "an entry of %s is empty; remove it, or put it in quotes if it starts "
                           "with # or &",
                           key->name);
    if (entry->kind != ASB_NODE_SCALAR)
        return asb_fail_at(error, entry->origin, "an entry of %s is not text; put it in quotes",
                           key->name);
    if (setting->count == ASB_ENTRIES_MAX)
        return asb_fail_at(error, entry->origin, "%s has more than %d entries; use wildcards",
                           key->name, ASB_ENTRIES_MAX);
    int result = asb_value_check_entry(key, entry->text, error);
    if (result == 0 && asb_setting_add(setting, entry->text, entry->origin) < 0)
        result = asb_fail_system(error, ENOMEM, "cannot keep it");
    return result < 0 ? asb_fail_in_entry(error, result, entry->origin, entry->text) : 0;
}

static int read_entries(const struct asb_key *key, const struct asb_node *list,
                        struct asb_setting *setting, struct asb_error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < list->count; i++)
        result = read_entry(key, list->children[i], setting, error);
    return result;
}

static int read_section(struct asb_settings *layer, const struct asb_node *mapping,
                        const char *section, struct asb_error *error);

static int read_value(struct asb_settings *layer, enum asb_key_id id, struct asb_origin origin,
                      const struct asb_node *value, struct asb_error *error)
{
    const struct asb_key *key = asb_key(id);
    bool section = key->type == ASB_TYPE_SECTION;

    if (key->type == ASB_TYPE_UNBUILT)
        return asb_fail_at(error, origin,
                           "'%s' is not supported: this version has no %s; remove the key",
                           key->name, key->feature);
    /* With all its entries commented out, a key that only adds plainly adds nothing. */
    if (value->kind == ASB_NODE_NULL && (section || key->adds))
        return 0;
    layer->of[id].origin = origin;
    if (section && value->kind == ASB_NODE_MAPPING)
        return read_section(layer, value, key->name, error);
    if (asb_key_lists(key) && value->kind == ASB_NODE_LIST)
        return read_entries(key, value, &layer->of[id], error);
    if (section || asb_key_lists(key) || value->kind != ASB_NODE_SCALAR)
        return fail_type(key, value, origin, error);
    int result = asb_value_parse(key, value->text, &layer->of[id], error);
    return result < 0 ? asb_fail_within(error, result, "%s:%u", origin.file, origin.line) : 0;
}

static int read_section(struct asb_settings *layer, const struct asb_node *mapping,
                        const char *section, struct asb_error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < mapping->count; i += 2) {
        const struct asb_node *word = mapping->children[i];
        enum asb_key_id id = asb_key_find(section, word->text);

        if (id == ASB_KEY_COUNT)
            return fail_unknown(word, section, error);
        result = read_value(layer, id, word->origin, mapping->children[i + 1], error);
    }
    return result;
}

int asb_layer_parse(struct asb_settings *layer, const struct asb_buffer *bytes, const char *name,
                    struct asb_error *error)
{
    ASB_AUTO(asb_document_release) struct asb_document document = {0};
    int result = asb_document_parse(&document, bytes, name, error);

    if (result < 0)
        return result;
    if (!document.root)
        return asb_fail_at(error, (struct asb_origin){name, 1},
                           "the policy is empty; write {} for the default, or start from "
                           "'agent-sandbox init'");
    if (document.root->kind != ASB_NODE_MAPPING)
        return asb_fail_at(error, document.root->origin,
                           "this is not a policy; write lines of 'key: value', with a space after "
                           "the colon");
    return read_section(layer, document.root, "", error);
}
