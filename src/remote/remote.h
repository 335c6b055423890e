/*
 * agent-sandbox-remote makes a Streamable HTTP server look like one on standard streams. Its
 * channel carries a line of set-up, and then a message a line each way. It judges nothing.
 */
#pragma once

#include "mcp/json.h"
#include "mcp/stream.h"

#include <curl/curl.h>
#include <jansson.h>

#define HEADER_BYTES_MAX 1024

enum purpose {
    SEND,
    INITIALISE,
    CONFIRM, /* notifications/initialized */
    LIST_TOOLS,
    LISTEN, /* it never ends by itself */
};

/* One message and all that comes back for it, or the stream of what the server says unasked. */
struct exchange {
    struct exchange *next;
    struct remote *remote;
    enum purpose purpose;
    char id[ASB_MCP_ID_MAX + 1]; /* as spelled; empty unless it is a request */
    bool stateless;
    bool answered;

    CURL *transfer; /* NULL while it waits to be resumed */
    struct curl_slist *headers;
    int64_t resume_at;
    unsigned failures; /* in a row, to resume it */

    bool is_stream;
    bool after_return;
    struct asb_buffer line;
    struct asb_buffer data;
    bool is_other_event;
    char last_event[HEADER_BYTES_MAX];
    int64_t retry_ms;
};

struct remote {
    const char *url;
    const char *token; /* or NULL */
    CURLM *transfers;
    struct exchange *exchanges;
    struct asb_outbox outbox;
    char session[HEADER_BYTES_MAX];
    char version[HEADER_BYTES_MAX];
    json_t *schemas; /* of the tools, which say what arguments go in headers too */
    bool expired;
};

/* exchange.c */
void post(struct remote *remote, const char *line, size_t length);
void conclude(struct exchange *exchange, CURLcode outcome);
void resume(struct exchange *exchange);
void discard(struct exchange *exchange);
void end_session(struct remote *remote);

/* reply.c */
size_t on_header(char *bytes, size_t size, size_t count, void *exchange);
size_t on_body(char *bytes, size_t size, size_t count, void *exchange);
/* Passes on what has gathered in `data`. */
void deliver(struct exchange *exchange);

/* headers.c */
void add_header(struct curl_slist **headers, const char *name, const char *value);
/* Adds those that the stateless revision wants to mirror a message, if it is of that revision. */
bool mirror(const struct remote *remote, const json_t *message, struct curl_slist **headers);
