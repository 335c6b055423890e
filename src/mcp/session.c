/* Carries messages between the two sides, and sees to an orderly end. */
#include "mcp/session.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum {
    /* The official clients wait two seconds before each harder step. */
    PARTING_MS = 1000,
    /* For the answers to a client that has closed its output, but may still be reading. */
    LAST_ANSWERS_MS = 30000,
    BACKLOG_BYTES = 32 << 20,
};

static void take_lines(struct asb_mcp_session *session, enum asb_mcp_side side)
{
    struct asb_mcp_peer *peer = &session->peers[side];
    bool waits = side == ASB_MCP_SERVER && session->screening.working;
    const char *line;
    size_t length;

    while (!waits && asb_inbox_take(&peer->inbox, &line, &length)) {
        if (line)
            waits = !asb_mcp_take(session->filter, side, line, length);
        else
            asb_mcp_take_oversized(session->filter, side, &peer->inbox.salvage);
    }
    if (waits || peer->gone || !peer->inbox.ended)
        return;
    peer->gone = true;
    session->service.parting |= side == ASB_MCP_CLIENT && !session->hung_up;
    session->hung_up = session->hung_up ?: asb_clock_ms(CLOCK_MONOTONIC);
    asb_mcp_hang_up(session->filter, side,
                    side == ASB_MCP_CLIENT ? "the client has closed its output"
                    : session->run->restraint.stopped
                        ? "the run was stopped"
                        : "the server has ended; its log may say why");
}

static void flush(struct asb_mcp_session *session, struct asb_mcp_peer *peer)
{
    asb_outbox_flush(&peer->outbox);
    bool behind = asb_outbox_backlog(&peer->outbox) > 0;

    if (behind != peer->awaits_room)
        epoll_ctl(session->room.fd, behind ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, peer->outbox.fd,
                  &(struct epoll_event){EPOLLOUT});
    peer->awaits_room = behind;
}

static void set_last_moment(struct asb_mcp_session *session, int64_t moment)
{
    if (session->last_moment == 0 || moment < session->last_moment)
        session->last_moment = moment;
}

static void wind_down(struct asb_mcp_session *session, int64_t now)
{
    struct asb_mcp_peer *client = &session->peers[ASB_MCP_CLIENT];
    struct asb_mcp_peer *server = &session->peers[ASB_MCP_SERVER];

    if (client->outbox.broken || server->outbox.broken) {
        session->service.parting |= client->outbox.broken;
        set_last_moment(session, now + PARTING_MS);
    }
    if (client->gone && !server->awaits_room && server->outbox.fd >= 0) {
        shutdown(server->outbox.fd, SHUT_WR);
        asb_close(&server->outbox.fd);
    }
    if (session->hung_up)
        set_last_moment(session, asb_mcp_is_busy(session->filter)
                                     ? session->hung_up + LAST_ANSWERS_MS
                                     : now + PARTING_MS);
    /* With no warden to tell of a remote server's end, this does. */
    session->service.overdue = (session->last_moment != 0 && session->last_moment <= now) ||
                               (server->gone && session->order->url);
}

void asb_mcp_session_settle(struct asb_mcp_session *session)
{
    struct asb_mcp_peer *peers = session->peers;
    int64_t now = asb_clock_ms(CLOCK_MONOTONIC);
    struct asb_error error;

    asb_mcp_advance(session->filter, now);
    take_lines(session, ASB_MCP_CLIENT);
    take_lines(session, ASB_MCP_SERVER);
    if (asb_pins_save(&session->pins, &error) < 0)
        asb_streams_say(session->run->streams, "%s", error.message);
    flush(session, &peers[ASB_MCP_SERVER]);
    flush(session, &peers[ASB_MCP_CLIENT]);
    wind_down(session, now);

    /* A side is left unread only while what it causes has nowhere to go. */
    for (enum asb_mcp_side side = ASB_MCP_CLIENT; side <= ASB_MCP_SERVER; side++) {
        bool paused = peers[side].inbox.ended ||
                      asb_outbox_backlog(&peers[!side].outbox) > BACKLOG_BYTES ||
                      asb_outbox_backlog(&peers[side].outbox) > 4 * (size_t)BACKLOG_BYTES ||
                      (side == ASB_MCP_SERVER && session->screening.working);

        peers[side].watch.fd = paused ? -1 : peers[side].from;
    }
    int64_t deadline = asb_mcp_deadline(session->filter);
    int64_t last = session->service.overdue ? 0 : session->last_moment;
    session->room.deadline = deadline == 0 || (last != 0 && last < deadline) ? last : deadline;
}

static void on_readable(struct asb_run *run, void *owner)
{
    struct asb_mcp_peer *peer = owner;

    (void)run;
    if (peer->watch.fd >= 0)
        asb_inbox_fill(&peer->inbox, peer->from);
    asb_mcp_session_settle(peer->session);
}

static void on_room(struct asb_run *run, void *session)
{
    (void)run;
    asb_mcp_session_settle(session);
}

static void on_signal(struct asb_service *service)
{
    struct asb_mcp_session *session = (struct asb_mcp_session *)service;

    service->parting = true;
    session->peers[ASB_MCP_CLIENT].inbox.ended = true;
    set_last_moment(session, asb_clock_ms(CLOCK_MONOTONIC) + PARTING_MS);
    asb_mcp_session_settle(session);
}

static bool is_busy(struct asb_service *service)
{
    struct asb_mcp_session *session = (struct asb_mcp_session *)service;
    struct asb_mcp_peer *server = &session->peers[ASB_MCP_SERVER];

    /* A jail that is empty has closed its pipe, whose rest is still to be read. */
    if (session->order->url && !server->inbox.ended) {
        server->inbox.ended = true;
        asb_mcp_session_settle(session);
    }
    return !server->gone || session->peers[ASB_MCP_CLIENT].awaits_room;
}

static int open_filter(struct asb_mcp_session *session)
{
    const struct asb_policy *policy = session->run->policy;
    struct asb_mcp_settings settings = {
        .host = asb_mcp_guard(),
        .owner = session,
        .scrubber = policy->redact_secrets ? session->run->scrubber : NULL,
        .call_ms = (int64_t)policy->limits[ASB_LIMIT_WALL_SECONDS].value * 1000,
        .result_bytes = policy->limits[ASB_LIMIT_OUTPUT_BYTES].value,
        .protocol_errors = session->order->protocol_errors,
    };

    return asb_mcp_open(&settings, &session->filter);
}

int asb_mcp_session_open(struct asb_mcp_session *session, const char *server_id, int from, int to,
                         struct asb_error *error)
{
    struct asb_run *run = session->run;
    struct asb_mcp_screening *screening = &session->screening;
    struct asb_mcp_peer *peers = session->peers;

    session->service.on_signal = on_signal;
    session->service.is_busy = is_busy;
    asb_sha256_start(&session->service.hash);
    session->gates[0] = (struct asb_tool_gate){run, .confined = !session->order->url};
    /* What a retry's arguments name has been counted, so it need only be looked over. */
    session->gates[1] = (struct asb_tool_gate){run, .confined = true, .facts = ASB_FACT_AGAIN};
    session->room = (struct asb_watch){epoll_create1(EPOLL_CLOEXEC), 0, on_room, session};
    screening->done =
        (struct asb_watch){eventfd(0, EFD_CLOEXEC), 0, asb_mcp_guard_screened, session};
    for (enum asb_mcp_side side = ASB_MCP_CLIENT; side <= ASB_MCP_SERVER; side++) {
        int fd = side == ASB_MCP_CLIENT ? STDIN_FILENO : from;

        peers[side] = (struct asb_mcp_peer){session, fd, {fd, 0, on_readable, &peers[side]}};
        asb_outbox_open(&peers[side].outbox, side == ASB_MCP_CLIENT ? STDOUT_FILENO : to);
    }
    int result = asb_pins_open(&session->pins, &run->state, server_id, error);
    if (result == 0)
        result = asb_screen_open(&run->context, run->scrubber, &screening->screen, error);
    if (result < 0)
        return result;
    if (session->room.fd < 0 || screening->done.fd < 0 || open_filter(session) < 0 ||
        asb_watch_add(&run->watches, &peers[ASB_MCP_CLIENT].watch) < 0 ||
        asb_watch_add(&run->watches, &peers[ASB_MCP_SERVER].watch) < 0 ||
        asb_watch_add(&run->watches, &session->room) < 0 ||
        asb_watch_add(&run->watches, &screening->done) < 0)
        return asb_fail(error, ENOMEM, "there is too little memory, or too few descriptors");
    return 0;
}

void asb_mcp_session_release(struct asb_mcp_session *session)
{
    struct asb_watches *watches = &session->run->watches;
    struct asb_mcp_screening *screening = &session->screening;

    if (screening->working)
        pthread_join(screening->thread, NULL);
    asb_mcp_close(&session->filter);
    asb_rating_release(&screening->rating);
    asb_screen_close(&screening->screen);
    asb_pins_release(&session->pins);
    for (size_t i = 0; i < ASB_COUNT(session->peers); i++) {
        asb_watch_remove(watches, &session->peers[i].watch);
        asb_buffer_release(&session->peers[i].inbox.bytes);
        asb_buffer_release(&session->peers[i].outbox.bytes);
    }
    asb_watch_remove(watches, &session->room);
    asb_watch_remove(watches, &screening->done);
    asb_close(&session->peers[ASB_MCP_SERVER].from);
    asb_close(&session->peers[ASB_MCP_SERVER].outbox.fd);
    asb_close(&session->room.fd);
    asb_close(&screening->done.fd);
    asb_close(&session->service.input);
    asb_close(&session->service.output);
}
