/* Relays bytes both ways until both sides have ended. Each side's end is passed on by itself. */
#include "egress/connection.h"
#include "egress/frames.h"

static bool pass_end(struct asb_connection *connection, struct asb_stream *from,
                     struct asb_stream *to)
{
    if (!asb_stream_drained(from))
        return false;
    if (!from->reset)
        return asb_stream_finish(to);
    return asb_stream_unsent(to) == 0 && asb_connection_cut(connection);
}

static bool pass_frames(struct asb_connection *connection)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer safe = {0};
    struct asb_stream *upstream = connection->upstream;
    size_t length;

    if (asb_stream_unsent(connection->client) >= ASB_STREAM_WINDOW)
        return false;
    asb_stream_fill(upstream);

    const char *bytes = asb_stream_peek(upstream, &length);

    if (asb_frames_feed(connection->frames, &connection->secrets, bytes, length, &safe) < 0) {
        asb_connection_fail(connection, 502, ASB_TROUBLE_BAD_REPLY,
                            "a WebSocket frame could not be searched for credentials");
        return asb_connection_cut(connection);
    }
    evbuffer_drain(upstream->in, length);
    asb_stream_write(connection->client, safe.data, safe.length);
    return length > 0;
}

bool asb_tunnel_downward(struct asb_connection *connection)
{
    if (connection->frames ? pass_frames(connection)
                           : asb_stream_move(connection->upstream, connection->client, UINT64_MAX))
        return true;
    return pass_end(connection, connection->upstream, connection->client);
}

static bool pass_limit(struct asb_connection *connection)
{
    struct asb_errand errand = {ASB_ERRAND_LIMIT, .limit = connection->terms.limit,
                                .size =
                                    connection->tunnelled + asb_stream_unread(connection->client)};
    enum asb_outcome outcome = asb_connection_ask(connection, &errand);

    if (outcome == ASB_YES)
        connection->terms.limit = 0;
    return outcome == ASB_YES || (outcome == ASB_NO && asb_connection_cut(connection));
}

static bool upward(struct asb_connection *connection)
{
    struct asb_stream *client = connection->client;
    uint64_t limit = connection->terms.limit ?: UINT64_MAX;

    if (connection->tunnelled >= limit) {
        asb_stream_fill(client);
        if (asb_stream_unread(client) > 0)
            return pass_limit(connection);
    } else {
        size_t moved = asb_stream_move(client, connection->upstream, limit - connection->tunnelled);

        connection->tunnelled += moved;
        if (moved > 0)
            return true;
    }
    return pass_end(connection, client, connection->upstream);
}

bool asb_tunnel_step(struct asb_connection *connection)
{
    struct asb_stream *client = connection->client;
    struct asb_stream *upstream = connection->upstream;
    bool progress = upward(connection);

    if (connection->step == asb_tunnel_step)
        progress |= connection->opening.server_suspect ? asb_opening_overhear(connection)
                                                       : asb_tunnel_downward(connection);
    if (progress)
        return true;
    if (client->finished && upstream->finished)
        return asb_connection_go(connection, NULL);
    /* One side can take no more, and all that it sent has been passed on. */
    if ((client->broken && upstream->finished) || (upstream->broken && client->finished))
        return asb_connection_finish(connection);
    if ((client->ended || upstream->ended) && asb_alarm_waited(&connection->alarm, ASB_WAIT_IDLE))
        return asb_connection_cut(connection);
    return false;
}
