/*
 * Speaking to the broker of apps: the daemon on the host, or in a sandbox its keeper. Both take the
 * requests that docs/apps.md describes, one after another on a stream socket.
 */
#pragma once

#include "base/state.h"
#include "decide/decide.h"
#include "wire/envelope.h"

/* In the state folder. */
#define ASB_DAEMON_FOLDER "daemon"
#define ASB_DAEMON_SOCKET "socket"

/* What a daemon says if there is another. */
#define ASB_DAEMON_BUSY "a daemon already runs"

/* Of the reply to "list", which holds schemas. */
#define ASB_LISTING_BYTES_MAX ((size_t)64 << 20)

/* Connects to the daemon. If none runs, it starts one if `start` says so, or fails with -ESRCH. */
ASB_MUST_CHECK int asb_daemon_connect(const struct asb_state *state, bool start,
                                      struct asb_error *error);

/* The same for a run. A daemon that it starts gets no variable that its sandbox could bend. */
ASB_MUST_CHECK int asb_daemon_summon(const struct asb_state *state,
                                     const struct asb_context *context, struct asb_error *error);

/* Whether a kept connection, which may be -1, can take a request. If not, it is closed. */
bool asb_connection_lasts(int *connection);

/*
 * Both wait until the whole frame has passed, or fail with -ECANCELED once `watched`, which may be
 * -1, is hung up.
 */
ASB_MUST_CHECK int asb_frame_put(struct asb_frame *frame, int socket, int watched);
ASB_MUST_CHECK int asb_frame_get(struct asb_frame *frame, int socket, size_t most, int watched);

/* A request, and then its reply. A zeroed one is ready. */
struct asb_app_exchange {
    struct asb_frame frame;
    struct asb_envelope reply;
};

/* Ends and sends the request that was begun in `frame`, and leaves that ready to receive. */
ASB_MUST_CHECK int asb_app_send(struct asb_app_exchange *exchange, int connection, int watched,
                                struct asb_error *error);

/* Waits for the reply. An "err" is kept too, but is a failure, -EREMOTEIO. */
ASB_MUST_CHECK int asb_app_await(struct asb_app_exchange *exchange, int connection, int watched,
                                 struct asb_error *error);

/* Both of those. */
ASB_MUST_CHECK int asb_app_ask(struct asb_app_exchange *exchange, int connection, int watched,
                               struct asb_error *error);

void asb_app_exchange_release(struct asb_app_exchange *exchange);
