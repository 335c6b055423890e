/* The line with carets under it. */
#include "base/text.h"
#include "decide/firewall.h"

#include <string.h>

/* In bytes of the text. */
enum {
    BEFORE_MAX = 40,
    SHOWN_MAX = 100
};

/* Terminals differ on the details, and wcwidth(3) would need a locale. */
static size_t columns_of(uint32_t character)
{
    static const uint32_t ranges[][3] = {
        {0x300, 0x36f, 0},   {0x1100, 0x115f, 2},   {0x2e80, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2}, {0xf900, 0xfaff, 2},   {0xfe00, 0xfe0f, 0},
        {0xff00, 0xff60, 2}, {0x1f300, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };

    for (size_t i = 0; i < ASB_COUNT(ranges); i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return ranges[i][2];
    return 1;
}

/* Appends the character at *at harmlessly and moves past it. Returns the columns that it takes. */
static size_t add_character(struct asb_buffer *out, const char *text, size_t length, size_t *at)
{
    char bytes[sizeof(uint32_t) + 1] = "";
    uint32_t character;
    size_t size = asb_text_decode(text + *at, length - *at, &character);
    size_t before = out->length;

    memcpy(bytes, text + *at, size ? size : 1);
    *at += size ? size : 1;
    if (bytes[0] == '\0')
        asb_buffer_add_text(out, "\\x00");
    else
        asb_text_printable(out, bytes);
    return out->length - before == size ? columns_of(character) : out->length - before;
}

static void repeat(struct asb_buffer *out, char byte, size_t count)
{
    while (count-- > 0)
        asb_buffer_add_byte(out, byte);
}

void asb_firewall_point(struct asb_buffer *out, const char *indent, const char *text, size_t length,
                        const struct asb_firewall_answer *answer)
{
    size_t start = answer->start < length ? answer->start : length;
    size_t first = start;
    size_t lead = 0;
    size_t carets = 0;

    while (first > 0 && text[first - 1] != '\n' && start - first < BEFORE_MAX)
        first--;
    while (first < start && (text[first] & 0xc0) == 0x80)
        first++;
    asb_buffer_add_text(out, indent);
    if (first > 0 && text[first - 1] != '\n') {
        asb_buffer_add_text(out, "...");
        lead = strlen("...");
    }

    size_t at = first;
    while (at < length && text[at] != '\n' && at - first < SHOWN_MAX) {
        size_t *counter = at < start ? &lead : at < answer->end ? &carets : NULL;
        size_t columns = add_character(out, text, length, &at);

        if (counter)
            *counter += columns;
    }
    asb_buffer_format(out, "%s\n%s", at < length && text[at] != '\n' ? "..." : "", indent);
    repeat(out, ' ', lead);
    repeat(out, '^', carets ? carets : 1);
    asb_buffer_add_byte(out, '\n');
}
