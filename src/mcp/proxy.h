/* The MCP proxy: this process's standard streams, a filter, and a server. */
#pragma once

#include "base/list.h"
#include "run/run.h"

struct asb_mcp_order {
    char *const *argv; /* the server's command, or words that describe a remote one */
    const char *url;   /* NULL for a command */
    const char *token; /* for the URL, or NULL */
    bool protocol_errors;
    bool allows_changes; /* a tool that differs from its pin is flagged, and still offered */
    bool refetch;
};

/* Serves the client until either side ends. It answers as asb_run_command() does. */
int asb_mcp_proxy(struct asb_run *run, const struct asb_mcp_order *order, struct asb_error *error);
