/* Finds the id in a message that is too long or too broken to parse, so that it can be answered. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ASB_MCP_ID_MAX 256

/* A zeroed one is ready. It takes constant memory. */
struct asb_salvage {
    char id[ASB_MCP_ID_MAX + 1]; /* as spelled, and unchecked; empty if there was none */
    bool has_method;
    bool is_protocol; /* it has a member that a stray line of logging would not */

    size_t depth;
    bool quoted;
    bool escaping;
    char word[ASB_MCP_ID_MAX + 1];
    size_t length;
    bool in_id;
};

void asb_salvage_feed(struct asb_salvage *salvage, const char *bytes, size_t length);
