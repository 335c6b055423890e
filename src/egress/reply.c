/* Brings a reply back to the client: cleared of credentials, and checked against pinned hashes. */
#include "egress/exchange.h"
#include "egress/frames.h"

#include <errno.h>
#include <string.h>

enum {
    /*
     * This much of the end of a pinned file waits for its hash. A file that fits is refused with a
     * 403; a larger one is cut off.
     */
    WITHHELD = 256 << 10,
};

void asb_reply_reset(struct asb_reply *reply)
{
    asb_http_reset(&reply->head);
    asb_mask_release(&reply->mask);
    asb_checksum_free(reply->digest);
    if (reply->withheld)
        evbuffer_free(reply->withheld);
    asb_buffer_release(&reply->found);
    reply->digest = NULL;
    reply->withheld = NULL;
    reply->heard = reply->begun = reply->last = false;
}

static bool bad_reply(struct asb_connection *connection, const char *reason)
{
    asb_connection_fail(connection, 502, ASB_TROUBLE_BAD_REPLY, "bad reply from %s: %s",
                        connection->host.text, reason);
    return asb_exchange_refuse(connection);
}

static bool has_secrets(const struct asb_connection *connection)
{
    return connection->secrets.spellings.count > 0;
}

static void emit(struct asb_connection *connection, const void *bytes, size_t length)
{
    struct asb_reply *reply = &connection->exchange->reply;

    if (!reply->withheld) {
        asb_stream_write(connection->client, bytes, length);
        reply->begun = true;
        return;
    }
    if (evbuffer_add(reply->withheld, bytes, length) < 0)
        connection->client->broken = true;
    length = evbuffer_get_length(reply->withheld);
    if (length > WITHHELD) {
        evbuffer_remove_buffer(reply->withheld, connection->client->out, length - WITHHELD);
        reply->begun = true;
    }
}

static void emit_content(struct asb_connection *connection, const char *bytes, size_t length)
{
    bool chunked = connection->exchange->reply.framing == ASB_HTTP_CHUNKED;
    char line[ASB_BODY_CHUNK_START_SIZE];

    if (length == 0)
        return;
    if (chunked)
        emit(connection, line, asb_body_chunk_start(line, length));
    emit(connection, bytes, length);
    if (chunked)
        emit(connection, ASB_BODY_CHUNK_END, strlen(ASB_BODY_CHUNK_END));
}

static int pass_content(struct asb_connection *connection, const char *bytes, size_t length,
                        bool last)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer safe = {0};
    struct asb_reply *reply = &connection->exchange->reply;

    if (reply->digest && length > 0)
        asb_checksum_add(reply->digest, bytes, length);
    if (!has_secrets(connection)) {
        emit_content(connection, bytes, length);
        return 0;
    }
    asb_mask_feed(&reply->mask, &connection->secrets, bytes, length, last, &safe);
    emit_content(connection, safe.data, safe.length);
    return asb_buffer_status(&safe);
}

static bool conclude(struct asb_connection *connection)
{
    struct asb_reply *reply = &connection->exchange->reply;

    if (reply->withheld)
        evbuffer_add_buffer(connection->client->out, reply->withheld);
    if (reply->last)
        return asb_connection_finish(connection);
    if (!asb_forward_may_reuse(connection))
        asb_connection_drop_upstream(connection);
    return asb_exchange_next(connection);
}

static bool judge_digest(struct asb_connection *connection)
{
    const struct asb_reply *reply = &connection->exchange->reply;
    enum asb_outcome outcome = asb_exchange_ask(
        connection, &(struct asb_errand){ASB_ERRAND_DIGEST, .size = reply->body.total,
                                         .digests = reply->found.data});

    if (outcome == ASB_PENDING)
        return false;
    if (outcome == ASB_YES)
        return conclude(connection);
    asb_buffer_format(&connection->refusal_text, "; the server sent %s",
                      asb_buffer_text(&reply->found));
    return asb_exchange_refuse(connection);
}

static bool end_body(struct asb_connection *connection)
{
    struct asb_reply *reply = &connection->exchange->reply;

    if (pass_content(connection, "", 0, true) < 0)
        return bad_reply(connection, "out of memory");
    if (reply->framing == ASB_HTTP_CHUNKED)
        emit(connection, ASB_BODY_LAST_CHUNK, strlen(ASB_BODY_LAST_CHUNK));
    if (!reply->digest || asb_checksum_finish(reply->digest, &reply->found))
        return conclude(connection);
    /* An answer about the request's size must not be taken for the answer to this. */
    asb_channel_forget(&connection->proxy->channel, &connection->question);
    return asb_connection_go(connection, judge_digest);
}

static bool read_pieces(struct asb_connection *connection)
{
    struct asb_reply *reply = &connection->exchange->reply;
    struct asb_stream *upstream = connection->upstream;
    struct asb_error error;
    size_t length;
    size_t at = 0;

    if (asb_stream_unsent(connection->client) >= ASB_STREAM_WINDOW)
        return false;
    if (asb_stream_unread(upstream) == 0)
        asb_stream_fill(upstream);
    for (const char *bytes = asb_stream_peek(upstream, &length);
         at < length && !reply->body.complete;) {
        struct asb_body_piece piece;
        ssize_t taken = asb_body_read(&reply->body, bytes + at, length - at, &piece, &error);

        if (taken < 0)
            return bad_reply(connection, error.message);
        if (piece.length > 0 && pass_content(connection, piece.data, piece.length, false) < 0)
            return bad_reply(connection, "out of memory");
        at += (size_t)taken;
    }
    evbuffer_drain(upstream->in, at);
    return at > 0;
}

static bool pass_body(struct asb_connection *connection)
{
    struct asb_reply *reply = &connection->exchange->reply;
    struct asb_stream *upstream = connection->upstream;
    struct asb_error error;

    if (reply->body.complete)
        return end_body(connection);
    if (reply->framing == ASB_HTTP_LENGTH && !reply->digest && !has_secrets(connection)) {
        size_t moved = asb_stream_move(upstream, connection->client, asb_body_ahead(&reply->body));

        asb_body_skip(&reply->body, moved);
        if (moved > 0)
            return true;
    } else if (read_pieces(connection)) {
        return true;
    }
    if (!asb_stream_drained(upstream))
        return false;
    if (upstream->reset)
        return bad_reply(connection, "the connection was reset before its end");
    return asb_body_close(&reply->body, &error) == 0 || bad_reply(connection, error.message);
}

/* `fields` are whole lines of our own. Only the head of a final reply counts as its beginning. */
static int pass_head(struct asb_connection *connection, const char *fields)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    const struct asb_reply *reply = &connection->exchange->reply;

    asb_http_write_response(&out, &reply->head);
    asb_buffer_add_text(&out, fields);
    asb_http_write_end(&out, &reply->head, reply->framing);
    if (asb_buffer_status(&out) < 0)
        return out.status;
    if (has_secrets(connection))
        asb_mask_whole(&connection->secrets, out.data, out.length);
    if (reply->head.status < 200)
        asb_stream_write(connection->client, out.data, out.length);
    else
        emit(connection, out.data, out.length);
    return 0;
}

static bool switch_protocols(struct asb_connection *connection)
{
    const struct asb_exchange *exchange = connection->exchange;
    const struct asb_http_head *head = &exchange->reply.head;

    if (!exchange->websocket || exchange->terms.digests || !head->upgrade ||
        strcasecmp(head->upgrade, "websocket") != 0)
        return bad_reply(connection, "it switched to a protocol that was not asked for");
    if (has_secrets(connection))
        connection->frames = calloc(1, sizeof *connection->frames);
    if ((has_secrets(connection) && !connection->frames) ||
        pass_head(connection, "Connection: Upgrade\r\nUpgrade: websocket\r\n") < 0)
        return bad_reply(connection, "out of memory");
    connection->terms.limit = exchange->terms.limit;
    return asb_connection_go(connection, asb_tunnel_step);
}

static bool is_encoded(const struct asb_http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (strcasecmp(head->fields[i].name, "Content-Encoding") == 0 && *head->fields[i].value &&
            strcasecmp(head->fields[i].value, "identity") != 0)
            return true;
    return false;
}

/* Why a reply cannot be searched for credentials, or NULL. */
static const char *find_obstacle(const struct asb_reply *reply)
{
    if (reply->body.complete)
        return NULL;
    if (reply->head.status == 206)
        return "it is a part, which was not asked for, so it cannot be searched for credentials";
    if (is_encoded(&reply->head))
        return "it is compressed, which was not asked for, so it cannot be searched for "
               "credentials";
    return NULL;
}

static int start_checks(struct asb_connection *connection)
{
    const char *login = asb_company_secret(connection->company);
    const char *pins = connection->exchange->terms.digests;
    struct asb_reply *reply = &connection->exchange->reply;

    if (pins && reply->head.status / 100 == 2 &&
        (!(reply->digest = asb_checksum_start(pins)) || !(reply->withheld = evbuffer_new())))
        return -ENOMEM;
    /* A company proxy's error page, or its answer to TRACE, may quote what it was sent. */
    return login ? asb_secrets_add(&connection->secrets, login) : 0;
}

static bool begin_final(struct asb_connection *connection)
{
    struct asb_exchange *exchange = connection->exchange;
    const struct asb_http_head *request = &exchange->request;
    struct asb_reply *reply = &exchange->reply;
    bool old = request->minor_version == 0;

    if (connection->company && reply->head.status == 407)
        return bad_reply(connection, "the company proxy answered 407" ASB_COMPANY_PASSWORD_ADVICE);
    /* The client would fetch the file from a URL that has no pin. */
    if (exchange->terms.digests && reply->head.status / 100 == 3 && reply->head.status != 304)
        return asb_request_follow(connection, asb_http_find(&reply->head, "Location") ?: "");
    asb_body_start(&reply->body, &reply->head);
    if (has_secrets(connection) && find_obstacle(reply))
        return bad_reply(connection, find_obstacle(reply));
    if (start_checks(connection) < 0)
        return bad_reply(connection, "out of memory");
    if (reply->framing == ASB_HTTP_CHUNKED || reply->framing == ASB_HTTP_UNTIL_CLOSE)
        reply->framing = old ? ASB_HTTP_UNTIL_CLOSE : ASB_HTTP_CHUNKED;
    /* After a reply that came early, nobody knows whether the rest of the body will follow. */
    reply->last = !request->keep_alive || old || !exchange->body.complete;
    /* It would send the client to HTTP/3, which has no way out. */
    asb_http_remove(&reply->head, "Alt-Svc");
    return pass_head(connection, reply->last ? "Connection: close\r\n" : "") == 0 ||
           bad_reply(connection, "out of memory");
}

static bool take_head(struct asb_connection *connection)
{
    struct asb_exchange *exchange = connection->exchange;
    struct asb_reply *reply = &exchange->reply;

    asb_alarm_clear(&connection->alarm);
    reply->framing = reply->head.framing;
    if (reply->head.status == 101)
        return switch_protocols(connection);
    if (reply->head.status >= 200)
        return begin_final(connection);
    if (exchange->request.minor_version > 0 && pass_head(connection, "") < 0)
        return bad_reply(connection, "out of memory");
    asb_http_reset(&reply->head);
    return true;
}

bool asb_reply_advance(struct asb_connection *connection)
{
    struct asb_reply *reply = &connection->exchange->reply;
    struct asb_stream *upstream = connection->upstream;
    struct asb_error error;
    size_t length;

    if (reply->head.complete)
        return pass_body(connection);
    if (asb_stream_unsent(connection->client) >= ASB_STREAM_WINDOW)
        return false;
    if (asb_stream_unread(upstream) == 0)
        asb_stream_fill(upstream);
    if (asb_stream_drained(upstream))
        return reply->heard ? bad_reply(connection, "its head was cut short")
                            : asb_forward_again(connection);

    const char *bytes = asb_stream_peek(upstream, &length);

    if (length == 0)
        return false;

    ssize_t taken = asb_http_read_response(&reply->head, connection->exchange->request.method,
                                           bytes, length, &error);

    if (taken < 0)
        return bad_reply(connection, error.message);
    evbuffer_drain(upstream->in, (size_t)taken);
    reply->heard = true;
    return !reply->head.complete || take_head(connection);
}
