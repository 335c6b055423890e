/* What the proxy's files share. All of it runs in the keeper's loop, but for slow screening. */
#pragma once

#include "mcp/pins.h"
#include "mcp/proxy.h"
#include "mcp/stream.h"
#include "run/service.h"
#include "run/tool_gate.h"

#define ASB_RULE_PINNED "builtin.pinned"

struct asb_mcp_peer {
    struct asb_mcp_session *session;
    int from;
    struct asb_watch watch;
    struct asb_inbox inbox;
    struct asb_outbox outbox;
    bool awaits_room;
    bool gone; /* the filter has been told */
};

struct asb_mcp_screening {
    struct asb_screen *screen;
    struct asb_rating rating;
    const char *text;
    size_t length;
    bool working; /* the thread has the rating */
    bool finished;
    pthread_t thread;
    struct asb_watch done;
};

struct asb_mcp_session {
    struct asb_service service; /* first, so that one leads to the other */
    struct asb_run *run;
    const struct asb_mcp_order *order;
    const char *folder; /* where the server starts */
    struct asb_mcp_filter *filter;
    struct asb_mcp_peer peers[2];
    struct asb_watch room; /* an epoll of the outboxes that are behind; and every deadline */
    int64_t hung_up;       /* when either side did; else 0 */
    int64_t last_moment;   /* for the server to end by itself; 0 until it is due to */

    struct asb_tool_gate gates[2]; /* for a call, and for its retry */
    struct asb_pins pins;
    struct asb_mcp_screening screening;
    unsigned noise; /* lines of it so far */
};

/* session.c. `from` and `to` are our ends of the server's streams, which it takes over. */
ASB_MUST_CHECK int asb_mcp_session_open(struct asb_mcp_session *session, const char *server_id,
                                        int from, int to, struct asb_error *error);
void asb_mcp_session_release(struct asb_mcp_session *session);

/* Passes on all that can be, and says what to wait for next. Every handler ends with it. */
void asb_mcp_session_settle(struct asb_mcp_session *session);

/* guard.c */
const struct asb_mcp_host *asb_mcp_guard(void);
asb_watch_handler asb_mcp_guard_screened;
