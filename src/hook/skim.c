#include "hook/skim.h"

enum {
    STRING_MAX = 4096,
    TEXT_MAX = 1 << 20,
};

static void add_quoted(struct asb_skim *skim, char byte)
{
    skim->quoted = skim->escaped || byte != '"';
    skim->escaped = !skim->escaped && byte == '\\';
    if (skim->depth > 1 || (skim->dropped && skim->quoted))
        return;
    if (skim->quoted && skim->text.length - skim->opening == STRING_MAX) {
        asb_buffer_truncate(&skim->text, skim->opening);
        skim->dropped = true;
    } else {
        asb_buffer_add_byte(&skim->text, byte);
    }
}

static void add_bare(struct asb_skim *skim, char byte)
{
    bool opens = byte == '{' || byte == '[';

    if (opens && skim->depth == 1)
        asb_buffer_add_text(&skim->text, "\"\"");
    else if (skim->depth <= 1)
        asb_buffer_add_byte(&skim->text, byte);
    skim->depth += opens;
    skim->depth -= skim->depth > 0 && (byte == '}' || byte == ']');
    skim->quoted = byte == '"';
    skim->opening = skim->text.length;
    skim->dropped = false;
}

void asb_skim_add(struct asb_skim *skim, const char *bytes, size_t length)
{
    skim->text.limit = TEXT_MAX;
    for (size_t i = 0; i < length; i++)
        (skim->quoted ? add_quoted : add_bare)(skim, bytes[i]);
}
