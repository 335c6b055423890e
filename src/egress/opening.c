/*
 * The first bytes of a connection. Clients mostly speak first, and then nothing is dialled until
 * their bytes have been judged. If the client is silent the server is given its turn, and both
 * sides' first bytes are judged as they come.
 */
#include "egress/dial.h"

#include <openssl/err.h>
#include <string.h>

static bool shake_hands(struct asb_connection *connection)
{
    enum asb_outcome outcome = asb_stream_handshake(connection->client);

    if (outcome == ASB_YES)
        return asb_connection_go(connection, asb_request_step);
    if (outcome == ASB_PENDING && !asb_alarm_waited(&connection->alarm, ASB_WAIT_HEAD))
        return false;

    unsigned long code = ERR_peek_error();
    const char *reason = ERR_reason_error_string(code) ?: "it went away";

    ERR_clear_error();
    if (outcome == ASB_PENDING)
        asb_connection_fail(connection, 408, ASB_TROUBLE_STALLED, "the TLS handshake stalled");
    else if (!connection->refusal && ERR_GET_REASON(code) == SSL_R_NO_APPLICATION_PROTOCOL)
        asb_connection_fail(
            connection, 400, ASB_TROUBLE_MALFORMED,
            "the client does not offer HTTP/1.1, which request rules and credentials need");
    else if (!connection->refusal)
        asb_connection_fail(connection, 400, ASB_TROUBLE_DISTRUSTED,
                            "the client did not complete TLS with the run's own CA: %s", reason);
    return asb_connection_finish(connection);
}

static bool end_tls(struct asb_connection *connection)
{
    const struct asb_host *named = &connection->opening.server_name;
    SSL *tls =
        asb_issuer_accept(&connection->proxy->issuer, named->text[0] ? named : &connection->host);

    connection->secure = true;
    if (asb_stream_secure(connection->client, tls) < 0)
        return asb_connection_cut(connection);
    return asb_connection_go(connection, shake_hands);
}

/* The connection has a refusal. A client that can read one gets it as the reply to its request. */
static bool refuse(struct asb_connection *connection)
{
    enum asb_sniffed protocol = connection->opening.protocol;

    asb_connection_drop_upstream(connection);
    if (protocol == ASB_SNIFF_HTTP)
        return asb_connection_go(connection, asb_request_step);
    return protocol == ASB_SNIFF_TLS ? end_tls(connection) : asb_connection_cut(connection);
}

static bool give_up(struct asb_connection *connection, enum asb_errand_trouble trouble,
                    const char *text)
{
    asb_connection_fail(connection, 400, trouble, "%s", text);
    return asb_connection_cut(connection);
}

static bool open_tunnel(struct asb_connection *connection)
{
    enum asb_outcome outcome = asb_dial(connection, false);

    if (outcome == ASB_PENDING)
        return false;
    if (outcome == ASB_NO)
        return refuse(connection);
    evbuffer_drain(connection->client->in, connection->opening.forwarded);
    connection->tunnelled = connection->opening.forwarded;
    connection->opening.server_suspect =
        connection->opening.protocol == ASB_SNIFF_UNKNOWN && !connection->opening.server_allowed;
    return asb_connection_go(connection, asb_tunnel_step);
}

static enum asb_outcome ask(struct asb_connection *connection, uint32_t facts)
{
    enum asb_sniffed protocol = connection->opening.protocol;
    struct asb_errand errand = {
        ASB_ERRAND_PROTOCOL, facts, .claimed = connection->opening.server_name.text,
        .protocol = asb_sniff_name(protocol == ASB_SNIFF_MORE ? ASB_SNIFF_UNKNOWN : protocol)};

    return connection->refusal ? ASB_NO : asb_connection_ask(connection, &errand);
}

static bool names_agree(const struct asb_connection *connection)
{
    const char *claimed = connection->opening.server_name.text;

    /* TLS has no way to name an address. */
    return *claimed ? strcmp(claimed, connection->host.text) == 0 : connection->host.family != 0;
}

static bool judge_client(struct asb_connection *connection)
{
    struct asb_opening *opening = &connection->opening;
    bool tls = opening->protocol == ASB_SNIFF_TLS;
    bool read = tls ? (connection->terms.flags & ASB_ERRAND_END_TLS) != 0
                    : opening->protocol == ASB_SNIFF_HTTP;
    enum asb_outcome outcome =
        ask(connection, (read ? 0 : ASB_ERRAND_UNREAD) |
                            (tls && !names_agree(connection) ? ASB_ERRAND_MISMATCH : 0));

    if (outcome != ASB_YES)
        return outcome == ASB_NO && refuse(connection);
    if (opening->protocol == ASB_SNIFF_MORE) {
        opening->guessed = true;
        return asb_connection_go(connection, asb_opening_step);
    }
    if (!read)
        return asb_connection_go(connection, open_tunnel);
    asb_dial_cancel(connection);
    return tls ? end_tls(connection) : asb_connection_go(connection, asb_request_step);
}

static bool judge_server(struct asb_connection *connection)
{
    enum asb_outcome outcome = ask(connection, ASB_ERRAND_UNREAD);

    if (outcome != ASB_YES)
        return outcome == ASB_NO && asb_connection_cut(connection);
    connection->opening.server_allowed = true;
    if (!connection->opening.server_suspect)
        return asb_connection_go(connection, asb_opening_step);
    connection->opening.server_suspect = false;
    return asb_connection_go(connection, asb_tunnel_step);
}

static bool read_hello(struct asb_connection *connection)
{
    struct asb_stream *client = connection->client;
    bool progress = asb_stream_fill(client);
    const unsigned char *bytes = evbuffer_pullup(client->in, -1);
    struct asb_hello hello;
    struct asb_error error = {"out of memory"};
    ssize_t size = bytes ? asb_hello_read(bytes, asb_stream_unread(client), &hello, &error) : -1;

    if (size < 0)
        return give_up(connection, ASB_TROUBLE_MALFORMED, error.message);
    if (size > 0) {
        connection->opening.server_name = hello.server_name;
        return asb_connection_go(connection, judge_client);
    }
    if (client->ended || asb_alarm_waited(&connection->alarm, ASB_WAIT_HEAD))
        return give_up(connection, ASB_TROUBLE_STALLED, "the TLS hello was never finished");
    return progress;
}

static bool recognised(struct asb_connection *connection, enum asb_sniffed protocol)
{
    struct asb_opening *opening = &connection->opening;

    opening->protocol = protocol;
    if (protocol == ASB_SNIFF_UNKNOWN && opening->guessed)
        return asb_connection_go(connection, open_tunnel);
    if (protocol != ASB_SNIFF_TLS && protocol != ASB_SNIFF_HTTP)
        return asb_connection_go(connection, judge_client);
    /* What went ahead was not checked, so this upstream can be no part of what follows. */
    if (opening->forwarded > 0 || opening->server_allowed)
        asb_connection_drop_upstream(connection);
    opening->forwarded = 0;
    /* A company proxy that refused a CONNECT may yet take a request. */
    if (protocol == ASB_SNIFF_HTTP && connection->refusal == 502)
        connection->refusal = 0;
    return asb_connection_go(connection, protocol == ASB_SNIFF_TLS ? read_hello : judge_client);
}

static const void *first_bytes(struct asb_stream *stream, size_t *length)
{
    *length = asb_stream_unread(stream) < ASB_SNIFF_MAX ? asb_stream_unread(stream) : ASB_SNIFF_MAX;

    const void *bytes = evbuffer_pullup(stream->in, (ssize_t)*length);

    if (!bytes)
        *length = 0;
    return bytes ?: "";
}

static bool hear_server(struct asb_connection *connection)
{
    struct asb_stream *upstream = connection->upstream;
    struct asb_opening *opening = &connection->opening;
    size_t length;

    if (opening->server_allowed || asb_stream_drained(upstream))
        return asb_tunnel_downward(connection);

    bool progress = asb_stream_fill(upstream);
    const void *bytes = first_bytes(upstream, &length);

    if (length == 0)
        return progress;
    opening->protocol = asb_sniff_server(bytes, length, connection->port);
    if (opening->protocol == ASB_SNIFF_MORE && !upstream->ended &&
        !asb_alarm_waited(&connection->alarm, ASB_WAIT_GUESS))
        return progress;
    return asb_connection_go(connection, judge_server);
}

bool asb_opening_overhear(struct asb_connection *connection)
{
    struct asb_opening *opening = &connection->opening;
    bool progress = asb_stream_fill(connection->upstream);
    size_t length;
    const void *bytes = first_bytes(connection->upstream, &length);

    if ((length == 0 && !connection->upstream->ended) || connection->question.number != 0)
        return progress;
    opening->protocol = asb_sniff_server(bytes, length, connection->port);
    if (opening->protocol != ASB_SNIFF_MORE && opening->protocol != ASB_SNIFF_UNKNOWN)
        return asb_connection_go(connection, judge_server);
    opening->server_suspect = false;
    return true;
}

/* The client has said nothing, or too little to tell and is waiting for a reply to that. */
static bool give_server_its_turn(struct asb_connection *connection, const char *said, size_t length)
{
    struct asb_opening *opening = &connection->opening;
    struct asb_stream *client = connection->client;
    bool web = connection->port == 80 || connection->port == 443;

    /* It only wanted to see the port open. On another port it may yet be waiting for a greeting. */
    if (web && asb_stream_drained(client))
        return asb_connection_finish(connection);
    if (!connection->upstream && !connection->dial && !connection->refusal && !opening->guessed &&
        !client->ended &&
        !asb_alarm_waited(&connection->alarm, web ? ASB_WAIT_WEB_SILENCE : ASB_WAIT_SILENCE))
        return false;

    enum asb_outcome outcome = asb_dial(connection, false);

    /* A client that is only slow should still get its 403 or 502. */
    if (outcome == ASB_NO && (opening->guessed || client->ended ||
                              asb_alarm_waited(&connection->alarm, ASB_WAIT_LINGER)))
        return asb_connection_cut(connection);
    if (outcome != ASB_YES)
        return false;
    if (length > opening->forwarded) {
        asb_stream_write(connection->upstream, said + opening->forwarded,
                         length - opening->forwarded);
        opening->forwarded = length;
        return true;
    }
    if (client->ended && asb_stream_finish(connection->upstream))
        return true;
    if (hear_server(connection))
        return true;
    if (client->ended && client->finished)
        return asb_connection_go(connection, NULL);
    if ((client->ended || client->finished) && asb_alarm_waited(&connection->alarm, ASB_WAIT_IDLE))
        return asb_connection_cut(connection);
    return false;
}

bool asb_opening_step(struct asb_connection *connection)
{
    struct asb_stream *client = connection->client;
    bool progress = asb_stream_fill(client);
    size_t length;
    const char *said = first_bytes(client, &length);
    enum asb_sniffed protocol = asb_sniff_client(said, length, connection->port);

    if (client->broken)
        return asb_connection_cut(connection);
    if (protocol == ASB_SNIFF_MORE && length > 0 && client->ended)
        protocol = ASB_SNIFF_UNKNOWN;
    if (protocol != ASB_SNIFF_MORE)
        return recognised(connection, protocol);
    if (length == 0 || connection->opening.guessed)
        return give_server_its_turn(connection, said, length) || progress;
    if (asb_alarm_waited(&connection->alarm, ASB_WAIT_GUESS))
        return recognised(connection, ASB_SNIFF_MORE);
    return progress;
}
