#include "mcp/salvage.h"

#include <string.h>

static void end_word(struct asb_salvage *salvage, bool is_name)
{
    const char *word = salvage->word;

    salvage->word[salvage->length > ASB_MCP_ID_MAX ? 0 : salvage->length] = '\0';
    if (!is_name && salvage->in_id && salvage->id[0] == '\0')
        memcpy(salvage->id, word, sizeof salvage->id);
    salvage->in_id = is_name && strcmp(word, "\"id\"") == 0;
    salvage->has_method |= is_name && strcasecmp(word, "\"method\"") == 0;
    salvage->is_protocol |= is_name && strcasecmp(word, "\"jsonrpc\"") == 0;
    salvage->length = 0;
}

static void take(struct asb_salvage *salvage, char byte)
{
    if (salvage->depth == 0) {
        salvage->depth = byte == '{';
        return;
    }
    if (salvage->quoted) {
        salvage->quoted = salvage->escaping || byte != '"';
        salvage->escaping = !salvage->escaping && byte == '\\';
    } else if (byte == '"') {
        salvage->quoted = true;
    } else if (strchr(",:{}[] \t\r", byte)) {
        if (salvage->depth == 1 && strchr(",:}", byte))
            end_word(salvage, byte == ':');
        salvage->depth += byte == '{' || byte == '[';
        salvage->depth -= byte == '}' || byte == ']';
        return;
    }
    if (salvage->depth == 1 && salvage->length <= ASB_MCP_ID_MAX)
        salvage->word[salvage->length++] = byte;
}

void asb_salvage_feed(struct asb_salvage *salvage, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        take(salvage, bytes[i]);
}
