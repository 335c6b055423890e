/* Values written back as text that is both JSON and YAML. */
#pragma once

#include "policy/document.h"

/* Appends a string. `text` holds only visible UTF-8, as every value of a policy does. */
void asb_spell_text(struct asb_buffer *out, const char *text);

/* Appends a node on one line. Every scalar becomes a string, which loads as the same node. */
void asb_spell_node(struct asb_buffer *out, const struct asb_node *node);
