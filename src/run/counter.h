/*
 * A socket on which a keeper takes requests, in the form that control_client.h gives. What arrives
 * may be hostile: nothing here blocks, and callers are limited in number, size and time.
 */
#pragma once

#include "base/buffer.h"
#include "base/packet.h"
#include "run/watch.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/socket.h>

#define ASB_CALLERS_MAX 64

struct asb_caller {
    struct asb_counter *counter;
    struct asb_watch watch; /* on the connection */
    pid_t pid;              /* of the process that sent the request, as the keeper sees it */
    json_t *request;
    int descriptors[ASB_PACKET_DESCRIPTORS]; /* that came with it, or -1; see asb_take_fd() */

    struct asb_buffer reply; /* its members, as base/json.h appends them */
    /* Unless NULL, a handler's own state, which is released if the caller goes or is answered. */
    void (*release)(struct asb_run *run, void *errand);
    void *errand;
    bool answered;
};

/*
 * Ends by calling one of the three functions below, at once or later. Until then the caller waits.
 */
typedef void asb_request_handler(struct asb_run *run, struct asb_caller *caller);

struct asb_request_row {
    const char *name;
    asb_request_handler *handler;
};

/* Sends `reply`, as soon as any containment that is under way has taken effect. */
void asb_caller_answer(struct asb_caller *caller);

ASB_PRINTF(2, 3) void asb_caller_refuse(struct asb_caller *caller, const char *format, ...);

/* Frees the caller, and returns its connection, which is non-blocking. */
ASB_MUST_CHECK int asb_caller_take_over(struct asb_run *run, struct asb_caller *caller);

/* A string of the request, or NULL. */
const char *asb_caller_text(const struct asb_caller *caller, const char *name);

/* Set the first two members of a zeroed counter. */
struct asb_counter {
    const struct asb_request_row *requests; /* ends with a zeroed row */
    bool (*admits)(const struct asb_run *run, const struct ucred *peer);

    struct asb_watch watch;
    int listener;
    struct asb_caller *callers[ASB_CALLERS_MAX];
    size_t count;
};

ASB_MUST_CHECK int asb_counter_open(struct asb_run *run, struct asb_counter *counter, int folder,
                                    const char *name);

/* Takes over a connection that came by another way than a listener, unless it fails. */
ASB_MUST_CHECK int asb_counter_welcome(struct asb_run *run, struct asb_counter *counter,
                                       int connection);

/* Sends the replies that are ready. */
void asb_counter_flush(struct asb_run *run, struct asb_counter *counter);

/* Hangs up on everyone. The counter need not have been opened. */
void asb_counter_close(struct asb_run *run, struct asb_counter *counter);

/* Returns a non-blocking listener at `name` in `folder`. What it receives names its sender. */
ASB_MUST_CHECK int asb_socket_listen(int folder, const char *name, int type);

/* Returns a non-blocking connection, or -1. It rests the listener's watch if descriptors run out.
 */
ASB_MUST_CHECK int asb_listener_accept(int listener, struct asb_watch *watch);

/* What looking over a request from a sandbox may cost, if it is taken up now. See base/effort.h. */
int64_t asb_request_work_limit(const struct asb_run *run);

/* Why a request that passed that limit is refused. */
const char *asb_too_costly(int64_t limit);
