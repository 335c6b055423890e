#include "policy/settings.h"

#include "base/path.h"
#include "base/text.h"
#include "crypto/sha256.h"
#include "policy/glob.h"
#include "scan/patterns.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASH_FORMAT "agent-sandbox.policy/1"
/* Any name serves for home where patterns are only compared with each other. */
#define SOME_HOME "/~"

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

static void remove_entry(struct asb_setting *setting, size_t index)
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
 * Takes over the entry's text. The last entry that matches decides, so an earlier one with the same
 * pattern can go. Were the later dropped instead, an exception in between would cancel it.
 */
static int append(const struct asb_key *key, struct asb_setting *setting, struct asb_entry *entry)
{
    const char *pattern = entry->text + excepts(key, entry->text);

    for (size_t i = 0; i < setting->count; i++) {
        const char *earlier = setting->entries[i].text;

        earlier += excepts(key, earlier);
        if (earlier[0] == pattern[0] && strcmp(earlier, pattern) == 0) {
            remove_entry(setting, i);
            break;
        }
    }
    if (asb_array_grow(&setting->entries, setting->count, sizeof *entry) < 0)
        return -ENOMEM;
    setting->entries[setting->count++] = *entry;
    entry->text = NULL;
    return 0;
}

/* Whether one of `contents` covers all that is in the folder an exception names, and no more. */
static bool lifts_folder(const struct asb_paths *contents, const char *exception)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    char absolute[PATH_MAX];

    asb_buffer_add_text(&text, exception[1] == '~' ? "/" : "");
    asb_glob_fill(&text, exception + 1, ASB_GLOB_FILLER);
    if (asb_text_ends(exception, "**") || asb_path_join(absolute, "/", asb_buffer_text(&text)) < 0)
        return false;
    asb_path_normalise(absolute);
    struct asb_path path = {absolute, strchr("/~", exception[1]) ? NULL : absolute + 1, true};
    return !asb_paths_forbid(contents, &path) &&
           asb_path_join(absolute, absolute, ASB_GLOB_FILLER) == 0 &&
           asb_paths_forbid(contents, &path);
}

/*
 * To git, "!.vscode" does nothing against an entry for the folder's contents. But an author cannot
 * be expected to know how an inherited entry is spelled, so the contents are excepted as well.
 */
static int spell_out_exceptions(const struct asb_setting *inherited, struct asb_setting *layer)
{
    ASB_AUTO(asb_setting_release) struct asb_setting given = *layer;
    ASB_AUTO(asb_paths_free) struct asb_paths *contents = NULL;
    struct asb_error error;
    int result = 0;

    *layer = (struct asb_setting){given.origin};
    for (size_t i = 0; result == 0 && i < inherited->count; i++) {
        const struct asb_entry *entry = &inherited->entries[i];

        if (entry->text[0] != '!' && asb_text_ends(entry->text, "/**"))
            result = asb_paths_add(&contents, entry->text, entry->origin, SOME_HOME, &error);
    }
    for (size_t i = 0; result == 0 && i < given.count; i++) {
        const char *text = given.entries[i].text;
        size_t length = strlen(text) - asb_text_ends(text, "/");
        char more[ASB_ENTRY_LENGTH_MAX + sizeof "**//**"];

        result = asb_setting_add(layer, text, given.entries[i].origin);
        if (result < 0 || text[0] != '!' || !lifts_folder(contents, text))
            continue;
        bool anchored = memchr(text, '/', length) || (length <= 2 && strchr("/~.", text[1]));
        snprintf(more, sizeof more, "!%s%.*s/**", anchored ? "" : "**/", (int)length - 1, text + 1);
        result = asb_setting_add(layer, more, given.entries[i].origin);
    }
    return result;
}

static int merge_list(const struct asb_key *key, struct asb_setting *merged,
                      struct asb_setting *layer, struct asb_error *error)
{
    size_t most = key->type == ASB_TYPE_EXPRESSIONS ? ASB_PATTERNS_MOST : ASB_ENTRIES_MAX;
    int result = 0;

    if (!key->adds)
        asb_setting_release(merged);
    else if (key->type == ASB_TYPE_PATHS && merged->count > 0)
        result = spell_out_exceptions(merged, layer);
    merged->origin = layer->origin;
    for (size_t i = 0; result == 0 && i < layer->count; i++) {
        result = append(key, merged, &layer->entries[i]);
        if (merged->count > most)
            return asb_fail_at(error, layer->entries[i].origin,
                               "%s has more than %zu entries, with those it inherits; join some",
                               key->name, most);
    }
    return result < 0 ? asb_fail_system(error, result, "cannot merge %s", layer->origin.file) : 0;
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
