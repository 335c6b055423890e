#include "policy/narrow.h"

#include "policy/actions.h"
#include "policy/fields.h"

#include <stdio.h>
#include <string.h>

/* Entries that are relative to the workspace stay within the default's allow lists. */
static bool entry_widens(const struct asb_settings *merged, const struct asb_key *key,
                         const struct asb_entry *entry)
{
    const char *text = entry->text;

    if (key->widens)
        return key->widens(merged, entry);
    switch (key->type) {
    case ASB_TYPE_PATHS:
        if (key->adds)
            return text[0] == '!';
        return text[0] == '/' || (text[0] == '~' && strchr("/ ", text[1]));
    case ASB_TYPE_COMMANDS:
        return key->adds && text[0] == '!';
    default:
        /* A variable hands over a secret, and an expression could blank out the record. */
        return true;
    }
}

/* In place of an entry that asks for too much, keeps the inherited ones that lie within it. */
static int keep_within(const struct asb_key *key, const struct asb_setting *inherited,
                       const struct asb_entry *entry, struct asb_setting *setting)
{
    int result = 0;

    for (size_t i = 0; result == 0 && key->covers && i < inherited->count; i++)
        if (key->covers(entry->text, inherited->entries[i].text))
            result = asb_setting_add_entry(setting, &inherited->entries[i]);
    return result;
}

static int narrow_list(const struct asb_settings *merged, enum asb_key_id id,
                       struct asb_setting *setting, struct asb_list *notices)
{
    ASB_AUTO(asb_setting_release) struct asb_setting given = *setting;
    const struct asb_key *key = asb_key(id);
    const struct asb_entry *first = NULL;
    size_t more = 0;
    char others[32] = "";
    int result = 0;

    *setting = (struct asb_setting){given.origin};
    for (size_t i = 0; result == 0 && i < given.count; i++) {
        const struct asb_entry *entry = &given.entries[i];

        if (!entry_widens(merged, key, entry)) {
            result = asb_setting_add_entry(setting, entry);
            continue;
        }
        result = keep_within(key, &merged->of[id], entry, setting);
        more += first != NULL;
        first = first ? first : entry;
    }
    if (result < 0 || !first)
        return result;
    if (more > 0)
        snprintf(others, sizeof others, " and %zu more", more);
    const char *name = asb_entry_name(key, first);
    return asb_list_format(notices, "%s:%u: ignored \"%.80s\"%s in %s", first->origin.file,
                           first->origin.line, name ? name : first->text, others, key->name);
}

/* A checkout or a sub-agent may end its own run, but not revoke a grant or contain later runs. */
static int cap_responses(const struct asb_key *key, const char *field, struct asb_setting *setting,
                         struct asb_list *notices)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < setting->count; i++) {
        const struct asb_node *node = asb_field_find(setting->entries[i].node, field);
        enum asb_response response;

        if (!node || !node->text || !asb_response_by_name(node->text, &response) ||
            response == ASB_RESPOND_REPORT || response == ASB_RESPOND_STOP)
            continue;
        /* It is the shortest of their names. */
        stpcpy(node->text, asb_response_name(ASB_RESPOND_STOP));
        result = asb_list_format(
            notices, "%s:%u: %s: %s would outlast the run, and is taken as stop", node->origin.file,
            node->origin.line, field, asb_response_name(response));
    }
    /* Several may share the node, through an alias. */
    for (size_t i = 0; result == 0 && i < setting->count; i++)
        result = asb_entry_spell(key, &setting->entries[i]);
    return result;
}

static bool value_widens(const struct asb_setting *current, const struct asb_setting *wanted)
{
    if (wanted->choice)
        return wanted->choice->strictness < current->choice->strictness;
    return current->number != 0 && (wanted->number == 0 || wanted->number > current->number);
}

/* Whether the key has an effect, and no measure by which a value could be the narrower. */
static bool needs_trust(const struct asb_key *key)
{
    return key->type == ASB_TYPE_TEXT || (key->type >= ASB_TYPE_WORDS && !key->widens);
}

int asb_settings_narrow(const struct asb_settings *merged, struct asb_settings *layer,
                        struct asb_list *notices)
{
    int result =
        cap_responses(asb_key(ASB_KEY_RULES), "contain", &layer->of[ASB_KEY_RULES], notices);

    if (result == 0)
        result = cap_responses(asb_key(ASB_KEY_ANOMALIES), "respond", &layer->of[ASB_KEY_ANOMALIES],
                               notices);
    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++) {
        struct asb_setting *setting = &layer->of[id];
        const struct asb_key *key = asb_key(id);
        struct asb_origin origin = setting->origin;

        if (!origin.file)
            continue;
        if (needs_trust(key)) {
            if (setting->text || setting->count > 0 || merged->of[id].count > 0)
                result = asb_list_format(notices, "%s:%u: ignored %s", origin.file, origin.line,
                                         key->name);
            asb_setting_release(setting);
        } else if (asb_key_lists(key)) {
            result = narrow_list(merged, id, setting, notices);
        } else if (value_widens(&merged->of[id], setting)) {
            result = asb_list_format(notices, "%s:%u: ignored %s: %s", origin.file, origin.line,
                                     key->name,
                                     setting->choice ? setting->choice->word : "a higher limit");
            asb_setting_release(setting);
        }
    }
    return result;
}
