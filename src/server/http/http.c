#include "server/http/http.h"

#include "base/cleanup.h"
#include "server/deadline.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define TLS_PRIORITIES "SECURE128:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-SHA1:%SERVER_PRECEDENCE"

enum {
    DEFAULT_PORT = 8080,
    DEFAULT_CONNECTIONS = 2048,
    /* Those that were dropped take a moment to go. */
    SPARE_CONNECTIONS = 256,
    SPARE_DESCRIPTORS = 128,
    HEAD_BYTES = 16 << 10,
    STACK_BYTES = 512 << 10,
    MEMORY_BUDGET_MIB = 32,
    DISK_BUDGET_MIB = 8192,
    PEM_BYTES = 1 << 20,
    DRAIN_MS = 20000,
};

static int describe_address(struct asb_server *server, int socket)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } bound = {.six = {0}};
    socklen_t size = sizeof bound;

    if (getsockname(socket, &bound.any, &size) < 0)
        return -errno;
    bool is_four = bound.any.sa_family == AF_INET;
    server->port = ntohs(is_four ? bound.four.sin_port : bound.six.sin6_port);
    server->loopback = is_four ? ntohl(bound.four.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                               : IN6_IS_ADDR_LOOPBACK(&bound.six.sin6_addr);
    inet_ntop(bound.any.sa_family, is_four ? (void *)&bound.four.sin_addr : &bound.six.sin6_addr,
              server->address, sizeof server->address);
    return 0;
}

static int bind_address(struct asb_http *http, struct asb_error *error)
{
    const struct addrinfo hints = {AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    const char *address = asb_setting(http->server, "listen");
    struct addrinfo *found;
    int64_t port = DEFAULT_PORT;
    char service[8];
    int result = asb_setting_number(http->server, "port", 0, UINT16_MAX, &port, error);

    if (result < 0)
        return result;
    if (!address || strcasecmp(address, "localhost") == 0)
        address = "127.0.0.1";
    snprintf(service, sizeof service, "%d", (int)port);
    if (getaddrinfo(address, service, &hints, &found) != 0)
        return asb_fail(
            error, EINVAL,
            "--listen takes an IP address with no port, such as 0.0.0.0 or ::1, not '%s'", address);
    http->socket = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (http->socket < 0 ||
        setsockopt(http->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(http->socket, found->ai_addr, found->ai_addrlen) < 0)
        result = -errno;
    freeaddrinfo(found);
    if (result == 0)
        result = describe_address(http->server, http->socket);
    return result < 0
               ? asb_fail_system(error, result, "cannot listen on %s port %s", address, service)
               : 0;
}

static int read_certificate(struct asb_http *http, struct asb_error *error)
{
    const char *certificate = asb_setting(http->server, "tls-cert");
    const char *key = asb_setting(http->server, "tls-key");

    if (!certificate != !key)
        return asb_fail(error, EINVAL, "--tls-cert and --tls-key go together");
    if (!key)
        return 0;
    http->server->tls = true;
    http->certificate.limit = http->private_key.limit = PEM_BYTES;
    int result = asb_key_file_read(certificate, &http->certificate, error);
    return result < 0 ? result : asb_key_file_read(key, &http->private_key, error);
}

/* A connection may take two descriptors: its socket, and a file for its body. */
static int set_limits(struct asb_http *http, struct asb_error *error)
{
    int64_t wanted = DEFAULT_CONNECTIONS;
    struct rlimit files;
    int result = asb_setting_number(http->server, "max-connections", 16, 65536, &wanted, error);

    if (result < 0)
        return result;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return asb_fail_system(error, errno, "cannot raise the limit on open files");
    rlim_t spare = SPARE_CONNECTIONS + SPARE_DESCRIPTORS;
    if (files.rlim_max < spare + 32)
        return asb_fail(error, EMFILE, "the limit on open files is too low to serve");
    http->peers.limit = (size_t)wanted;
    if (http->peers.limit > (files.rlim_max - spare) / 2) {
        http->peers.limit = (files.rlim_max - spare) / 2;
        asb_server_say("the limit on open files allows only %zu connections", http->peers.limit);
    }
    http->peers.budget[ASB_RESOURCE_MEMORY] = (uint64_t)MEMORY_BUDGET_MIB << 20;
    http->peers.budget[ASB_RESOURCE_DISK] = (uint64_t)DISK_BUDGET_MIB << 20;
    return 0;
}

int asb_http_open(struct asb_server *server, struct asb_error *error)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    struct asb_http *http = server->http = calloc(1, sizeof *http);

    if (!http)
        return asb_fail_system(error, ENOMEM, "cannot listen");
    http->server = server;
    http->socket = http->spool = -1;
    asb_peers_start(&http->peers);
    int result = set_limits(http, error);
    if (result == 0)
        result = read_certificate(http, error);
    if (result == 0)
        result = asb_openapi_describe(&http->openapi, error);
    if (result == 0)
        result = asb_state_open(&state, error);
    if (result == 0)
        result = http->spool = asb_state_folder(&state, "server", error);
    return result < 0 ? result : bind_address(http, error);
}

/* The socket is open from before the first call until after the second. */
static void follow_connection(void *context, struct MHD_Connection *connection, void **peer,
                              enum MHD_ConnectionNotificationCode event)
{
    struct asb_http *http = context;

    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *peer = asb_peer_new(
            &http->peers,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*peer)
        asb_peer_free(*peer);
}

size_t asb_http_unescape(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

int asb_http_start(struct asb_http *http, struct asb_error *error)
{
    bool tls = http->server->tls;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, http->socket},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)http->peers.limit + SPARE_CONNECTIONS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEAD_BYTES},
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES},
        {MHD_OPTION_STRICT_FOR_CLIENT, 1},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)follow_connection, http},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)asb_exchange_end, http},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)asb_http_unescape},
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, http->certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, http->private_key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END},
    };

    if (listen(http->socket, SOMAXCONN) < 0)
        return asb_fail_system(error, errno, "cannot listen on port %d", http->server->port);
    http->daemon = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                                        MHD_USE_ITC | (tls ? MHD_USE_TLS : 0),
                                    0, NULL, NULL, asb_exchange_advance, http, MHD_OPTION_ARRAY,
                                    options, MHD_OPTION_END);
    if (http->daemon)
        return 0;
    /* It has closed the socket. */
    http->socket = -1;
    return asb_fail(error, EINVAL,
                    tls ? "cannot serve: --tls-cert and --tls-key must hold a certificate and its "
                          "own key, in PEM and with no passphrase"
                        : "cannot serve: there are too few threads or descriptors");
}

void asb_http_stop(struct asb_http *http)
{
    int64_t deadline = asb_deadline_in(DRAIN_MS);

    if (!http || !http->daemon)
        return;
    http->closing = true;
    MHD_quiesce_daemon(http->daemon);
    shutdown(http->socket, SHUT_RDWR);
    while (asb_peers_sweep(&http->peers, asb_deadline_in(0), true) > 0 &&
           asb_deadline_in(0) < deadline)
        poll(NULL, 0, 5);
    MHD_stop_daemon(http->daemon);
    http->daemon = NULL;
}

void asb_http_close(struct asb_server *server)
{
    struct asb_http *http = server->http;

    if (!http)
        return;
    asb_close(&http->socket);
    asb_close(&http->spool);
    asb_buffer_release(&http->openapi);
    asb_buffer_release(&http->certificate);
    asb_buffer_release(&http->private_key);
    free(http);
    server->http = NULL;
}
