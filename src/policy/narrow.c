#include "policy/narrow.h"

#include <stdio.h>
#include <stdlib.h>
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

static int narrow_list(const struct asb_settings *merged, const struct asb_key *key,
                       struct asb_setting *setting, struct asb_list *notices)
{
    size_t given = setting->count;
    struct asb_entry first = {0};
    char others[32] = "";

    setting->count = 0;
    for (size_t i = 0; i < given; i++) {
        if (!entry_widens(merged, key, &setting->entries[i]))
            setting->entries[setting->count++] = setting->entries[i];
        else if (!first.text)
            first = setting->entries[i];
        else
            free(setting->entries[i].text);
    }
    if (!first.text)
        return 0;
    if (given - setting->count > 1)
        snprintf(others, sizeof others, " and %zu more", given - setting->count - 1);
    const char *name = asb_entry_name(key, &first);
    int result = asb_list_format(notices, "%s:%u: ignored \"%.80s\"%s in %s", first.origin.file,
                                 first.origin.line, name ? name : first.text, others, key->name);
    free(first.text);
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
    int result = 0;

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
            result = narrow_list(merged, key, setting, notices);
        } else if (value_widens(&merged->of[id], setting)) {
            result = asb_list_format(notices, "%s:%u: ignored %s: %s", origin.file, origin.line,
                                     key->name,
                                     setting->choice ? setting->choice->word : "a higher limit");
            asb_setting_release(setting);
        }
    }
    return result;
}
