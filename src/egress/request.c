/* Reads the head of a request, and has its destination and then the request itself judged. */
#include "egress/dial.h"
#include "egress/exchange.h"

#include <errno.h>
#include <string.h>

enum {
    REDIRECTS_MAX = 5
};

static bool malformed(struct asb_connection *connection, int status, const char *text)
{
    if (!connection->refusal)
        asb_connection_fail(connection, status, ASB_TROUBLE_MALFORMED, "%s", text);
    return asb_exchange_refuse(connection);
}

static void take_answer(struct asb_connection *connection, struct asb_terms *terms)
{
    asb_terms_release(terms);
    *terms = connection->question.answer;
    connection->question.answer = (struct asb_terms){0};
}

static bool names_agree(const struct asb_connection *connection, const struct asb_url *url)
{
    return !url->host.text[0] || (strcmp(url->host.text, connection->host.text) == 0 &&
                                  (url->port == 0 || url->port == connection->port));
}

static bool judge_request(struct asb_connection *connection)
{
    struct asb_exchange *exchange = connection->exchange;
    const struct asb_http_head *request = &exchange->request;
    struct asb_errand errand = {
        ASB_ERRAND_REQUEST, names_agree(connection, &exchange->url) ? 0 : ASB_ERRAND_MISMATCH,
        .credentials = asb_credentials_carried(&connection->proxy->credentials, request),
        .size = request->framing == ASB_HTTP_LENGTH ? request->length : 0,
        .claimed = exchange->url.host.text};
    enum asb_outcome outcome = asb_exchange_ask(connection, &errand);

    if (outcome != ASB_YES)
        return outcome == ASB_NO && asb_exchange_refuse(connection);
    take_answer(connection, &exchange->terms);
    if (exchange->pins) {
        free(exchange->terms.digests);
        exchange->terms.digests = exchange->pins;
        exchange->pins = NULL;
    }
    return asb_connection_go(connection, asb_forward_step);
}

static bool judge_scheme(struct asb_connection *connection)
{
    struct asb_errand errand = {ASB_ERRAND_PROTOCOL, .claimed = connection->host.text,
                                .protocol = connection->secure ? "tls" : "http"};
    enum asb_outcome outcome = asb_connection_ask(connection, &errand);

    if (outcome != ASB_YES)
        return outcome == ASB_NO && asb_exchange_refuse(connection);
    return asb_connection_go(connection, judge_request);
}

/* From here on it is like a connection that was captured on its way to the destination. */
static bool establish(struct asb_connection *connection)
{
    static const char reply[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    enum asb_outcome outcome =
        connection->terms.flags & ASB_ERRAND_END_TLS ? ASB_YES : asb_dial(connection, false);

    if (outcome != ASB_YES)
        return outcome == ASB_NO && asb_exchange_refuse(connection);
    asb_stream_write(connection->client, reply, sizeof reply - 1);
    asb_exchange_free(connection->exchange);
    connection->exchange = NULL;
    connection->as_proxy = false;
    return asb_connection_go(connection, asb_opening_step);
}

static bool judge_destination(struct asb_connection *connection)
{
    enum asb_outcome outcome =
        asb_connection_ask(connection, &(struct asb_errand){ASB_ERRAND_CONNECT});

    if (outcome == ASB_PENDING)
        return false;
    take_answer(connection, &connection->terms);
    if (connection->exchange->url.form == ASB_URL_AUTHORITY)
        return asb_connection_go(connection, establish);
    return outcome == ASB_YES ? asb_connection_go(connection, judge_scheme)
                              : asb_exchange_refuse(connection);
}

static bool find_destination(struct asb_connection *connection, const struct asb_url *url)
{
    if (url->form != ASB_URL_ABSOLUTE && url->form != ASB_URL_AUTHORITY)
        return malformed(connection, 400, "a request to a proxy must name a whole URL");
    if (url->form == ASB_URL_ABSOLUTE && names_agree(connection, url) &&
        url->secure == connection->secure)
        return asb_connection_go(connection, judge_request);
    asb_connection_drop_upstream(connection);
    connection->host = url->host;
    connection->port = url->port;
    connection->secure = url->form == ASB_URL_ABSOLUTE && url->secure;
    return asb_connection_go(connection, judge_destination);
}

static bool examine(struct asb_connection *connection)
{
    struct asb_exchange *exchange = connection->exchange;
    const struct asb_http_head *request = &exchange->request;
    struct asb_error error;

    if (connection->refusal)
        return asb_exchange_refuse(connection);

    int result = asb_url_of_request(&exchange->url, request, &error);

    if (result < 0)
        return malformed(connection, result == -ENAMETOOLONG ? 414 : 400, error.message);
    asb_body_start(&exchange->body, request);
    /* Any other upgrade, such as to HTTP/2, could carry requests that nobody judged. */
    exchange->websocket = request->upgrade && strcasecmp(request->upgrade, "websocket") == 0 &&
                          strcmp(request->method, "GET") == 0 && exchange->body.complete;
    if (connection->as_proxy || exchange->redirects > 0)
        return find_destination(connection, &exchange->url);
    if (exchange->url.form == ASB_URL_AUTHORITY)
        return malformed(connection, 405,
                         "CONNECT would pass through another proxy: name that in network.proxy");
    return asb_connection_go(connection, judge_request);
}

/* It has none of the client's fields, so no credential goes where a server points. */
static int write_follower(const struct asb_connection *connection, const char *location,
                          struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer whole = {0};
    ASB_AUTO(asb_url_release) struct asb_url url = {0};
    char authority[ASB_AUTHORITY_SIZE];
    struct asb_error ignored;

    asb_authority_format(authority, &connection->host, connection->port);
    if (location[0] == '/' && location[1] != '/')
        asb_buffer_format(&whole, "%s://%s", connection->secure ? "https" : "http", authority);
    asb_buffer_add(&whole, location, strcspn(location, "#"));
    if (asb_buffer_status(&whole) < 0 || asb_url_parse(&url, asb_buffer_text(&whole), &ignored) < 0)
        return -EINVAL;
    asb_authority_format(authority, &url.host, url.port);
    asb_buffer_format(out, "GET %s HTTP/1.%d\r\nHost: %s\r\nConnection: close\r\n\r\n", whole.data,
                      connection->exchange->request.minor_version, authority);
    return asb_buffer_status(out);
}

bool asb_request_follow(struct asb_connection *connection, const char *location)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct asb_exchange *exchange = connection->exchange;
    struct asb_error error;
    int result = write_follower(connection, location, &text);

    /* An answer about the request's size must not be taken for the next. */
    asb_channel_forget(&connection->proxy->channel, &connection->question);
    asb_connection_drop_upstream(connection);
    exchange->pins = exchange->terms.digests;
    exchange->terms.digests = NULL;
    asb_exchange_reset(exchange);
    if (++exchange->redirects > REDIRECTS_MAX)
        asb_connection_fail(connection, 502, ASB_TROUBLE_BAD_REPLY,
                            "a pinned file was redirected more than %d times", REDIRECTS_MAX);
    else if (result < 0 ||
             asb_http_read_request(&exchange->request, text.data, text.length, &error) < 0)
        asb_connection_fail(connection, 502, ASB_TROUBLE_BAD_REPLY,
                            "a pinned file's redirect cannot be followed: its Location is "
                            "neither a plain URL nor a path");
    return examine(connection);
}

static bool await_head(struct asb_connection *connection)
{
    const struct asb_exchange *exchange = connection->exchange;
    bool begun = asb_http_begun(&exchange->request);

    if (connection->client->ended)
        return begun ? malformed(connection, 400, "the request's head was cut short")
                     : asb_connection_finish(connection);
    if (!asb_alarm_waited(&connection->alarm, begun ? ASB_WAIT_HEAD : ASB_WAIT_IDLE))
        return false;
    if (!begun)
        return asb_connection_finish(connection);
    asb_connection_fail(connection, 408, ASB_TROUBLE_STALLED, "the request's head stalled");
    return asb_exchange_refuse(connection);
}

bool asb_request_step(struct asb_connection *connection)
{
    struct asb_stream *client = connection->client;
    struct asb_error error;
    size_t length;

    if (!connection->exchange)
        connection->exchange = calloc(1, sizeof *connection->exchange);
    if (!connection->exchange || client->broken)
        return asb_connection_cut(connection);
    if (connection->upstream && asb_stream_fill(connection->upstream))
        asb_connection_drop_upstream(connection);
    /* A client that sends requests and reads no reply must not fill memory with replies. */
    if (asb_stream_unsent(client) >= ASB_STREAM_WINDOW)
        return asb_alarm_waited(&connection->alarm, ASB_WAIT_IDLE) &&
               asb_connection_cut(connection);
    if (asb_stream_unread(client) == 0 && !asb_stream_fill(client))
        return await_head(connection);

    struct asb_http_head *request = &connection->exchange->request;
    const char *bytes = asb_stream_peek(client, &length);
    ssize_t taken = asb_http_read_request(request, bytes, length, &error);

    if (taken < 0)
        return malformed(connection, request->refusal, error.message);
    evbuffer_drain(client->in, (size_t)taken);
    return !request->complete || examine(connection);
}
