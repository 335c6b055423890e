#include "egress/dial.h"

#include "base/cleanup.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>

struct asb_dial {
    enum asb_outcome (*stage)(struct asb_connection *connection, struct asb_dial *dial);
    struct asb_alarm alarm;
    struct asb_question question;

    struct asb_host target;      /* the destination, or the address to which it is pinned */
    struct asb_company *company; /* or NULL */
    bool plain_requests;
    char label[ASB_AUTHORITY_SIZE + 32]; /* what is dialled, for messages */

    struct asb_lookup *lookup;
    const struct asb_host *addresses;
    size_t count;
    size_t next;
    struct asb_stream *attempts[ASB_LOOKUP_ADDRESSES];
    int failure; /* of the last attempt; 0 if there was none */

    struct asb_stream *winner;
    struct asb_http_head reply;
};

static enum asb_outcome move_to(struct asb_connection *connection, struct asb_dial *dial,
                                enum asb_outcome (*stage)(struct asb_connection *,
                                                          struct asb_dial *))
{
    asb_alarm_clear(&dial->alarm);
    dial->stage = stage;
    return stage(connection, dial);
}

static enum asb_outcome unreachable(struct asb_connection *connection, const struct asb_dial *dial,
                                    const char *reason)
{
    asb_connection_fail(connection, 502, ASB_TROUBLE_UNREACHABLE, "cannot reach %s: %s",
                        dial->label, reason);
    return ASB_NO;
}

static enum asb_outcome ask(struct asb_connection *connection, struct asb_dial *dial,
                            const struct asb_host *address)
{
    struct asb_errand errand = {ASB_ERRAND_ADDRESS,
                                dial->company ? ASB_ERRAND_PROXIED : 0,
                                connection->ticket,
                                .port = connection->port,
                                .host = connection->host.text,
                                .address = address->family ? address->text : NULL};

    return asb_channel_ask(&connection->proxy->channel, &dial->question, &errand);
}

static enum asb_outcome denied(struct asb_connection *connection, const struct asb_dial *dial)
{
    asb_connection_deny(connection, dial->question.answer.text);
    return ASB_NO;
}

static enum asb_outcome await_tunnel(struct asb_connection *connection, struct asb_dial *dial)
{
    struct asb_stream *stream = dial->winner;
    struct asb_error error;

    asb_stream_flush(stream);
    while (!dial->reply.complete && (asb_stream_unread(stream) > 0 || asb_stream_fill(stream))) {
        size_t length;
        const char *bytes = asb_stream_peek(stream, &length);
        ssize_t taken = asb_http_read_response(&dial->reply, "CONNECT", bytes, length, &error);

        if (taken < 0)
            return unreachable(connection, dial, error.message);
        evbuffer_drain(stream->in, (size_t)taken);
    }
    if (!dial->reply.complete && stream->ended)
        return unreachable(connection, dial, "it closed without a reply");
    if (!dial->reply.complete)
        return asb_alarm_waited(&dial->alarm, ASB_WAIT_HEAD)
                   ? unreachable(connection, dial, "it did not reply in time")
                   : ASB_PENDING;
    if (dial->reply.status / 100 == 2)
        return ASB_YES;
    asb_connection_fail(connection, 502, ASB_TROUBLE_UNREACHABLE, "%s answered %d for %s%s",
                        dial->label, dial->reply.status, connection->host.text,
                        dial->reply.status == 407 ? ASB_COMPANY_PASSWORD_ADVICE : "");
    return ASB_NO;
}

static enum asb_outcome connected(struct asb_connection *connection, struct asb_dial *dial)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer request = {0};
    char authority[ASB_AUTHORITY_SIZE];

    if (!dial->company)
        return ASB_YES;
    /* A proxy takes the Host from the URL, so a pinned address can only be named in a CONNECT. */
    if (dial->plain_requests && !connection->terms.address) {
        connection->company = dial->company;
        dial->company = NULL;
        return ASB_YES;
    }
    asb_authority_format(authority, &dial->target, connection->port);
    asb_buffer_format(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    if (dial->company->authorization[0])
        asb_http_write_field(&request, "Proxy-Authorization", dial->company->authorization);
    asb_buffer_add_text(&request, "\r\n");
    if (asb_buffer_status(&request) < 0)
        return unreachable(connection, dial, strerror(ENOMEM));
    asb_stream_write(dial->winner, request.data, request.length);
    return move_to(connection, dial, await_tunnel);
}

/* Streams have no time limit, so only this finds a peer that has vanished: in two minutes. */
static void keep_alive(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){6}, sizeof(int));
}

static int begin_connecting(const struct asb_host *host, uint16_t port)
{
    struct sockaddr_in four = {AF_INET, htons(port)};
    struct sockaddr_in6 six = {AF_INET6, htons(port)};
    ASB_AUTO_CLOSE int fd = socket(host->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    memcpy(&four.sin_addr, host->address, sizeof four.sin_addr);
    memcpy(&six.sin6_addr, host->address, sizeof six.sin6_addr);
    keep_alive(fd);
    if ((host->family == AF_INET ? connect(fd, (struct sockaddr *)&four, sizeof four)
                                 : connect(fd, (struct sockaddr *)&six, sizeof six)) < 0 &&
        errno != EINPROGRESS)
        return -errno;
    return asb_take_fd(&fd);
}

static void attempt(struct asb_connection *connection, struct asb_dial *dial)
{
    int fd = begin_connecting(&dial->addresses[dial->next],
                              dial->company ? dial->company->port : connection->port);

    if (fd >= 0)
        dial->attempts[dial->next] =
            asb_stream_open(fd, connection->wakeup, &connection->proxy->pipes);
    if (!dial->attempts[dial->next])
        dial->failure = fd < 0 ? -fd : ENOMEM;
    asb_alarm_clear(&dial->alarm);
}

/* Drops the attempts that have failed, and picks a winner. Returns whether any is under way. */
static bool review(struct asb_dial *dial)
{
    bool running = false;

    for (size_t i = 0; i < dial->next && !dial->winner; i++) {
        int failure = 0;

        if (!dial->attempts[i] || !dial->attempts[i]->writable) {
            running |= dial->attempts[i] != NULL;
            continue;
        }
        getsockopt(dial->attempts[i]->fd, SOL_SOCKET, SO_ERROR, &failure,
                   &(socklen_t){sizeof failure});
        if (failure == 0) {
            dial->winner = dial->attempts[i];
            dial->attempts[i] = NULL;
        } else {
            dial->failure = failure;
            asb_stream_close(&dial->attempts[i]);
        }
    }
    return running;
}

static enum asb_outcome race(struct asb_connection *connection, struct asb_dial *dial)
{
    for (;; dial->next++) {
        bool running = review(dial);

        if (dial->winner)
            return connected(connection, dial);
        if (dial->next == dial->count && running)
            return asb_alarm_waited(&dial->alarm, ASB_WAIT_CONNECT)
                       ? unreachable(connection, dial, strerror(ETIMEDOUT))
                       : ASB_PENDING;
        if (dial->next == dial->count)
            return dial->failure ? unreachable(connection, dial, strerror(dial->failure))
                                 : denied(connection, dial);
        if (running && !asb_alarm_waited(&dial->alarm, ASB_WAIT_STAGGER))
            return ASB_PENDING;

        /* The company's proxy was named by the user, not by the sandbox. */
        enum asb_outcome outcome =
            dial->company ? ASB_YES : ask(connection, dial, &dial->addresses[dial->next]);

        if (outcome == ASB_PENDING)
            return outcome;
        if (outcome == ASB_YES)
            attempt(connection, dial);
    }
}

static enum asb_outcome resolve(struct asb_connection *connection, struct asb_dial *dial)
{
    const struct asb_host *host = dial->company ? &dial->company->host : &dial->target;

    if (host->family) {
        dial->addresses = host;
        dial->count = 1;
        return move_to(connection, dial, race);
    }
    if (!dial->lookup)
        dial->lookup =
            asb_lookup_start(connection->proxy->resolver, host->text, connection->wakeup);
    if (!dial->lookup)
        return unreachable(connection, dial, strerror(ENOMEM));
    if (!dial->lookup->done)
        return asb_alarm_waited(&dial->alarm, ASB_WAIT_HEAD)
                   ? unreachable(connection, dial, "its name was not resolved in time")
                   : ASB_PENDING;
    if (dial->lookup->status != 0)
        return unreachable(connection, dial, gai_strerror(dial->lookup->status));
    dial->addresses = dial->lookup->addresses;
    dial->count = dial->lookup->count;
    return move_to(connection, dial, race);
}

static enum asb_outcome clear_with_keeper(struct asb_connection *connection, struct asb_dial *dial)
{
    enum asb_outcome outcome = ask(connection, dial, &dial->target);

    if (outcome == ASB_YES)
        return move_to(connection, dial, resolve);
    return outcome == ASB_NO ? denied(connection, dial) : outcome;
}

static const struct asb_company *route(const struct asb_connection *connection,
                                       const struct asb_dial *dial)
{
    const struct asb_proxy *proxy = connection->proxy;
    const struct asb_company *company =
        dial->plain_requests ? &proxy->http_proxy : &proxy->https_proxy;
    const char *no_proxy = asb_buffer_text(&proxy->no_proxy);

    if (company->port == 0 || asb_company_bypassed(no_proxy, &connection->host, connection->port) ||
        asb_company_bypassed(no_proxy, &dial->target, connection->port))
        return NULL;
    return company;
}

static enum asb_outcome plan(struct asb_connection *connection, struct asb_dial *dial)
{
    const char *pinned = connection->terms.address;
    char authority[ASB_AUTHORITY_SIZE];
    struct asb_error error;

    dial->target = connection->host;
    int result = pinned ? asb_host_parse(pinned, strlen(pinned), &dial->target, &error) : 0;
    const struct asb_company *company = route(connection, dial);

    asb_authority_format(authority, company ? &company->host : &connection->host,
                         company ? company->port : connection->port);
    snprintf(dial->label, sizeof dial->label, "%s%s", company ? "the company proxy " : "",
             authority);
    if (result < 0)
        return unreachable(connection, dial, error.message);
    if (!asb_alarm_open(&dial->alarm, connection->wakeup, connection->proxy->patience) ||
        (company && !(dial->company = malloc(sizeof *company))))
        return unreachable(connection, dial, strerror(ENOMEM));
    if (!company)
        return move_to(connection, dial, resolve);
    /* A copy, since a reload may replace the settings. */
    *dial->company = *company;
    return move_to(connection, dial, clear_with_keeper);
}

enum asb_outcome asb_dial(struct asb_connection *connection, bool plain_requests)
{
    struct asb_dial *dial = connection->dial;

    if (connection->upstream)
        return ASB_YES;
    if (connection->refusal)
        return ASB_NO;
    if (!dial) {
        connection->dial = dial = calloc(1, sizeof *dial);
        if (!dial) {
            asb_connection_fail(connection, 502, ASB_TROUBLE_UNREACHABLE, "out of memory");
            return ASB_NO;
        }
        dial->stage = plan;
        dial->question.wakeup = connection->wakeup;
        dial->plain_requests = plain_requests;
    }

    enum asb_outcome outcome = dial->stage(connection, dial);

    if (outcome == ASB_YES) {
        connection->upstream = dial->winner;
        dial->winner = NULL;
    }
    if (outcome != ASB_PENDING)
        asb_dial_cancel(connection);
    return outcome;
}

void asb_dial_cancel(struct asb_connection *connection)
{
    struct asb_dial *dial = connection->dial;

    if (!dial)
        return;
    for (size_t i = 0; i < ASB_COUNT(dial->attempts); i++)
        asb_stream_close(&dial->attempts[i]);
    asb_stream_close(&dial->winner);
    asb_lookup_abandon(connection->proxy->resolver, dial->lookup);
    asb_channel_forget(&connection->proxy->channel, &dial->question);
    asb_alarm_close(&dial->alarm);
    asb_http_release(&dial->reply);
    free(dial->company);
    free(dial);
    connection->dial = NULL;
}
