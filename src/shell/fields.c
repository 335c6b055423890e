/* Making and reshaping expanded words. */
#include "shell/walk.h"

#include <string.h>

struct asb_field asb_field_of(struct asb_source text, struct asb_span span, unsigned taint)
{
    bool computed = memchr(text.bytes, ASB_UNKNOWN, text.length);

    return (struct asb_field){text, span, computed ? ASB_WORD_COMPUTED : 0, taint};
}

struct asb_field asb_field_text(struct asb_walk *walk, const char *text, struct asb_span span)
{
    struct asb_draft draft = {walk->arena};

    asb_draft_add_text(&draft, text, span);
    return asb_field_of(asb_draft_finish(&draft), span, 0);
}

struct asb_field asb_field_from(const struct asb_field *field, size_t start)
{
    struct asb_field rest = *field;

    rest.text = asb_source_slice(field->text, start, field->text.length);
    return rest;
}

bool asb_field_is(const struct asb_field *field, const char *text)
{
    return strcmp(field->text.bytes, text) == 0;
}

struct asb_field asb_field_join(struct asb_walk *walk, struct asb_call call, const char *separator)
{
    struct asb_draft draft = {walk->arena};
    struct asb_field joined = {.span = asb_call_span(call)};

    for (size_t i = 0; i < call.count; i++) {
        if (i > 0)
            asb_draft_add_text(&draft, separator, call.fields[i - 1].span);
        asb_draft_add(&draft, call.fields[i].text);
        joined.traits |= call.fields[i].traits;
        joined.taint |= call.fields[i].taint;
    }
    joined.text = asb_draft_finish(&draft);
    return joined;
}

struct asb_field asb_field_replace(struct asb_walk *walk, const struct asb_field *field,
                                   const char *marker, const struct asb_field *value)
{
    struct asb_draft draft = {walk->arena};
    struct asb_field replaced = *field;
    struct asb_source text = field->text;
    size_t size = strlen(marker);
    size_t at = 0;

    asb_arena_spend(walk->arena, size + text.length);
    for (const char *found; size > 0 && (found = strstr(text.bytes + at, marker));) {
        size_t start = (size_t)(found - text.bytes);

        asb_draft_add(&draft, asb_source_slice(text, at, start));
        at = start + size;
        asb_draft_add_text(&draft, value->text.bytes, asb_source_span(text, start, at));
    }
    if (at == 0)
        return replaced;
    asb_draft_add(&draft, asb_source_slice(text, at, text.length));
    replaced.text = asb_draft_finish(&draft);
    replaced.traits |= value->traits;
    replaced.taint |= value->taint;
    return replaced;
}

bool asb_field_split(struct asb_walk *walk, const struct asb_field *field, struct asb_fields *out)
{
    static const char blanks[] = " \t\n";
    struct asb_source text = field->text;

    asb_arena_spend(walk->arena, text.length);
    if ((field->traits & ASB_WORD_GLOB) || strpbrk(text.bytes, "\\$#\r\v\f"))
        return false;
    for (size_t at = 0; (at += strspn(text.bytes + at, blanks)) < text.length;) {
        struct asb_draft word = {walk->arena};
        size_t start = at;
        char quote = '\0';

        for (; at < text.length && (quote || !strchr(blanks, text.bytes[at])); at++) {
            char byte = text.bytes[at];

            if (quote ? byte == quote : byte == '\'' || byte == '"')
                quote = quote ? '\0' : byte;
            else
                asb_draft_add_byte(&word, byte, text.places[at]);
        }
        if (quote)
            return false;

        struct asb_field piece =
            asb_field_of(asb_draft_finish(&word), asb_source_span(text, start, at), field->taint);
        if (piece.traits & ASB_WORD_COMPUTED)
            piece.traits |= ASB_WORD_SPLITS;
        asb_fields_add(walk, out, piece);
    }
    return true;
}

void asb_fields_add(struct asb_walk *walk, struct asb_fields *fields, struct asb_field field)
{
    fields->items = asb_arena_grow(walk->arena, fields->items, fields->count, 1, &fields->capacity,
                                   sizeof field);
    fields->items[fields->count++] = field;
}

void asb_fields_add_call(struct asb_walk *walk, struct asb_fields *fields, struct asb_call call)
{
    for (size_t i = 0; i < call.count; i++)
        asb_fields_add(walk, fields, call.fields[i]);
}

struct asb_call asb_fields_call(const struct asb_fields *fields)
{
    return (struct asb_call){fields->items, fields->count};
}
