#include "policy/spelling.h"

#include "base/text.h"

void asb_spell_text(struct asb_buffer *out, const char *text)
{
    asb_buffer_add_byte(out, '"');
    for (; *text; text++) {
        /* A no-break space loads only as an escape. */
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

void asb_spell_node(struct asb_buffer *out, const struct asb_node *node)
{
    bool mapping = node->kind == ASB_NODE_MAPPING;

    if (node->kind == ASB_NODE_NULL) {
        asb_buffer_add_text(out, "null");
    } else if (node->kind == ASB_NODE_SCALAR) {
        asb_spell_text(out, node->text);
    } else {
        asb_buffer_add_byte(out, mapping ? '{' : '[');
        for (size_t i = 0; i < node->count; i++) {
            asb_buffer_add_text(out, i == 0 ? "" : mapping && i % 2 ? ": " : ", ");
            asb_spell_node(out, node->children[i]);
        }
        asb_buffer_add_byte(out, mapping ? '}' : ']');
    }
}
