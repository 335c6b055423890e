#include "learn/spelling.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

/* The size of the character at `text` if a policy file may hold it as it is, or else 0. */
static size_t plain_size(const char *text, size_t length)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer shown = {0};
    char one[5] = "";
    uint32_t character;
    size_t size = asb_text_decode(text, length, &character);

    if (size == 1)
        return character >= ' ' && character < 0x7f;
    /* The loader refuses a no-break space, and libyaml the last two; U+FFFD is our own escape. */
    if (size == 0 || character == 0xa0 || (character >= 0xfffd && character <= 0xffff))
        return 0;
    memcpy(one, text, size);
    asb_text_printable(&shown, one);
    return shown.length == size ? size : 0;
}

void asb_spell_literal(struct asb_buffer *out, const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t size = plain_size(text + at, length - at);

        if (size == 0)
            asb_buffer_add_text(out, "[! -~]");
        else if (text[at] == '\\')
            asb_buffer_add_text(out, "[\\\\]");
        else if (strchr("*?[{ ", text[at]))
            asb_buffer_format(out, "[%c]", text[at]);
        else
            asb_buffer_add(out, text + at, size);
        at += size ? size : 1;
    }
}

void asb_spell_anchored(struct asb_buffer *out, const char *glob)
{
    if (!strchr(glob, '/') || strchr("!~$", glob[0]))
        asb_buffer_add_text(out, "./");
    asb_buffer_add_text(out, glob);
}

void asb_spell_path(struct asb_buffer *out, const char *path, const char *relative,
                    const char *home)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};
    const char *in_home = strcmp(home, "/") == 0 ? NULL : asb_path_below(path, home);

    if (relative) {
        asb_spell_literal(&glob, relative, strlen(relative));
        asb_spell_anchored(out, asb_buffer_text(&glob));
        out->status = out->status ? out->status : glob.status;
    } else if (in_home) {
        asb_buffer_add_text(out, in_home[0] ? "~/" : "~");
        asb_spell_literal(out, in_home, strlen(in_home));
    } else {
        asb_spell_literal(out, path, strlen(path));
    }
}

void asb_spell_comment(struct asb_buffer *out, const char *text, size_t most)
{
    size_t start = out->length;
    size_t length = strlen(text);
    size_t at = 0;

    while (at < length && out->length - start < most) {
        size_t size = plain_size(text + at, length - at);

        if (size > 0)
            asb_buffer_add(out, text + at, size);
        else
            asb_buffer_format(out, "\\x%02x", (unsigned char)text[at]);
        at += size ? size : 1;
    }
    if (at < length)
        asb_buffer_add_text(out, "...");
}
