/*
 * Requests to the server, each a line with a method and a target. They pass libmicrohttpd, routing
 * and the check of the query. Those that read runs are also answered, from an empty database.
 */
#include "base/path.h"
#include "base/text.h"
#include "harness.h"
#include "server/db/database.h"
#include "server/http/http.h"
#include "server/migrate.h"
#include "server/modules.h"

#include <jansson.h>
#include <sys/socket.h>

enum {
    LINE_BYTES = 4096,
    /* So few words always fit in a connection's memory. */
    SHORT_LINE_BYTES = 128,
};

struct visit {
    struct asb_server server;
    bool heard;
};

/* The route's pattern, with the parameters put in, is the path again. */
static void check_parameters(const struct asb_request *request)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer path = {0};
    const char *const *parameter = request->parameters;

    for (const char *at = request->route->path; *at; at++) {
        if (*at != '{') {
            asb_buffer_add_byte(&path, *at);
            continue;
        }
        require(**parameter && !strchr(*parameter, '/'));
        asb_buffer_add_text(&path, *parameter++);
        at += strcspn(at, "}");
    }
    require(strcmp(asb_buffer_text(&path), request->path) == 0);
    require(strcmp(request->route->method, request->method) == 0);
}

static bool reads_runs(const struct asb_route *route)
{
    for (const struct asb_route *row = asb_runs_module.routes; row->path; row++)
        if (row == route)
            return true;
    return false;
}

/* No request is the server's fault, and every reply is JSON. */
static void check_reply(struct asb_request *request)
{
    struct asb_error error;
    int result = asb_request_check_query(request, &error);

    if (result == 0 && !reads_runs(request->route))
        return;
    if (result == 0)
        result = request->route->handle(request, &error);
    require(result == 0 || asb_reply_fail(request, result, &error) < 500);
    json_auto_t *reply = json_loads(asb_buffer_text(&request->reply.body), 0, NULL);

    require(json_is_object(reply));
    asb_reply_release(&request->reply);
}

static enum MHD_Result hear(void *context, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *bytes,
                            size_t *length, void **state)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer allowed = {0};
    ASB_AUTO_FREE char *words = strdup(path);
    struct visit *visit = context;
    struct asb_request request = {&visit->server, .method = method, .path = path, .body_file = -1,
                                  .connection = connection};

    (void)version;
    (void)bytes;
    (void)state;
    *length = 0;
    visit->heard = true;
    asb_route_find(&request, words, &allowed);
    if (request.route) {
        check_parameters(&request);
        check_reply(&request);
    }
    return MHD_NO;
}

static struct MHD_Daemon *start(struct visit *visit)
{
    char location[PATH_MAX];
    struct asb_error error;

    require(asb_path_join(location, fuzz_folder(), "runs") == 0);
    require(asb_database_open(location, true, &visit->server.database, &error) == 0);
    require(asb_migrate(visit->server.database, &error) == 0);
    return MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, hear, visit,
                            MHD_OPTION_STRICT_FOR_CLIENT, 1, MHD_OPTION_UNESCAPE_CALLBACK,
                            asb_http_unescape, NULL, MHD_OPTION_END);
}

static bool is_plain(const char *line)
{
    if (!asb_text_starts(line, "GET /") || strlen(line) > SHORT_LINE_BYTES)
        return false;
    for (line += strlen("GET "); *line; line++)
        if (*line <= ' ' || *line > '~')
            return false;
    return true;
}

static void ask(const char *line)
{
    static struct visit visit;
    static struct MHD_Daemon *listener;
    ASB_AUTO(asb_buffer_release) struct asb_buffer head = {0};
    struct sockaddr_in peer = {AF_INET};
    int ends[2];

    require(listener || (listener = start(&visit)));
    asb_buffer_format(&head, "%.*s HTTP/1.1\r\nHost: a\r\n\r\n", LINE_BYTES, line);
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    require(write(ends[0], head.data, head.length) == (ssize_t)head.length);
    close(ends[0]);
    visit.heard = false;
    require(MHD_add_connection(listener, ends[1], (struct sockaddr *)&peer, sizeof peer));
    do
        require(MHD_run(listener));
    while (MHD_get_daemon_info(listener, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections > 0);
    require(visit.heard || !is_plain(line));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ASB_AUTO_FREE char *text = fuzz_text(data, size);

    for (char *rest = text; rest;)
        ask(strsep(&rest, "\n"));
    return 0;
}
