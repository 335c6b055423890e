#include "shell/source.h"

#include <string.h>

struct asb_source asb_source_at(struct asb_arena *arena, const char *bytes, size_t length,
                                size_t offset)
{
    struct asb_span *places = asb_arena_take(arena, length * sizeof *places);

    for (size_t i = 0; i < length; i++)
        places[i] = (struct asb_span){offset + i, offset + i + 1};
    return (struct asb_source){bytes, places, length};
}

struct asb_source asb_source_slice(struct asb_source source, size_t start, size_t end)
{
    if (start == end)
        return (struct asb_source){""};
    return (struct asb_source){source.bytes + start, source.places + start, end - start};
}

struct asb_span asb_span_join(struct asb_span one, struct asb_span other)
{
    return (struct asb_span){one.start < other.start ? one.start : other.start,
                             one.end > other.end ? one.end : other.end};
}

struct asb_span asb_source_span(struct asb_source source, size_t start, size_t end)
{
    if (start < end)
        return asb_span_join(source.places[start], source.places[end - 1]);
    if (start < source.length)
        return (struct asb_span){source.places[start].start, source.places[start].start};

    uint32_t last = source.length > 0 ? source.places[source.length - 1].end : 0;
    return (struct asb_span){last, last};
}

static void reserve(struct asb_draft *draft, size_t more)
{
    draft->bytes = asb_arena_grow(draft->arena, draft->bytes, draft->length, more + 1,
                                  &draft->byte_capacity, 1);
    draft->places = asb_arena_grow(draft->arena, draft->places, draft->length, more,
                                   &draft->place_capacity, sizeof *draft->places);
}

void asb_draft_add(struct asb_draft *draft, struct asb_source source)
{
    if (source.length == 0)
        return;
    reserve(draft, source.length);
    memcpy(draft->bytes + draft->length, source.bytes, source.length);
    memcpy(draft->places + draft->length, source.places, source.length * sizeof *source.places);
    draft->length += source.length;
}

void asb_draft_add_byte(struct asb_draft *draft, char byte, struct asb_span place)
{
    asb_draft_add(draft, (struct asb_source){&byte, &place, 1});
}

void asb_draft_add_text(struct asb_draft *draft, const char *text, struct asb_span place)
{
    reserve(draft, strlen(text));
    for (; *text; text++) {
        draft->bytes[draft->length] = *text;
        draft->places[draft->length++] = place;
    }
}

struct asb_source asb_draft_finish(const struct asb_draft *draft)
{
    return (struct asb_source){draft->bytes ? draft->bytes : "", draft->places, draft->length};
}

/* Reads at most `most` digits at *at. Returns `fallback` if there is none. */
static uint32_t read_number(struct asb_source source, size_t *at, unsigned base, size_t most,
                            uint32_t fallback)
{
    static const char digits[] = "0123456789abcdef";
    size_t start = *at;
    uint32_t value = 0;

    for (; *at < source.length && *at - start < most; ++*at) {
        char byte = source.bytes[*at];
        const char *digit = memchr(digits, byte >= 'A' ? byte | 0x20 : byte, base);

        if (!digit)
            break;
        value = value * base + (uint32_t)(digit - digits);
    }
    return *at > start ? value : fallback;
}

/* The byte that the escape after the backslash stands for, or NO_ESCAPE. Moves *at past it. */
enum {
    NO_ESCAPE = 256
};
static uint32_t read_escape(struct asb_source source, size_t *at)
{
    static const char letters[] = "abeEfnrtv\\'\"?";
    static const char meanings[] = "\a\b\033\033\f\n\r\t\v\\'\"?";
    char letter = source.bytes[*at];
    const char *named = memchr(letters, letter, sizeof letters - 1);

    if (letter >= '0' && letter <= '7')
        return read_number(source, at, 8, 3, 0) & 0xff;
    ++*at;
    if (named)
        return (uint32_t)meanings[named - letters];
    if (letter == 'c' && *at < source.length)
        return source.bytes[(*at)++] & 0x1f;
    if (letter == 'x' && *at < source.length && source.bytes[*at] == '{')
        return ASB_UNKNOWN;
    if (letter == 'x')
        return read_number(source, at, 16, 2, NO_ESCAPE);
    if (letter != 'u' && letter != 'U')
        return NO_ESCAPE;

    /* Beyond ASCII, the bytes depend on the locale. */
    uint32_t character = read_number(source, at, 16, letter == 'u' ? 4 : 8, UINT32_MAX);
    if (character == UINT32_MAX)
        return NO_ESCAPE;
    return character < 0x80 ? character : ASB_UNKNOWN;
}

struct asb_source asb_source_unescape(struct asb_arena *arena, struct asb_source source)
{
    struct asb_draft draft = {arena};

    for (size_t at = 0; at < source.length;) {
        size_t start = at++;
        bool escaped = source.bytes[start] == '\\' && at < source.length;
        uint32_t byte = escaped ? read_escape(source, &at) : NO_ESCAPE;

        if (byte == 0)
            break;
        if (byte == NO_ESCAPE)
            asb_draft_add(&draft, asb_source_slice(source, start, at));
        else
            asb_draft_add_byte(&draft, (char)(byte == ASB_HOME ? ASB_UNKNOWN : byte),
                               asb_source_span(source, start, at));
    }
    return asb_draft_finish(&draft);
}

size_t asb_name_length(const char *bytes, size_t length)
{
    size_t at = 0;

    for (; at < length; at++) {
        char letter = (char)(bytes[at] | 0x20);
        bool digit = bytes[at] >= '0' && bytes[at] <= '9';

        if (!(letter >= 'a' && letter <= 'z') && bytes[at] != '_' && !(digit && at > 0))
            break;
    }
    return at;
}

bool asb_name_among(const char *name, const char *list)
{
    if (!list || name[0] == '\0')
        return false;
    for (const char *found = list; (found = strstr(found, name)); found++) {
        size_t length = strcspn(found, " ");

        if ((found == list || found[-1] == ' ') && strlen(name) == length)
            return true;
    }
    return false;
}
