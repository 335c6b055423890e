#include "policy/importer.h"

#include "base/text.h"
#include "policy/chain.h"
#include "policy/compile.h"
#include "policy/render.h"
#include "policy/values.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRIAL "-"

enum {
    NOTE_SIZE = 512,
    NOTES_MAX = 1000,
};

static const struct {
    const char *name;
    const char *title;
    void (*read)(struct asb_importer *importer);
} formats[] = {
    {"srt", "srt's settings", asb_import_srt},
    {"openshell", "an OpenShell policy", asb_import_openshell},
};

const char *asb_difference_name(enum asb_difference difference)
{
    static const char *const names[] = {"looser", "stricter", "ignored"};

    return names[difference];
}

static void fail_memory(struct asb_importer *importer)
{
    importer->status = asb_fail_system(importer->error, ENOMEM, "cannot import the policy");
}

void asb_import_note(struct asb_importer *importer, const struct asb_node *at,
                     enum asb_difference difference, const char *format, ...)
{
    struct asb_import *import = importer->import;
    char text[NOTE_SIZE];
    va_list arguments;
    size_t place = 0;

    if (importer->status < 0)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < import->note_count; i++) {
        if (strcmp(import->notes[i].text, text) == 0)
            return;
        place += import->notes[i].difference <= difference;
    }
    if (import->note_count == NOTES_MAX) {
        importer->status = asb_fail_at(importer->error, at->origin,
                                       "more than %d things cannot be carried over", NOTES_MAX);
        return;
    }
    struct asb_import_note note = {difference, at->origin.line, strdup(text)};
    if (!note.text || asb_array_grow(&import->notes, import->note_count, sizeof note) < 0) {
        free(note.text);
        fail_memory(importer);
        return;
    }
    memmove(import->notes + place + 1, import->notes + place,
            (import->note_count++ - place) * sizeof note);
    import->notes[place] = note;
}

static bool says_nothing(const struct asb_node *value)
{
    return value->kind == ASB_NODE_SCALAR ? strcasecmp(value->text, "false") == 0
                                          : value->count == 0;
}

void asb_import_keys(struct asb_importer *importer, const struct asb_node *mapping,
                     const char *what, const struct asb_import_key *keys)
{
    if (importer->status < 0 || !mapping || mapping->kind == ASB_NODE_NULL)
        return;
    if (mapping->kind != ASB_NODE_MAPPING) {
        importer->status =
            asb_fail_at(importer->error, mapping->origin, "%s must be keys and values", what);
        return;
    }
    for (size_t i = 0; importer->status == 0 && i < mapping->count; i += 2) {
        const struct asb_node *word = mapping->children[i];
        const struct asb_import_key *key = keys;

        while (key->name && strcasecmp(key->name, word->text) != 0)
            key++;
        if (!key->name)
            asb_import_note(importer, word, ASB_DIFFERENCE_LOOSER,
                            "'%.60s' in %s is not known; whatever it restricts is not restricted",
                            word->text, what);
        else if (key->read)
            key->read(importer, mapping->children[i + 1]);
        else if (key->text && !says_nothing(mapping->children[i + 1]))
            asb_import_note(importer, word, key->difference, "%s: %s", key->name, key->text);
    }
}

/* Loads a policy that holds only this. The message of an error gives the cause alone. */
static int try_value(const struct asb_key *key, const char *text, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer trial = {0};
    ASB_AUTO(asb_policy_free) struct asb_policy *policy = NULL;
    int section = (int)(asb_key_word(key) - key->name);

    if (section > 0)
        asb_buffer_format(&trial, "%.*s: {", section - 1, key->name);
    asb_buffer_format(&trial, "%s: %s", asb_key_word(key), asb_key_lists(key) ? "[" : "");
    if (asb_key_structured(key))
        asb_buffer_add_text(&trial, text);
    else
        asb_text_json(&trial, text, strlen(text));
    asb_buffer_format(&trial, "%s%s", asb_key_lists(key) ? "]" : "", section > 0 ? "}" : "");
    int result = trial.status < 0 ? trial.status : asb_policy_parse(&trial, TRIAL, &policy, error);
    if (result == -EINVAL && asb_text_starts(error->message, TRIAL ":1: "))
        memmove(error->message, error->message + strlen(TRIAL ":1: "),
                strlen(error->message) - strlen(TRIAL ":1: ") + 1);
    return result;
}

bool asb_import_fits(struct asb_importer *importer, const struct asb_node *at, enum asb_key_id id,
                     const char *text, enum asb_difference difference)
{
    struct asb_error error;
    int result = importer->status < 0 ? importer->status : try_value(asb_key(id), text, &error);

    if (importer->status == 0 && result == -EINVAL)
        asb_import_note(importer, at, difference, "left out of %s: %s", asb_key(id)->name,
                        error.message);
    else if (importer->status == 0 && result < 0)
        fail_memory(importer);
    return result == 0;
}

void asb_import_open(struct asb_importer *importer, const struct asb_node *at, enum asb_key_id id)
{
    if (!importer->settings.of[id].origin.file)
        importer->settings.of[id].origin = at->origin;
}

bool asb_import_add(struct asb_importer *importer, const struct asb_node *at, enum asb_key_id id,
                    const char *text, enum asb_difference difference)
{
    struct asb_setting *setting = &importer->settings.of[id];

    for (size_t i = 0; i < setting->count; i++)
        if (strcmp(setting->entries[i].text, text) == 0)
            return true;
    if (!asb_import_fits(importer, at, id, text, difference))
        return false;
    if (!asb_key_lists(asb_key(id)))
        asb_setting_release(setting);
    asb_import_open(importer, at, id);
    if (!asb_key_lists(asb_key(id)))
        importer->status = asb_value_parse(asb_key(id), text, setting, importer->error);
    else if (asb_setting_add(setting, text, at->origin) < 0)
        fail_memory(importer);
    return importer->status == 0;
}

const struct asb_node *asb_import_field(const struct asb_node *mapping, const char *name)
{
    const struct asb_node *value = mapping ? asb_field_find(mapping, name) : NULL;

    return value && value->kind != ASB_NODE_NULL ? value : NULL;
}

const char *asb_import_text(struct asb_importer *importer, const struct asb_node *mapping,
                            const char *name)
{
    const struct asb_node *value = asb_import_field(mapping, name);
    const char *text = NULL;

    if (importer->status == 0 && value && (!value->text || value->text[0]))
        importer->status = asb_field_string(value, name, &text, importer->error);
    return text;
}

bool asb_import_flag(struct asb_importer *importer, const struct asb_node *mapping,
                     const char *name)
{
    bool flag = false;

    if (importer->status == 0)
        importer->status =
            asb_field_flag(asb_import_field(mapping, name), name, &flag, importer->error);
    return flag;
}

struct asb_items asb_import_list(struct asb_importer *importer, const struct asb_node *mapping,
                                 const char *name, enum asb_node_kind kind)
{
    const struct asb_node *list = asb_import_field(mapping, name);

    if (importer->status < 0 || !list)
        return (struct asb_items){0};
    const struct asb_node *wrong = list->kind == ASB_NODE_LIST ? NULL : list;
    for (size_t i = 0; !wrong && i < list->count; i++)
        wrong = list->children[i]->kind == kind ? NULL : list->children[i];
    if (!wrong)
        return (struct asb_items){list->children, list->count};
    importer->status = asb_fail_at(importer->error, wrong->origin, "%s must be a list of %s", name,
                                   kind == ASB_NODE_SCALAR ? "texts" : "mappings");
    return (struct asb_items){0};
}

const char *asb_import_built(struct asb_importer *importer, const struct asb_buffer *buffer)
{
    if (importer->status == 0 && buffer->status < 0)
        fail_memory(importer);
    return asb_buffer_text(buffer);
}

static void add_notes(struct asb_buffer *out, const struct asb_import *import)
{
    static const char *const headings[] = {
        [ASB_DIFFERENCE_LOOSER] = "LOOSER than the source",
        [ASB_DIFFERENCE_STRICTER] = "Stricter than the source",
        [ASB_DIFFERENCE_IGNORED] = "Of no effect here",
    };

    for (size_t i = 0; i < import->note_count; i++) {
        const struct asb_import_note *note = &import->notes[i];

        if (i == 0 || note[-1].difference != note->difference)
            asb_buffer_format(out, "\n# %s:\n", headings[note->difference]);
        asb_buffer_format(out, "#   line %u: ", note->line);
        /* Whatever is not plain ASCII might keep the file from loading. */
        for (const char *byte = note->text; *byte; byte++)
            asb_buffer_add_byte(out, *byte >= ' ' && *byte <= '~' ? *byte : '?');
        asb_buffer_add_byte(out, '\n');
    }
}

static int write_policy(struct asb_importer *importer, const char *title)
{
    ASB_AUTO(asb_policy_free) struct asb_policy *policy = NULL;
    struct asb_buffer *out = &importer->import->policy;

    out->limit = ASB_POLICY_BYTES_MAX;
    asb_buffer_format(out, "# Imported from %s. The last lines say how it differs.\n", title);
    asb_buffer_add_text(out, "name: imported\n");
    asb_settings_render_yaml(out, &importer->settings);
    add_notes(out, importer->import);
    if (out->status == -EFBIG)
        return asb_fail_at(importer->error, importer->root->origin,
                           "the result would be larger than a policy may be, %zu KB",
                           out->limit >> 10);
    if (out->status < 0)
        return asb_fail_system(importer->error, out->status, "cannot import the policy");
    return asb_policy_parse(out, "the imported policy", &policy, importer->error);
}

int asb_import(const char *format, const struct asb_buffer *bytes, const char *name,
               struct asb_import *import, struct asb_error *error)
{
    ASB_AUTO(asb_document_release) struct asb_document document = {0};
    struct asb_importer importer = {import, .error = error};
    size_t row = 0;

    while (row < ASB_COUNT(formats) && strcasecmp(formats[row].name, format) != 0)
        row++;
    if (row == ASB_COUNT(formats))
        return asb_fail(error, ENOTSUP, "--from takes srt or openshell, not '%.60s'", format);
    int result = asb_document_parse(&document, bytes, name, error);
    if (result < 0)
        return result;
    if (!document.root || document.root->kind != ASB_NODE_MAPPING)
        return asb_fail_at(error, (struct asb_origin){name, 1}, "this is not %s",
                           formats[row].title);
    importer.root = document.root;
    formats[row].read(&importer);
    result = importer.status < 0 ? importer.status : write_policy(&importer, formats[row].title);
    asb_settings_release(&importer.settings);
    return result;
}

void asb_import_release(struct asb_import *import)
{
    asb_buffer_release(&import->policy);
    for (size_t i = 0; i < import->note_count; i++)
        free(import->notes[i].text);
    free(import->notes);
    *import = (struct asb_import){0};
}
