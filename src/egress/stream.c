#include "egress/stream.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* For a buffer that is too large to be cleared on every call. */
#if __has_attribute(uninitialized)
#define NOT_ZEROED __attribute__((uninitialized))
#else
#define NOT_ZEROED
#endif

enum {
    PIPE_SIZE = 256 << 10,
    /* Past this, bytes are copied. A user's pipes share one allowance of memory. */
    PIPES_MAX = 32,
    RECORD_SIZE = 16 << 10,
};

/* Events are edge-triggered, so each flag stays set until a call would block. */
static void notice(evutil_socket_t fd, short events, void *context)
{
    struct asb_stream *stream = context;

    (void)fd;
    stream->readable |= (events & EV_READ) != 0;
    stream->writable |= (events & EV_WRITE) != 0;
    event_active(stream->wakeup, EV_TIMEOUT, 0);
}

struct asb_stream *asb_stream_open(int fd, struct event *wakeup, struct asb_pipes *pipes)
{
    struct asb_stream *stream = malloc(sizeof *stream);

    if (!stream) {
        close(fd);
        return NULL;
    }
    *stream = (struct asb_stream){
        .fd = fd, .in = evbuffer_new(), .out = evbuffer_new(), .wakeup = wakeup, .pipes = pipes};
    stream->event = event_new(event_get_base(wakeup), fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST,
                              notice, stream);
    /* A Unix socket refuses this, and has no need of it. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (!stream->in || !stream->out || !stream->event || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        event_add(stream->event, NULL) < 0)
        asb_stream_close(&stream);
    return stream;
}

static bool borrow_pipe(struct asb_stream *stream)
{
    struct asb_pipes *pipes = stream->pipes;

    if (pipes->spare_count > 0) {
        memcpy(stream->pipe, pipes->spare[--pipes->spare_count], sizeof stream->pipe);
        return true;
    }
    if (pipes->count == PIPES_MAX || pipe2(stream->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    fcntl(stream->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
    pipes->count++;
    return true;
}

static void return_pipe(struct asb_stream *stream)
{
    struct asb_pipes *pipes = stream->pipes;

    if (stream->piped == 0 && pipes->spare_count < ASB_COUNT(pipes->spare)) {
        memcpy(pipes->spare[pipes->spare_count++], stream->pipe, sizeof stream->pipe);
        return;
    }
    close(stream->pipe[0]);
    close(stream->pipe[1]);
    pipes->count--;
    stream->piped = 0;
}

void asb_stream_close(struct asb_stream **address)
{
    struct asb_stream *stream = *address;

    if (!stream)
        return;

    struct evbuffer *queues[] = {stream->in, stream->out, stream->sealed_in, stream->sealed_out};

    SSL_free(stream->tls);
    BIO_meth_free(stream->method);
    for (size_t i = 0; i < ASB_COUNT(queues); i++)
        if (queues[i])
            evbuffer_free(queues[i]);
    if (stream->event)
        event_free(stream->event);
    if (stream->piped > 0)
        return_pipe(stream);
    close(stream->fd);
    free(stream);
    *address = NULL;
}

void asb_stream_abort(struct asb_stream *stream)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

static void fail(struct asb_stream *stream)
{
    stream->ended = stream->reset = stream->broken = true;
}

static size_t receive(struct asb_stream *stream, void *room, size_t size)
{
    if (!stream->readable || stream->ended)
        return 0;

    ssize_t length = recv(stream->fd, room, size, 0);

    if (length > 0) {
        stream->received += (size_t)length;
        return (size_t)length;
    }
    if (length == 0)
        stream->ended = true;
    else if (errno == EAGAIN)
        stream->readable = false;
    else
        fail(stream);
    return 0;
}

/* A close without TLS's own notice counts as orderly: too many servers do that. */
static size_t unseal(struct asb_stream *stream, char *room, size_t size)
{
    size_t length = 0;

    for (size_t more; size - length >= RECORD_SIZE && !stream->ended; length += more) {
        if (SSL_read_ex(stream->tls, room + length, size - length, &more))
            continue;

        int reason = SSL_get_error(stream->tls, 0);

        if (reason == SSL_ERROR_ZERO_RETURN)
            stream->ended = true;
        else if (reason != SSL_ERROR_WANT_READ)
            fail(stream);
        ERR_clear_error();
        break;
    }
    return length;
}

bool asb_stream_fill(struct asb_stream *stream)
{
    if (stream->ended || asb_stream_unread(stream) >= ASB_STREAM_WINDOW)
        return false;
    if (!stream->readable && !(stream->tls && (SSL_has_pending(stream->tls) ||
                                               evbuffer_get_length(stream->sealed_in) > 0)))
        return false;

    /* Read here and then queued, so that an idle connection holds no memory. */
    char room[ASB_STREAM_WINDOW] NOT_ZEROED;
    size_t length =
        stream->tls ? unseal(stream, room, sizeof room) : receive(stream, room, sizeof room);

    if (length > 0 && evbuffer_add(stream->in, room, length) < 0)
        fail(stream);
    return length > 0 || stream->ended;
}

static void seal(struct asb_stream *stream)
{
    for (size_t length; !stream->broken && (length = evbuffer_get_length(stream->out)) > 0;) {
        length = length < RECORD_SIZE ? length : RECORD_SIZE;

        const unsigned char *bytes = evbuffer_pullup(stream->out, (ssize_t)length);

        if (!bytes || !SSL_write_ex(stream->tls, bytes, length, &length)) {
            ERR_clear_error();
            fail(stream);
        }
        evbuffer_drain(stream->out, length);
    }
    if (stream->finishing && !stream->broken && SSL_is_init_finished(stream->tls) &&
        !(SSL_get_shutdown(stream->tls) & SSL_SENT_SHUTDOWN) && SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
}

static bool transmit(struct asb_stream *stream, struct evbuffer *queue)
{
    ssize_t length = stream->piped > 0 ? splice(stream->pipe[0], NULL, stream->fd, NULL,
                                                stream->piped, SPLICE_F_NONBLOCK)
                                       : evbuffer_write(queue, stream->fd);

    if (length < 0 && errno == EAGAIN)
        return stream->writable = false;
    if (length <= 0) {
        /* What the peer sent before it went can still be read, but its end was not orderly. */
        stream->reset |= errno == ECONNRESET;
        return stream->broken = true;
    }
    stream->sent += (size_t)length;
    if (stream->piped > 0 && (stream->piped -= (size_t)length) == 0)
        return_pipe(stream);
    return true;
}

bool asb_stream_flush(struct asb_stream *stream)
{
    struct evbuffer *queue = stream->tls ? stream->sealed_out : stream->out;
    bool progress = false;

    if (stream->tls)
        seal(stream);
    while (!stream->broken && stream->writable && asb_stream_unsent(stream) > 0)
        progress |= transmit(stream, queue);
    if (stream->broken) {
        progress |= asb_stream_unsent(stream) > 0;
        evbuffer_drain(stream->out, SIZE_MAX);
        evbuffer_drain(queue, SIZE_MAX);
        if (stream->piped > 0)
            return_pipe(stream);
    }
    if (stream->finishing && !stream->finished && asb_stream_unsent(stream) == 0) {
        shutdown(stream->fd, SHUT_WR);
        progress = stream->finished = true;
    }
    return progress;
}

const char *asb_stream_peek(struct asb_stream *stream, size_t *length)
{
    *length = evbuffer_get_contiguous_space(stream->in);
    return *length > 0 ? (const char *)evbuffer_pullup(stream->in, (ssize_t)*length) : "";
}

size_t asb_stream_unread(const struct asb_stream *stream)
{
    return evbuffer_get_length(stream->in);
}

size_t asb_stream_unsent(const struct asb_stream *stream)
{
    return stream->piped + evbuffer_get_length(stream->out) +
           (stream->tls ? evbuffer_get_length(stream->sealed_out) : 0);
}

bool asb_stream_delivered(const struct asb_stream *stream)
{
    int waiting = 0;

    return stream->broken || (asb_stream_unsent(stream) == 0 &&
                              (ioctl(stream->fd, TIOCOUTQ, &waiting) < 0 || waiting == 0));
}

bool asb_stream_drained(const struct asb_stream *stream)
{
    return stream->ended && asb_stream_unread(stream) == 0;
}

void asb_stream_write(struct asb_stream *stream, const void *bytes, size_t length)
{
    if (length > 0 && evbuffer_add(stream->out, bytes, length) < 0)
        fail(stream);
}

bool asb_stream_finish(struct asb_stream *stream)
{
    bool first = !stream->finishing;

    stream->finishing = true;
    return first;
}

static size_t splice_across(struct asb_stream *from, struct asb_stream *to, size_t most)
{
    if (!from->readable || from->ended || !borrow_pipe(to))
        return 0;

    ssize_t length = splice(from->fd, NULL, to->pipe[1], NULL, most, SPLICE_F_NONBLOCK);

    if (length < 0 && errno == ECONNRESET)
        fail(from);
    if (length <= 0) {
        return_pipe(to);
        return 0;
    }
    from->received += (size_t)length;
    return to->piped = (size_t)length;
}

size_t asb_stream_move(struct asb_stream *from, struct asb_stream *to, uint64_t most)
{
    bool plain = !from->tls && !to->tls;
    size_t length = most < PIPE_SIZE ? (size_t)most : PIPE_SIZE;

    if (length == 0 || asb_stream_unsent(to) >= ASB_STREAM_WINDOW)
        return 0;
    if (asb_stream_unread(from) == 0) {
        if (plain && asb_stream_unsent(to) > 0)
            return 0;
        if (plain && splice_across(from, to, length) > 0)
            return to->piped;
        /* splice(2) also stops at urgent data, so only a read can tell why it moved nothing. */
        asb_stream_fill(from);
    }

    int moved = evbuffer_remove_buffer(from->in, to->out, length);

    return moved > 0 ? (size_t)moved : 0;
}

static int read_records(BIO *bio, char *room, int size)
{
    struct asb_stream *stream = BIO_get_data(bio);
    int length = evbuffer_remove(stream->sealed_in, room, (size_t)size);

    if (length <= 0)
        length = (int)receive(stream, room, (size_t)size);
    BIO_clear_retry_flags(bio);
    if (length > 0)
        return length;
    /* Even at the end, which the stream notes itself, so that OpenSSL can still write. */
    BIO_set_retry_read(bio);
    return -1;
}

static int write_records(BIO *bio, const char *bytes, int length)
{
    struct asb_stream *stream = BIO_get_data(bio);

    return evbuffer_add(stream->sealed_out, bytes, (size_t)length) < 0 ? -1 : length;
}

static long control_records(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

int asb_stream_secure(struct asb_stream *stream, SSL *tls)
{
    BIO *bio = NULL;

    stream->sealed_in = evbuffer_new();
    stream->sealed_out = evbuffer_new();
    stream->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");
    if (tls && stream->sealed_in && stream->sealed_out && stream->method &&
        BIO_meth_set_read(stream->method, read_records) &&
        BIO_meth_set_write(stream->method, write_records) &&
        BIO_meth_set_ctrl(stream->method, control_records))
        bio = BIO_new(stream->method);
    if (!bio) {
        SSL_free(tls);
        ERR_clear_error();
        fail(stream);
        return -ENOMEM;
    }
    BIO_set_data(bio, stream);
    SSL_set_bio(tls, bio, bio);
    SSL_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    SSL_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(tls, 1);
    SSL_set_default_read_buffer_len(tls, ASB_STREAM_WINDOW);
    stream->tls = tls;
    /* What is queued already, such as the reply to a CONNECT, goes out as it is. */
    evbuffer_add_buffer(stream->sealed_out, stream->out);
    evbuffer_add_buffer(stream->sealed_in, stream->in);
    return 0;
}

enum asb_outcome asb_stream_handshake(struct asb_stream *stream)
{
    if (SSL_is_init_finished(stream->tls))
        return ASB_YES;

    int result = SSL_do_handshake(stream->tls);

    if (result == 1)
        return ASB_YES;
    if (SSL_get_error(stream->tls, result) == SSL_ERROR_WANT_READ && !stream->ended)
        return ASB_PENDING;
    return ASB_NO;
}
