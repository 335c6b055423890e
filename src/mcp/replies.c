/* The messages that the filter writes itself. */
#include "mcp/filter_parts.h"

#include <string.h>

#define HEAD "{\"jsonrpc\":\"2.0\","

static void deliver(const struct asb_mcp_filter *filter, enum asb_mcp_side to,
                    const struct asb_buffer *message)
{
    if (message->status == 0)
        filter->with.host->send(filter->with.owner, to, message->data, message->length);
}

void asb_mcp_forward(struct asb_mcp_filter *filter, enum asb_mcp_side from)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer edited = {0};
    struct asb_mcp_message *message = &filter->messages[from];
    struct asb_parsed *json = &message->json;

    if (json->edits.length == 0 && json->edits.status == 0)
        filter->with.host->send(filter->with.owner, !from, json->text, json->length);
    else if (asb_parsed_write(json, &edited) == 0)
        deliver(filter, !from, &edited);
    else if (message->id)
        asb_mcp_fail(filter, message->method ? from : !from, &message->request,
                     ASB_MCP_INTERNAL_ERROR, "memory ran out");
}

void asb_mcp_add_error(struct asb_buffer *out, const char *id, int code, const char *why)
{
    struct asb_error text;

    asb_fail(&text, 0, "agent-sandbox: %s", why);
    asb_buffer_format(
        out, HEAD "\"id\":%s,\"error\":{\"code\":%d,\"message\":", id[0] ? id : "null", code);
    asb_json_quote(out, text.message, strlen(text.message));
    asb_buffer_add_text(out, "}}");
}

void asb_mcp_fail(const struct asb_mcp_filter *filter, enum asb_mcp_side to,
                  const struct asb_mcp_request *request, int code, const char *why)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

    asb_mcp_add_error(&out, request->id, code, why);
    deliver(filter, to, &out);
}

static void add_text(struct asb_buffer *out, const char *before, const char *text)
{
    asb_buffer_add_text(out, before);
    asb_json_quote(out, text, strlen(text));
}

void asb_mcp_refuse(const struct asb_mcp_filter *filter, const struct asb_mcp_request *request,
                    const char *rule, const char *reason)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    bool violation = filter->with.protocol_errors;

    asb_buffer_format(&out, HEAD "\"id\":%s,", request->id);
    if (!violation && (request->traits & ASB_MCP_CALLS_TOOL)) {
        asb_buffer_format(&out, "\"result\":{%s",
                          request->traits & ASB_MCP_STATELESS ? "\"resultType\":\"complete\","
                                                              : "");
        add_text(&out, "\"content\":[{\"type\":\"text\",\"text\":", reason);
        asb_buffer_add_text(&out, "}],\"isError\":true}}");
    } else {
        asb_buffer_format(&out, "\"error\":{\"code\":%d",
                          violation ? ASB_MCP_POLICY_VIOLATION : ASB_MCP_REFUSED);
        add_text(&out, ",\"message\":", violation ? "PolicyViolation" : reason);
        add_text(&out, ",\"data\":{\"rule\":", rule ? rule : "");
        add_text(&out, ",\"reason\":", reason);
        asb_buffer_add_text(&out, "}}}");
    }
    deliver(filter, ASB_MCP_CLIENT, &out);
}

void asb_mcp_send_cancellation(const struct asb_mcp_filter *filter,
                               const struct asb_mcp_request *request, const char *why)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

    asb_buffer_format(&out,
                      HEAD "\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":%s",
                      request->id);
    add_text(&out, ",\"reason\":", why);
    asb_buffer_add_text(&out, "}}");
    deliver(filter, ASB_MCP_SERVER, &out);
}
