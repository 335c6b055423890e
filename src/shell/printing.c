/* What echo and printf write, for when a shell reads it. */
#include "shell/walk.h"

#include <string.h>

static bool spells_bytes(const char *text)
{
    for (; (text = strchr(text, '\\')) && text[1]; text += 2)
        if (strchr("x01uU", text[1]))
            return true;
    return false;
}

/* Whether it has only the escapes on which every echo and printf agree. */
static bool has_simple_escapes(const char *text)
{
    for (; (text = strchr(text, '\\')); text += 2)
        if (text[1] != 'n' && text[1] != 't' && text[1] != '\\')
            return false;
    return true;
}

static struct asb_stream printed(const struct asb_field *words, struct asb_call call)
{
    return (struct asb_stream){
        ASB_STREAM_PIPE, words->taint | (spells_bytes(words->text.bytes) ? ASB_TAINT_DECODED : 0),
        .span = asb_call_span(call)};
}

struct asb_stream asb_walk_echo(struct asb_walk *walk, struct asb_call call)
{
    bool escapes = call.count > 1 && asb_field_is(&call.fields[1], "-e");
    size_t first = 1 + (escapes || (call.count > 1 && asb_field_is(&call.fields[1], "-n")));
    struct asb_field words = asb_field_join(walk, asb_call_from(call, first), " ");
    struct asb_stream output = printed(&words, call);
    const char *text = words.text.bytes;

    /* Without -e, shells differ on what a backslash means. */
    if (text[0] == '-' || (words.traits & ASB_WORD_GLOB) ||
        (escapes ? !has_simple_escapes(text) : strchr(text, '\\') != NULL))
        return output;
    output.kind = ASB_STREAM_TEXT;
    output.text = escapes ? asb_source_unescape(walk->arena, words.text) : words.text;
    return output;
}

/* Goes through the format once. Returns false at a conversion other than %s. */
static bool apply_format(struct asb_draft *text, struct asb_source format, struct asb_call *values)
{
    asb_arena_spend(text->arena, format.length);
    for (size_t at = 0; at < format.length; at++) {
        if (format.bytes[at] != '%' || format.bytes[++at] == '%') {
            asb_draft_add_byte(text, format.bytes[at], format.places[at]);
        } else if (format.bytes[at] != 's') {
            return false;
        } else if (values->count > 0) {
            asb_draft_add(text, values->fields[0].text);
            *values = asb_call_from(*values, 1);
        }
    }
    return true;
}

struct asb_stream asb_walk_printf(struct asb_walk *walk, struct asb_call call)
{
    struct asb_field words = asb_field_join(walk, asb_call_from(call, 1), " ");
    struct asb_stream output = printed(&words, call);
    struct asb_call values = asb_call_from(call, 2);
    struct asb_draft text = {walk->arena};

    if (call.count < 2)
        return output;

    const struct asb_field *format = &call.fields[1];
    if (strncmp(format->text.bytes, "-v", 2) == 0) {
        struct asb_field name =
            format->text.length > 2 || call.count < 3 ? asb_field_from(format, 2) : call.fields[2];

        name.taint |= output.taint;
        asb_scope_assign(walk, &name, 0);
    }
    if (format->text.bytes[0] == '-' || format->traits || !has_simple_escapes(format->text.bytes) ||
        (words.traits & (ASB_WORD_GLOB | ASB_WORD_SPLITS)))
        return output;

    struct asb_source decoded = asb_source_unescape(walk->arena, format->text);
    size_t left;
    do {
        left = values.count;
        if (!apply_format(&text, decoded, &values))
            return output;
    } while (values.count > 0 && values.count < left);
    output.kind = ASB_STREAM_TEXT;
    output.text = asb_draft_finish(&text);
    return output;
}
