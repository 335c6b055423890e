#include "policy/render.h"

#include "base/text.h"
#include "policy/settings.h"

#include <inttypes.h>
#include <string.h>

enum {
    COMMENT_COLUMN = 48
};

/* Values hold only visible UTF-8, so this is a string in both YAML and JSON. A
 * no-break space loads only as an escape. */
static void add_quoted(struct asb_buffer *out, const char *text)
{
    asb_buffer_add_byte(out, '"');
    for (; *text; text++) {
        if (asb_text_starts(text, "\u00a0")) {
            asb_buffer_add_text(out, "\\u00a0");
            text++;
            continue;
        }
        if (*text == '"' || *text == '\\')
            asb_buffer_add_byte(out, '\\');
        asb_buffer_add_byte(out, *text);
    }
    asb_buffer_add_byte(out, '"');
}

static void add_origin(struct asb_buffer *out, struct asb_origin origin)
{
    asb_text_printable(out, origin.file);
    if (origin.line > 0)
        asb_buffer_format(out, ":%u", origin.line);
}

/* The length of the key's section, with its dot; 0 at the top. */
static size_t section_length(const struct asb_key *key)
{
    return (size_t)(asb_key_word(key) - key->name);
}

/* The keys of a section are adjacent in the table. */
static bool same_section(enum asb_key_id id, enum asb_key_id other)
{
    size_t length = section_length(asb_key(id));

    return other < ASB_KEY_COUNT && strncmp(asb_key(id)->name, asb_key(other)->name, length) == 0;
}

/* Ends the line that starts at offset `start`. */
static void end_line(struct asb_buffer *out, size_t start, struct asb_origin origin)
{
    size_t width = out->length - start;

    if (origin.file) {
        asb_buffer_format(out, "%*s# ", width < COMMENT_COLUMN ? COMMENT_COLUMN - (int)width : 1,
                          "");
        add_origin(out, origin);
    }
    asb_buffer_add_byte(out, '\n');
}

static void add_yaml_limit(struct asb_buffer *out, const struct asb_key *key, uint64_t number)
{
    static const char *const units[] = {"", "KB", "MB", "GB", "TB"};
    size_t unit = 0;

    if (number == 0) {
        asb_buffer_add_text(out, "none");
        return;
    }
    for (; key->type == ASB_TYPE_BYTES && number % 1024 == 0 && unit + 1 < ASB_COUNT(units); unit++)
        number /= 1024;
    asb_buffer_format(out, "%" PRIu64 "%s", number, units[unit]);
}

static void add_yaml_setting(struct asb_buffer *out, const struct asb_key *key,
                             const struct asb_setting *setting)
{
    size_t start = out->length;

    asb_buffer_format(out, "%s%s:%s", section_length(key) ? "  " : "", asb_key_word(key),
                      setting->count ? "" : " ");
    if (setting->choice)
        asb_buffer_add_text(out, setting->choice->word);
    else if (setting->text)
        add_quoted(out, setting->text);
    else if (!asb_key_lists(key))
        add_yaml_limit(out, key, setting->number);
    else if (setting->count == 0)
        asb_buffer_add_text(out, "[]");
    end_line(out, start, setting->count ? (struct asb_origin){0} : setting->origin);
    for (size_t i = 0; i < setting->count; i++) {
        start = out->length;
        asb_buffer_add_text(out, "  - ");
        add_quoted(out, setting->entries[i].text);
        end_line(out, start, setting->entries[i].origin);
    }
}

void asb_policy_render_yaml(struct asb_buffer *out, const struct asb_policy *policy)
{
    asb_buffer_format(out, "# Policy hash: %s\n", policy->hash);
    for (enum asb_key_id id = 0; id < ASB_KEY_COUNT; id++) {
        const struct asb_key *key = asb_key(id);

        if (!asb_key_holds_value(key))
            continue;
        if (section_length(key) && !same_section(id, id - 1))
            asb_buffer_format(out, "%.*s:\n", (int)section_length(key) - 1, key->name);
        add_yaml_setting(out, key, &policy->settings->of[id]);
    }
}

static void add_json_origin(struct asb_buffer *out, struct asb_origin origin)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (!origin.file) {
        asb_buffer_add_text(out, "null");
        return;
    }
    add_origin(&text, origin);
    add_quoted(out, asb_buffer_text(&text));
}

static void add_json_setting(struct asb_buffer *out, const struct asb_key *key,
                             const struct asb_setting *setting, bool origins)
{
    const char *word = setting->choice ? setting->choice->word : setting->text;

    if (asb_key_lists(key)) {
        asb_buffer_add_byte(out, '[');
        for (size_t i = 0; i < setting->count; i++) {
            asb_buffer_add_text(out, i ? "," : "");
            if (origins)
                add_json_origin(out, setting->entries[i].origin);
            else
                add_quoted(out, setting->entries[i].text);
        }
        asb_buffer_add_byte(out, ']');
    } else if (origins) {
        add_json_origin(out, setting->origin);
    } else if (setting->choice && strcmp(key->choices[0].word, "true") == 0) {
        asb_buffer_add_text(out, word);
    } else if (setting->number > 0) {
        asb_buffer_format(out, "%" PRIu64, setting->number);
    } else {
        add_quoted(out, word ? word : "none");
    }
}

static void add_json(struct asb_buffer *out, const struct asb_policy *policy, bool origins)
{
    for (enum asb_key_id id = 0; id < ASB_KEY_COUNT; id++) {
        const struct asb_key *key = asb_key(id);
        size_t section = section_length(key);

        if (!asb_key_holds_value(key))
            continue;
        asb_buffer_add_byte(out, id == 0 ? '{' : ',');
        if (section && !same_section(id, id - 1))
            asb_buffer_format(out, "\"%.*s\":{", (int)section - 1, key->name);
        asb_buffer_format(out, "\"%s\":", asb_key_word(key));
        add_json_setting(out, key, &policy->settings->of[id], origins);
        if (section && !same_section(id, id + 1))
            asb_buffer_add_byte(out, '}');
    }
    asb_buffer_add_byte(out, '}');
}

void asb_policy_render_json(struct asb_buffer *out, const struct asb_policy *policy)
{
    add_json(out, policy, false);
}

void asb_policy_render_origins(struct asb_buffer *out, const struct asb_policy *policy)
{
    add_json(out, policy, true);
}
