#include "base/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

void asb_json_raw(struct asb_buffer *out, const char *name, const char *raw)
{
    if (out->length > 0 && !strchr("{[:\n", out->data[out->length - 1]))
        asb_buffer_add_byte(out, ',');
    if (name) {
        asb_text_json(out, name, strlen(name));
        asb_buffer_add_byte(out, ':');
    }
    asb_buffer_add_text(out, raw);
}

void asb_json_text(struct asb_buffer *out, const char *name, const char *text)
{
    if (!text)
        return;
    asb_json_raw(out, name, "");
    asb_text_json(out, text, strlen(text));
}

void asb_json_words(struct asb_buffer *out, const char *name, const char *const *words)
{
    asb_json_raw(out, name, "[");
    for (; words && *words; words++)
        asb_json_text(out, NULL, *words);
    asb_buffer_add_byte(out, ']');
}

void asb_json_integer(struct asb_buffer *out, const char *name, int64_t number)
{
    asb_json_raw(out, name, "");
    asb_buffer_format(out, "%" PRId64, number);
}

void asb_json_flag(struct asb_buffer *out, const char *name, bool flag)
{
    asb_json_raw(out, name, flag ? "true" : "false");
}
