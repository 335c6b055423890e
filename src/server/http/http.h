/* The listener, and each request's way from the socket to its handler and back. */
#pragma once

#include "server/http/peers.h"
#include "server/http/route.h"

#include <microhttpd.h>
#include <stdatomic.h>

#define ASB_HTTP_DURATIONS 8

struct asb_http {
    struct asb_server *server;
    struct MHD_Daemon *daemon;
    int socket;
    int spool; /* the folder for large bodies */
    struct asb_buffer certificate;
    struct asb_buffer private_key;
    struct asb_buffer openapi;
    struct asb_peers peers;

    atomic_bool closing;
    atomic_int_least64_t quiet_until; /* failures are reported once a second */
    atomic_int_least64_t by_status[600];
    atomic_int_least64_t by_duration[ASB_HTTP_DURATIONS + 1];
    atomic_int_least64_t total_ms;
};

/* Binds the address and sets the server's members that describe it, but takes no connection. */
ASB_MUST_CHECK int asb_http_open(struct asb_server *server, struct asb_error *error);

ASB_MUST_CHECK int asb_http_start(struct asb_http *http, struct asb_error *error);

/* Takes no more connections, and waits a while for the requests that have begun. */
void asb_http_stop(struct asb_http *http);

void asb_http_close(struct asb_server *server);

/* Counts a request that was answered. */
void asb_http_count(struct asb_http *http, int status, int64_t milliseconds);
void asb_http_measure(struct asb_server *server, struct asb_buffer *out);

ASB_MUST_CHECK int asb_openapi_describe(struct asb_buffer *out, struct asb_error *error);

/* For libmicrohttpd. An escaped NUL would cut a text short, so one that has any stays as it came.
 */
size_t asb_http_unescape(void *context, struct MHD_Connection *connection, char *text);

/* The callbacks of libmicrohttpd for a request. Their context is the struct asb_http. */
enum MHD_Result asb_exchange_advance(void *context, struct MHD_Connection *connection,
                                     const char *path, const char *method, const char *version,
                                     const char *bytes, size_t *length, void **state);
void asb_exchange_end(void *context, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode reason);

/*
 * Sets the request's route and parameters, which point into `words`, a copy of its path. Without a
 * route, `allowed` lists the methods that the path has.
 */
void asb_route_find(struct asb_request *request, char *words, struct asb_buffer *allowed);

/* Refuses a query that is not text or, under /api/, not what the route takes. */
ASB_MUST_CHECK int asb_request_check_query(const struct asb_request *request,
                                           struct asb_error *error);

/* Makes the reply that of a failure. Returns its status. */
int asb_reply_fail(struct asb_request *request, int result, const struct asb_error *error);

/* Takes the reply's body or stream. NULL if it cannot be made. */
struct MHD_Response *asb_reply_finish(struct asb_request *request, struct asb_peer *peer);

void asb_reply_release(struct asb_reply *reply);
