#include "policy/settings.h"

#include "base/text.h"
#include "crypto/sha256.h"
#include "scan/patterns.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASH_FORMAT "agent-sandbox.policy/1"

int asb_setting_add(struct asb_setting *setting, const char *text, struct asb_origin origin)
{
    char *copy = strdup(text);

    if (!copy || asb_array_grow(&setting->entries, setting->count, sizeof *setting->entries) < 0) {
        free(copy);
        return -ENOMEM;
    }
    setting->entries[setting->count++] = (struct asb_entry){copy, origin};
    return 0;
}

void asb_setting_remove(struct asb_setting *setting, size_t index)
{
    free(setting->entries[index].text);
    setting->count--;
    memmove(setting->entries + index, setting->entries + index + 1,
            (setting->count - index) * sizeof *setting->entries);
}

void asb_setting_release(struct asb_setting *setting)
{
    for (size_t i = 0; i < setting->count; i++)
        free(setting->entries[i].text);
    free(setting->entries);
    free(setting->text);
    *setting = (struct asb_setting){0};
}

void asb_settings_release(struct asb_settings *settings)
{
    for (size_t i = 0; i < ASB_KEY_COUNT; i++)
        asb_setting_release(&settings->of[i]);
}

static bool excepts(const struct asb_key *key, const char *text)
{
    return (key->type == ASB_TYPE_PATHS || key->type == ASB_TYPE_COMMANDS) && text[0] == '!';
}

/*
 * The last entry that matches decides, so an earlier one with the same pattern can go. It must be
 * the earlier one: were the later dropped, an exception in between would cancel it.
 */
static int append(const struct asb_key *key, struct asb_setting *setting, const char *text,
                  struct asb_origin origin)
{
    const char *pattern = text + excepts(key, text);

    for (size_t i = 0; i < setting->count; i++) {
        const char *earlier = setting->entries[i].text;

        if (strcmp(earlier + excepts(key, earlier), pattern) == 0) {
            asb_setting_remove(setting, i);
            break;
        }
    }
    return asb_setting_add(setting, text, origin);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
    return asb_text_starts(text, prefix) ? text + strlen(prefix) : text;
}

/* Whether another file has an entry for all that is in the folder that an exception names. */
static bool inherits_contents(const struct asb_setting *setting, const struct asb_entry *exception,
                              size_t length)
{
    const char *folder = skip_prefix(skip_prefix(exception->text + 1, "./"), "**/");
    const char *end = exception->text + length;

    for (size_t i = 0; folder < end && i < setting->count; i++) {
        const char *text = skip_prefix(setting->entries[i].text, "**/");

        if (setting->entries[i].origin.file != exception->origin.file &&
            strncmp(text, folder, (size_t)(end - folder)) == 0 &&
            strcmp(text + (end - folder), "/**") == 0)
            return true;
    }
    return false;
}

static int append_entry(const struct asb_key *key, struct asb_setting *setting,
                        const struct asb_entry *entry)
{
    char contents[ASB_ENTRY_LENGTH_MAX + sizeof "**//**"];
    size_t length = strlen(entry->text) - asb_text_ends(entry->text, "/");
    int result = append(key, setting, entry->text, entry->origin);

    /* "!.vscode" is meant to lift an inherited entry for that folder, however it was spelled. */
    if (result < 0 || key->type != ASB_TYPE_PATHS || !excepts(key, entry->text) ||
        !inherits_contents(setting, entry, length))
        return result;
    snprintf(contents, sizeof contents, "!%s%.*s/**", memchr(entry->text, '/', length) ? "" : "**/",
             (int)length - 1, entry->text + 1);
    return append(key, setting, contents, entry->origin);
}

static int merge_list(const struct asb_key *key, struct asb_setting *merged,
                      const struct asb_setting *layer, struct asb_error *error)
{
    size_t most = key->type == ASB_TYPE_EXPRESSIONS ? ASB_PATTERNS_MOST : ASB_ENTRIES_MAX;

    if (!key->adds)
        asb_setting_release(merged);
    merged->origin = layer->origin;
    for (size_t i = 0; i < layer->count; i++) {
        if (append_entry(key, merged, &layer->entries[i]) < 0)
            return asb_fail_system(error, ENOMEM, "cannot merge %s", layer->origin.file);
        if (merged->count > most)
            return asb_fail_at(error, layer->entries[i].origin,
                               "%s has more than %zu entries, with those it inherits; join some",
                               key->name, most);
    }
    return 0;
}

int asb_settings_merge(struct asb_settings *merged, struct asb_settings *layer,
                       struct asb_error *error)
{
    int result = 0;

    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++) {
        if (!layer->of[id].origin.file || !asb_key_holds_value(asb_key(id)))
            continue;
        if (asb_key_lists(asb_key(id))) {
            result = merge_list(asb_key(id), &merged->of[id], &layer->of[id], error);
        } else {
            asb_setting_release(&merged->of[id]);
            merged->of[id] = layer->of[id];
            layer->of[id] = (struct asb_setting){0};
        }
    }
    return result;
}

/* Entries that are relative to the workspace stay within the default's allow lists. */
static bool entry_widens(const struct asb_key *key, const char *text)
{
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

static int narrow_list(const struct asb_key *key, struct asb_setting *setting,
                       struct asb_list *notices)
{
    size_t given = setting->count;
    struct asb_entry first = {0};
    char others[32] = "";

    setting->count = 0;
    for (size_t i = 0; i < given; i++) {
        if (!entry_widens(key, setting->entries[i].text))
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
    int result = asb_list_format(notices, "%s:%u: ignored \"%.80s\"%s in %s", first.origin.file,
                                 first.origin.line, first.text, others, key->name);
    free(first.text);
    return result;
}

static bool value_widens(const struct asb_setting *current, const struct asb_setting *wanted)
{
    if (wanted->choice)
        return wanted->choice->strictness < current->choice->strictness;
    return current->number != 0 && (wanted->number == 0 || wanted->number > current->number);
}

int asb_settings_narrow(const struct asb_settings *merged, struct asb_settings *layer,
                        struct asb_list *notices)
{
    int result = 0;

    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++) {
        struct asb_setting *setting = &layer->of[id];

        if (asb_key_lists(asb_key(id))) {
            result = narrow_list(asb_key(id), setting, notices);
        } else if (setting->origin.file && value_widens(&merged->of[id], setting)) {
            result = asb_list_format(notices, "%s:%u: ignored %s: %s", setting->origin.file,
                                     setting->origin.line, asb_key(id)->name,
                                     setting->choice ? setting->choice->word : "a higher limit");
            asb_setting_release(setting);
        }
    }
    return result;
}

/* With its NUL, which no value holds, so no two policies give the same bytes. */
static void hash_text(struct asb_sha256 *context, const char *text)
{
    asb_sha256_add(context, text, strlen(text) + 1);
}

void asb_settings_hash(const struct asb_settings *settings, char hash[65])
{
    struct asb_sha256 context;

    asb_sha256_start(&context);
    hash_text(&context, HASH_FORMAT);
    for (enum asb_key_id id = 0; id < ASB_KEY_COUNT; id++) {
        const struct asb_setting *setting = &settings->of[id];
        char number[24];

        snprintf(number, sizeof number, "%" PRIu64, setting->number + setting->count);
        const char *value = setting->choice ? setting->choice->word : setting->text;
        /* Leaving out what is empty lets a later version add keys without changing hashes. */
        if (!value && setting->number == 0 && setting->count == 0)
            continue;
        hash_text(&context, asb_key(id)->name);
        hash_text(&context, value ? value : number);
        for (size_t i = 0; i < setting->count; i++)
            hash_text(&context, setting->entries[i].text);
    }
    asb_sha256_finish_hex(&context, hash);
}
