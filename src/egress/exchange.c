#include "egress/exchange.h"

#include <string.h>

void asb_exchange_reset(struct asb_exchange *exchange)
{
    asb_http_reset(&exchange->request);
    asb_terms_release(&exchange->terms);
    asb_list_release(&exchange->values);
    asb_reply_reset(&exchange->reply);
}

void asb_exchange_free(struct asb_exchange *exchange)
{
    if (!exchange)
        return;
    asb_exchange_reset(exchange);
    asb_http_release(&exchange->request);
    asb_http_release(&exchange->reply.head);
    asb_url_release(&exchange->url);
    free(exchange->pins);
    free(exchange);
}

bool asb_exchange_next(struct asb_connection *connection)
{
    asb_connection_forget_secrets(connection);
    asb_exchange_reset(connection->exchange);
    connection->exchange->served = true;
    return asb_connection_go(connection, asb_request_step);
}

/* Of a refused CONNECT, clients show the status line at most, so the reason goes there. */
static void write_reason(struct asb_buffer *out, const char *text)
{
    asb_buffer_add_text(out, " - agent-sandbox: ");
    for (; *text; text++)
        asb_buffer_add(out, *text >= ' ' && *text <= '~' ? text : "?", 1);
}

bool asb_exchange_refuse(struct asb_connection *connection)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer body = {0};
    const struct asb_exchange *exchange = connection->exchange;
    const char *method = exchange->request.complete ? exchange->request.method : "";
    const char *text = asb_buffer_text(&connection->refusal_text);

    if (exchange->reply.begun)
        return asb_connection_cut(connection);
    asb_buffer_format(&body, "agent-sandbox: %s\n", text);
    asb_buffer_format(&out, "HTTP/1.1 %d %s", connection->refusal,
                      asb_http_status_text(connection->refusal));
    if (strcmp(method, "CONNECT") == 0)
        write_reason(&out, text);
    asb_buffer_format(&out,
                      "\r\nContent-Type: text/plain; charset=utf-8\r\nCache-Control: no-store\r\n"
                      "Connection: close\r\nContent-Length: %zu\r\n\r\n%s",
                      body.length, strcmp(method, "HEAD") == 0 ? "" : asb_buffer_text(&body));
    asb_stream_write(connection->client, out.data, out.length);
    return asb_connection_finish(connection);
}

enum asb_outcome asb_exchange_ask(struct asb_connection *connection, struct asb_errand *errand)
{
    const struct asb_exchange *exchange = connection->exchange;

    errand->protocol = connection->secure ? "https" : "http";
    errand->method = exchange->request.method;
    errand->path = exchange->url.path;
    errand->alias = exchange->url.alias;
    return asb_connection_ask(connection, errand);
}
