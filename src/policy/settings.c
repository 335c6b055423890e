#include "policy/settings.h"

#include "base/effort.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/fields.h"
#include "policy/glob.h"
#include "policy/spelling.h"
#include "scan/patterns.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Any name serves for home where patterns are only compared with each other. */
#define SOME_HOME "/~"

int asb_setting_add_entry(struct asb_setting *setting, const struct asb_entry *entry)
{
    char *copy = strdup(entry->text);

    if (!copy || asb_array_grow(&setting->entries, setting->count, sizeof *entry) < 0) {
        free(copy);
        return -ENOMEM;
    }
    setting->entries[setting->count] = *entry;
    setting->entries[setting->count++].text = copy;
    return 0;
}

int asb_setting_add(struct asb_setting *setting, const char *text, struct asb_origin origin)
{
    return asb_setting_add_entry(setting, &(struct asb_entry){(char *)text, origin});
}

int asb_setting_copy(struct asb_setting *copy, const struct asb_setting *setting)
{
    int result = 0;

    *copy = *setting;
    copy->entries = NULL;
    copy->count = 0;
    if (setting->text && !(copy->text = strdup(setting->text)))
        return -ENOMEM;
    for (size_t i = 0; result == 0 && i < setting->count; i++)
        result = asb_setting_add_entry(copy, &setting->entries[i]);
    return result;
}

int asb_setting_texts(const struct asb_setting *setting, struct asb_list *list)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < setting->count; i++)
        result = asb_list_add(list, setting->entries[i].text);
    return result;
}

static int compare_words(const void *one, const void *other)
{
    return strcasecmp(((const struct asb_entry *)one)->word->text,
                      ((const struct asb_entry *)other)->word->text);
}

void asb_setting_sort(struct asb_setting *setting)
{
    if (setting->count > 1)
        qsort(setting->entries, setting->count, sizeof *setting->entries, compare_words);
}

/* The nodes are the policy's own, and were made a moment ago. */
static void move_node(const struct asb_node *node, struct asb_origin origin)
{
    ((struct asb_node *)node)->origin = origin;
    for (size_t i = 0; i < node->count; i++)
        move_node(node->children[i], origin);
}

void asb_entry_move(struct asb_entry *entry, struct asb_origin origin)
{
    entry->origin = origin;
    move_node(entry->node, origin);
}

void asb_setting_move(struct asb_setting *setting, struct asb_origin origin)
{
    setting->origin = origin;
    for (size_t i = 0; i < setting->count; i++)
        asb_entry_move(&setting->entries[i], origin);
}

int asb_entry_spell(const struct asb_key *key, struct asb_entry *entry)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (asb_key_structured(key))
        asb_spell_node(&text, entry->node);
    else
        asb_buffer_add_text(&text, entry->node->text);
    char *copy = text.status < 0 ? NULL : strdup(asb_buffer_text(&text));
    if (!copy)
        return -ENOMEM;
    free(entry->text);
    entry->text = copy;
    return 0;
}

const char *asb_entry_name(const struct asb_key *key, const struct asb_entry *entry)
{
    const struct asb_node *name =
        key->named_by ? asb_field_find(entry->node, key->named_by) : entry->word;

    return name ? name->text : NULL;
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
    return text[0] == '!' &&
           (key->type == ASB_TYPE_PATHS || key->type == ASB_TYPE_COMMANDS || key->excepts);
}

/*
 * Takes over the entry's text. The last entry that matches decides, so an earlier one with the same
 * pattern can go. Were the later dropped instead, an exception in between would cancel it.
 */
static int append(const struct asb_key *key, struct asb_setting *setting, struct asb_entry *entry)
{
    const char *pattern = entry->text + excepts(key, entry->text);

    for (size_t i = 0; !asb_key_structured(key) && i < setting->count; i++) {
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

/* A record with no name stands for itself, so that `policy show` can be loaded over its base. */
static bool replaces(const struct asb_key *key, const struct asb_entry *entry,
                     const struct asb_entry *inherited)
{
    const char *name = asb_entry_name(key, entry);
    const char *other = asb_entry_name(key, inherited);

    if (name && other)
        return strcasecmp(name, other) == 0;
    return strcmp(entry->text, inherited->text) == 0;
}

static void remove_replaced(const struct asb_key *key, struct asb_setting *merged,
                            const struct asb_setting *layer)
{
    for (size_t i = 0; i < layer->count; i++)
        for (size_t j = merged->count; j-- > 0 && !asb_effort_is_spent_on(layer->entries[i].text);)
            if (replaces(key, &layer->entries[i], &merged->entries[j]))
                remove_entry(merged, j);
}

static int merge_list(const struct asb_key *key, struct asb_setting *merged,
                      struct asb_setting *layer, struct asb_error *error)
{
    size_t most = key->type == ASB_TYPE_EXPRESSIONS ? ASB_PATTERNS_MOST
                  : key->type == ASB_TYPE_MAPPING   ? ASB_MEMBERS_MAX
                                                    : ASB_ENTRIES_MAX;
    int result = 0;

    if (!key->adds && !layer->joins && !(merged->from_profile && layer->from_profile))
        asb_setting_release(merged);
    else if (asb_key_structured(key))
        remove_replaced(key, merged, layer);
    else if (key->type == ASB_TYPE_PATHS && key->adds && merged->count > 0)
        result = spell_out_exceptions(merged, layer);
    merged->origin = layer->origin;
    if (!layer->joins)
        merged->from_profile = layer->from_profile;
    for (size_t i = 0; result == 0 && i < layer->count; i++) {
        result = asb_effort_is_spent(merged->count * ASB_EFFORT_ATTEMPT)
                     ? -ETIME
                     : append(key, merged, &layer->entries[i]);
        if (merged->count > most)
            return asb_fail_at(error, layer->entries[i].origin,
                               "%s has more than %zu entries, with those it inherits; join some",
                               key->name, most);
    }
    if (key->type == ASB_TYPE_MAPPING)
        asb_setting_sort(merged);
    return result < 0 ? asb_fail_system(error, result, "cannot merge %s", layer->origin.file) : 0;
}

/* Profiles add up, and so do their names. */
static void join_names(const struct asb_setting *merged, struct asb_setting *layer)
{
    char *joined;

    if (!merged->from_profile || !layer->from_profile || !layer->text ||
        asprintf(&joined, "%s+%s", merged->text, layer->text) < 0)
        return;
    free(layer->text);
    layer->text = joined;
}

int asb_settings_merge(struct asb_settings *merged, struct asb_settings *layer,
                       struct asb_error *error)
{
    int result = 0;

    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++) {
        if (!layer->of[id].origin.file || asb_key(id)->type == ASB_TYPE_SOURCE ||
            asb_key(id)->spelled_out)
            continue;
        if (asb_key_lists(asb_key(id))) {
            result = merge_list(asb_key(id), &merged->of[id], &layer->of[id], error);
        } else {
            if (id == ASB_KEY_NAME)
                join_names(&merged->of[id], &layer->of[id]);
            asb_setting_release(&merged->of[id]);
            merged->of[id] = layer->of[id];
            layer->of[id] = (struct asb_setting){0};
        }
    }
    return result;
}
