/*
 * A socket, with or without TLS, and a queue in each direction. Nothing here blocks or calls back:
 * when the socket may have changed, the owner's `wakeup` is activated, and the owner tries again.
 * A function that returns bool tells whether anything happened.
 */
#pragma once

#include "egress/channel.h"

#include <openssl/ssl.h>

enum {
    /* Reading stops with this much unread, and writers should stop with this much unsent. */
    ASB_STREAM_WINDOW = 64 << 10,
};

/* Pipes for splice(2). A stream keeps one only while its peer is behind. Zeroed, it is ready. */
struct asb_pipes {
    int spare[4][2];
    size_t spare_count;
    size_t count;
};

struct asb_stream {
    int fd;
    struct evbuffer *in;
    struct evbuffer *out;
    SSL *tls;

    bool writable;
    bool ended;  /* nothing more will arrive */
    bool reset;  /* and that was no orderly close */
    bool broken; /* nothing more can be sent; what is queued is dropped */
    bool finishing;
    bool finished;     /* the peer has been told that nothing more will come */
    uint64_t received; /* on the wire */
    uint64_t sent;

    bool readable; /* private from here on */
    struct event *event;
    struct event *wakeup;
    struct evbuffer *sealed_in; /* TLS records that were read before TLS began */
    struct evbuffer *sealed_out;
    BIO_METHOD *method;
    struct asb_pipes *pipes;
    int pipe[2];
    size_t piped; /* these bytes go before those of `out` */
};

/* Takes `fd`, even if it fails. The socket may still be connecting. */
struct asb_stream *asb_stream_open(int fd, struct event *wakeup, struct asb_pipes *pipes);
/* Closes *stream unless it is NULL, and leaves it NULL. */
void asb_stream_close(struct asb_stream **stream);
/* Makes the close a reset, so that the peer cannot take what it has for the whole. */
void asb_stream_abort(struct asb_stream *stream);

bool asb_stream_fill(struct asb_stream *stream);
bool asb_stream_flush(struct asb_stream *stream);

/* The first of the unread bytes that lie together, and their number, which may be 0. */
const char *asb_stream_peek(struct asb_stream *stream, size_t *length);
size_t asb_stream_unread(const struct asb_stream *stream);
size_t asb_stream_unsent(const struct asb_stream *stream);
/* Whether the peer has had all that was written, or never will. No event tells of that. */
bool asb_stream_delivered(const struct asb_stream *stream);
/* Whether it has ended, and all was taken. */
bool asb_stream_drained(const struct asb_stream *stream);

void asb_stream_write(struct asb_stream *stream, const void *bytes, size_t length);
/* Closes this direction once all is sent. */
bool asb_stream_finish(struct asb_stream *stream);

/* Passes on up to `most` bytes, within the kernel where it can. Returns how many. */
size_t asb_stream_move(struct asb_stream *from, struct asb_stream *to, uint64_t most);

/* Takes `tls`, which may be NULL, and puts it under the queues. What is unread is its first input.
 */
ASB_MUST_CHECK int asb_stream_secure(struct asb_stream *stream, SSL *tls);
/* After ASB_NO, OpenSSL's error queue may say why. */
enum asb_outcome asb_stream_handshake(struct asb_stream *stream);
