/* Sends an allowed request upstream, written afresh from what was judged. */
#include "base/text.h"
#include "egress/dial.h"
#include "egress/exchange.h"
#include "wire/syntax.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>

static bool fail(struct asb_connection *connection, int status, enum asb_errand_trouble trouble,
                 const char *text)
{
    asb_connection_fail(connection, status, trouble, "%s", text);
    return asb_exchange_refuse(connection);
}

/* Whether the body may grow to `size`. */
static enum asb_outcome permit(struct asb_connection *connection, uint64_t size)
{
    struct asb_terms *terms = &connection->exchange->terms;

    if (terms->limit == 0 || size <= terms->limit)
        return ASB_YES;

    enum asb_outcome outcome = asb_exchange_ask(
        connection, &(struct asb_errand){ASB_ERRAND_LIMIT, .limit = terms->limit, .size = size});

    if (outcome == ASB_YES)
        terms->limit = 0;
    return outcome;
}

static bool send_piece(struct asb_connection *connection)
{
    struct asb_exchange *exchange = connection->exchange;
    struct asb_stream *upstream = connection->upstream;
    /* Read into a copy, so that the piece is still there after the keeper has been asked. */
    struct asb_body body = exchange->body;
    struct asb_body_piece piece;
    struct asb_error error;
    char line[ASB_BODY_CHUNK_START_SIZE];
    size_t length;
    const char *bytes = asb_stream_peek(connection->client, &length);
    ssize_t taken = asb_body_read(&body, bytes, length, &piece, &error);

    if (taken < 0)
        return fail(connection, 400, ASB_TROUBLE_MALFORMED, error.message);

    enum asb_outcome outcome = permit(connection, body.total);

    if (outcome != ASB_YES)
        return outcome == ASB_NO && asb_exchange_refuse(connection);
    if (piece.length > 0) {
        asb_stream_write(upstream, line, asb_body_chunk_start(line, piece.length));
        asb_stream_write(upstream, piece.data, piece.length);
        asb_stream_write(upstream, ASB_BODY_CHUNK_END, strlen(ASB_BODY_CHUNK_END));
    }
    if (body.complete)
        asb_stream_write(upstream, ASB_BODY_LAST_CHUNK, strlen(ASB_BODY_LAST_CHUNK));
    exchange->body = body;
    evbuffer_drain(connection->client->in, (size_t)taken);
    return true;
}

static bool send_body(struct asb_connection *connection)
{
    struct asb_exchange *exchange = connection->exchange;
    struct asb_stream *client = connection->client;
    struct asb_stream *upstream = connection->upstream;
    bool progress = false;

    if (exchange->request.framing == ASB_HTTP_LENGTH) {
        size_t moved = asb_stream_move(client, upstream, asb_body_ahead(&exchange->body));

        asb_body_skip(&exchange->body, moved);
        progress = moved > 0;
    } else if (asb_stream_unsent(upstream) < ASB_STREAM_WINDOW) {
        asb_stream_fill(client);
        progress = asb_stream_unread(client) > 0 && send_piece(connection);
    }
    if (!progress && asb_stream_drained(client))
        return fail(connection, 400, ASB_TROUBLE_MALFORMED, "the request's body was cut short");
    return progress;
}

/* The server sees the client leave as it would without a proxy, and may stop its work. */
static bool watch_client(struct asb_connection *connection)
{
    struct asb_stream *client = connection->client;

    return asb_stream_fill(client) ||
           (asb_stream_drained(client) && asb_stream_finish(connection->upstream));
}

/* A reply of no stated length may be a stream of events, and may pause for as long as it likes. */
static bool check_time(struct asb_connection *connection)
{
    const struct asb_exchange *exchange = connection->exchange;
    struct asb_alarm *alarm = &connection->alarm;

    if (connection->client->ended || asb_stream_unsent(connection->client) > 0)
        return asb_alarm_waited(alarm, ASB_WAIT_IDLE) &&
               fail(connection, 408, ASB_TROUBLE_STALLED, "the client stopped taking its reply");
    if (connection->question.number != 0)
        return false;
    if (exchange->reply.head.complete)
        return exchange->reply.framing == ASB_HTTP_LENGTH &&
               asb_alarm_waited(alarm, ASB_WAIT_IDLE) &&
               fail(connection, 504, ASB_TROUBLE_STALLED, "the reply's body stalled");
    if (!exchange->body.complete)
        return asb_alarm_waited(alarm, ASB_WAIT_IDLE) &&
               fail(connection, 408, ASB_TROUBLE_STALLED, "the request's body stalled");
    return asb_alarm_waited(alarm, asb_http_begun(&exchange->reply.head) ? ASB_WAIT_HEAD
                                                                         : ASB_WAIT_REPLY) &&
           fail(connection, 504, ASB_TROUBLE_STALLED, "the server did not reply in time");
}

/* Both ways at once: a server may answer 100 Continue, or refuse, before it has the body. */
static bool transfer(struct asb_connection *connection)
{
    if (connection->client->broken)
        return asb_connection_cut(connection);

    bool progress =
        connection->exchange->body.complete ? watch_client(connection) : send_body(connection);

    if (connection->step == transfer)
        progress |= asb_reply_advance(connection);
    return progress || check_time(connection);
}

/* Whether the first word has a mark that no method can, as JSON and forms do. */
static bool is_no_request(const char *bytes, size_t length)
{
    size_t at = 0;

    while (at < length && asb_syntax_token(bytes[at]))
        at++;
    return at < length && bytes[at] > ' ' && bytes[at] <= '~';
}

/* A server may leave a body unread, and then take it for a request. Our chunks look like none. */
static bool has_odd_body(const struct asb_connection *connection)
{
    static const char *const bodiless[] = {"GET", "HEAD", "OPTIONS", "DELETE", "TRACE", NULL};
    const struct asb_http_head *request = &connection->exchange->request;
    size_t length;
    const char *bytes = asb_stream_peek(connection->client, &length);

    if (!asb_http_has_content(request))
        return false;
    return asb_text_among(request->method, bodiless) ||
           (request->framing == ASB_HTTP_LENGTH &&
            !is_no_request(bytes, length < request->length ? length : (size_t)request->length));
}

/* Many clients write the body just after the head. To wait for it saves their connection. */
static bool awaits_body(struct asb_connection *connection)
{
    const struct asb_http_head *request = &connection->exchange->request;
    struct asb_stream *client = connection->client;

    if (request->length == 0 || asb_http_find(request, "Expect"))
        return false;
    asb_stream_fill(client);
    return asb_stream_unread(client) == 0 && !client->ended &&
           !asb_alarm_waited(&connection->alarm, ASB_WAIT_SILENCE);
}

bool asb_forward_may_reuse(const struct asb_connection *connection)
{
    const struct asb_http_head *request = &connection->exchange->request;
    const struct asb_http_head *reply = &connection->exchange->reply.head;

    /* A body that was turned down may be unread too, and would swallow the next head. */
    return reply->keep_alive && asb_stream_unsent(connection->upstream) == 0 &&
           !connection->exchange->closes &&
           !(asb_http_has_content(request) && reply->status >= 300);
}

static int write_head(const struct asb_connection *connection, struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer target = {0};
    struct asb_exchange *exchange = connection->exchange;
    const struct asb_company *company = connection->company;
    const struct asb_url *url = &exchange->url;
    bool named = url->host.text[0] && url->form != ASB_URL_ABSOLUTE;
    uint16_t usual = connection->secure ? 443 : 80;
    char authority[ASB_AUTHORITY_SIZE];

    asb_authority_format(authority, &connection->host,
                         connection->port == usual ? 0 : connection->port);
    if (company)
        asb_buffer_format(&target, "http://%s", authority);
    asb_buffer_add_text(&target, company && url->form == ASB_URL_ASTERISK ? "" : url->target);
    /* A signature may cover the Host field, so that keeps its port, or its lack of one. */
    if (named)
        asb_authority_format(authority, &url->host, url->port);
    asb_http_write_request(out, &exchange->request, asb_buffer_text(&target), authority);
    if (company && company->authorization[0])
        asb_http_write_field(out, "Proxy-Authorization", company->authorization);
    if (exchange->websocket)
        asb_buffer_add_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    if (exchange->closes)
        asb_http_write_field(out, "Connection", "close");
    if (connection->secrets.spellings.count > 0 || exchange->terms.digests ||
        asb_company_secret(company))
        asb_http_write_field(out, "Accept-Encoding", "identity");
    asb_http_write_end(out, &exchange->request, exchange->request.framing);
    return asb_buffer_status(&target) ?: asb_buffer_status(out);
}

static bool send_head(struct asb_connection *connection)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer head = {0};

    /* A page that quotes the company proxy's login must come in a form that can be searched. */
    if (asb_company_secret(connection->company)) {
        asb_http_remove(&connection->exchange->request, "Accept-Encoding");
        asb_http_remove(&connection->exchange->request, "Accept-Charset");
    }
    connection->exchange->closes = has_odd_body(connection);
    if (write_head(connection, &head) < 0)
        return fail(connection, 502, ASB_TROUBLE_UNREACHABLE, "the request cannot be written");
    asb_stream_write(connection->upstream, head.data, head.length);
    return asb_connection_go(connection, transfer);
}

static bool shake_hands(struct asb_connection *connection)
{
    enum asb_outcome outcome = asb_stream_handshake(connection->upstream);
    const char *name = connection->host.text;

    if (outcome == ASB_YES)
        return send_head(connection);
    if (outcome == ASB_PENDING && !asb_alarm_waited(&connection->alarm, ASB_WAIT_HEAD))
        return false;

    long verdict = SSL_get_verify_result(connection->upstream->tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error()) ?: "it closed the connection";

    ERR_clear_error();
    if (verdict != X509_V_OK)
        asb_connection_fail(connection, 502, ASB_TROUBLE_CERTIFICATE,
                            "the certificate of %s was refused: %s (name a private CA in "
                            "network.ca_file)",
                            name, X509_verify_cert_error_string(verdict));
    else
        asb_connection_fail(connection, 502, ASB_TROUBLE_UNREACHABLE, "TLS with %s failed: %s",
                            name, outcome == ASB_PENDING ? "it did not reply in time" : reason);
    return asb_exchange_refuse(connection);
}

static bool reach(struct asb_connection *connection)
{
    enum asb_outcome outcome = asb_dial(connection, !connection->secure);

    if (outcome != ASB_YES)
        return outcome == ASB_NO && asb_exchange_refuse(connection);
    if (!connection->secure || connection->upstream->tls)
        return send_head(connection);
    if (asb_stream_secure(connection->upstream,
                          asb_trust_connect(&connection->proxy->trust, &connection->host)) < 0)
        return fail(connection, 502, ASB_TROUBLE_UNREACHABLE, "TLS cannot be started");
    return asb_connection_go(connection, shake_hands);
}

/*
 * A server may close an idle connection just as a request sets out. One that can be repeated is;
 * for any other the client sees what it would have seen without a proxy, and decides for itself.
 */
bool asb_forward_again(struct asb_connection *connection)
{
    static const char *const harmless[] = {"GET", "HEAD", "OPTIONS", NULL};
    struct asb_exchange *exchange = connection->exchange;

    if (exchange->reused && !asb_http_has_content(&exchange->request) &&
        !connection->client->ended && asb_text_among(exchange->request.method, harmless)) {
        asb_connection_drop_upstream(connection);
        exchange->reused = false;
        return asb_connection_go(connection, reach);
    }
    if ((exchange->reused && exchange->served) || connection->client->ended)
        return asb_connection_finish(connection);
    return fail(connection, 502, ASB_TROUBLE_BAD_REPLY, "the server closed without a reply");
}

static int apply_terms(struct asb_connection *connection)
{
    /* Some servers act on these instead of the method, path and host that were judged. */
    static const char *const overriding[] = {"X-HTTP-Method-Override",
                                             "X-HTTP-Method",
                                             "X-Method-Override",
                                             "X-Original-URL",
                                             "X-Rewrite-URL",
                                             "X-Forwarded-Host",
                                             "X-Original-Host",
                                             "X-HTTP-Host-Override",
                                             "X-Host",
                                             "Forwarded"};
    /* A reply can be searched or hashed only if it comes whole and as it is. */
    static const char *const obscuring[] = {"Accept-Encoding",
                                            "Accept-Charset",
                                            "Range",
                                            "Request-Range",
                                            "If-Range",
                                            "Sec-WebSocket-Extensions",
                                            "Grpc-Accept-Encoding",
                                            "Connect-Accept-Encoding"};
    const struct asb_credentials *credentials = &connection->proxy->credentials;
    struct asb_exchange *exchange = connection->exchange;
    const struct asb_terms *terms = &exchange->terms;

    for (size_t i = 0; i < ASB_COUNT(overriding); i++)
        asb_http_remove(&exchange->request, overriding[i]);
    if (asb_credentials_watch(credentials, terms->credentials, &connection->secrets) < 0)
        return -ENOMEM;
    if (connection->secrets.spellings.count > 0 || terms->digests)
        for (size_t i = 0; i < ASB_COUNT(obscuring); i++)
            asb_http_remove(&exchange->request, obscuring[i]);
    if (!connection->secure && !(terms->flags & ASB_ERRAND_CLEARTEXT))
        return 0;
    return asb_credentials_insert(credentials, terms->credentials, &exchange->request,
                                  &exchange->values, &connection->secrets);
}

bool asb_forward_step(struct asb_connection *connection)
{
    struct asb_exchange *exchange = connection->exchange;
    const struct asb_http_head *request = &exchange->request;
    struct asb_stream *upstream = connection->upstream;

    if (awaits_body(connection))
        return false;

    enum asb_outcome outcome =
        permit(connection, request->framing == ASB_HTTP_LENGTH ? request->length : 0);

    if (outcome != ASB_YES)
        return outcome == ASB_NO && asb_exchange_refuse(connection);
    if (apply_terms(connection) < 0)
        return fail(connection, 502, ASB_TROUBLE_UNREACHABLE, "out of memory");
    /* Whatever an upstream says unasked would be taken for the reply to this request. */
    if (upstream &&
        (asb_stream_fill(upstream) || upstream->ended || asb_stream_unread(upstream) > 0))
        asb_connection_drop_upstream(connection);
    exchange->reused = connection->upstream != NULL;
    return asb_connection_go(connection, reach);
}
