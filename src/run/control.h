/*
 * The three ways in to a keeper: the control socket, for its user; the inner socket, for its
 * sandbox; and the line, for its own enforcement points.
 */
#pragma once

#include "base/error.h"
#include "run/app_desk.h"
#include "run/counter.h"

/* The inner socket's name in scratch. */
#define ASB_INNER_SOCKET "socket"

struct asb_switchboard {
    struct asb_counter host;
    struct asb_counter inner;
    struct asb_counter *library; /* while it drives the run; else NULL */
    struct asb_watch petitions;
    int64_t work_limit;        /* while a sandbox's request is taken up; else 0 */
    struct asb_app_desk *apps; /* NULL unless the run may call any */
};

/* Makes what a warden inherits. Needs the run's scratch. */
ASB_MUST_CHECK int asb_control_open(struct asb_run *run, struct asb_error *error);

/* Makes the sockets, before the run begins. Requests wait until a command is being supervised. */
ASB_MUST_CHECK int asb_control_listen(struct asb_run *run, struct asb_error *error);

/* Sends the replies that are due. Use it after each turn of the loop. */
void asb_control_flush(struct asb_run *run);

/*
 * A request, a petition or the grant's expiry continues a keeper that is suspended, by a SIGCONT
 * with a code of its own. These say whether a signal's `code` is that, and whether the keeper may
 * now be suspended again.
 */
bool asb_control_sent(int code);
bool asb_control_is_idle(const struct asb_run *run);

/* Has input on a socket do that too, and makes it non-blocking. */
ASB_MUST_CHECK int asb_control_wake_on(int fd);

/* Acts on the petitions that are left, since containment must outlast the command. */
void asb_control_drain(struct asb_run *run);

/* It need not have been opened. */
void asb_control_close(struct asb_run *run);

/* The requests that a sandbox may make. */
const struct asb_request_row *asb_inner_requests(void);
