/*
 * What a sandbox or the library asks of a keeper, in the run of stage.h. An input is a series of
 * requests, with a line "--" between them. Each is a line "LETTERS PACKET", and then a body.
 *
 *   i        send it to the inner socket, and not to the library's
 *   h        the library is the host's, and not a sandbox's
 *   m  z  e  attach a memfd with the body; one that is sealed; an empty one
 *   o        attach an order: the body's parts and then a lifetime, between "|", with tabs for NULs
 *   r  w  s  attach a pipe to read; one to write; a socket
 *   c  p     on the keeper's end, of which a sender can keep a copy: no credentials; a pidfd
 *   y  n     a person answers the oldest question first
 *   q        hang up on the oldest request that waits first
 */
#include "base/file.h"
#include "harness.h"
#include "run/child_order.h"
#include "run/control_client.h"
#include "run/session.h"
#include "stage.h"

#include <fcntl.h>
#include <sys/mman.h>

#ifndef SO_PASSPIDFD
#define SO_PASSPIDFD 76
#endif

enum {
    REQUESTS_MAX = 12,
    ATTACHED_MAX = 3 * ASB_PACKET_DESCRIPTORS,
    /* Of the keeper's loop. A request that has no reply by then must be waiting for a person. */
    TURNS = 6,
};

struct request {
    const char *letters;
    const char *packet;
    const char *body;
    int connection;
    int keepers_end; /* until the packet is sent */
    int attached[ATTACHED_MAX];
    size_t count;
    bool sent;
};

/* It takes a step in each turn of the keeper's loop. */
struct client {
    struct asb_watch watch;
    int channel;
    char *rest; /* of the input */
    struct request requests[REQUESTS_MAX];
    size_t count;
    int turn; /* since the latest of them began */
    bool approved;
};

static int make_order(const char *body)
{
    ASB_AUTO(asb_order_release) struct asb_order order = {0};
    struct asb_error error;

    for (size_t part = 0; *body && part < ASB_ORDER_PART_COUNT; body++) {
        if (*body == '|')
            part++;
        else
            asb_buffer_add_byte(&order.parts[part], *body == '\t' ? '\0' : *body);
    }
    order.lifetime = strtoll(body, NULL, 10);
    return asb_order_write(&order, &error);
}

/* Negative if the letter is for no attachment. */
static int make_attachment(char letter, const char *body)
{
    int ends[2] = {-1, -1};

    if (letter == 'o')
        return make_order(body);
    if (letter == 'm' || letter == 'e')
        return fuzz_memory_file(body, letter == 'm' ? strlen(body) : 0);
    if (letter == 'z') {
        ends[0] = memfd_create("sealed", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        require(asb_write_all(ends[0], body, strlen(body)) == 0);
        require(fcntl(ends[0], F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK) == 0);
    } else if (letter == 's') {
        require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    } else if (letter == 'r' || letter == 'w') {
        require(pipe2(ends, O_CLOEXEC) == 0);
    }
    asb_close(&ends[letter != 'w']);
    return ends[letter == 'w'];
}

static void dial(struct asb_run *run, struct client *client, struct request *request)
{
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    request->connection = ends[0];
    request->keepers_end = ends[1];
    if (strchr(request->letters, 'i'))
        require(asb_counter_welcome(run, &run->control.inner, asb_take_fd(&request->keepers_end)) ==
                0);
    else
        require(asb_packet_send(client->channel, "{}", 2, &ends[1], 1, 0) == 0);
}

static void begin_request(struct asb_run *run, struct client *client)
{
    struct request *request = &client->requests[client->count++];
    char *text = client->rest;
    char *end = strstr(text, "\n--\n");
    struct request *oldest = client->requests;

    client->rest = end ? end + strlen("\n--\n") : NULL;
    if (end)
        *end = '\0';
    request->letters = strsep(&text, " ");
    request->packet = strsep(&text, "\n") ?: "";
    request->body = text ?: "";
    run->children.asked_from_sandbox = !strchr(request->letters, 'h');
    if (run->holds.count > 0 && strpbrk(request->letters, "yn")) {
        bool yes = strchr(request->letters, 'y');

        client->approved |= yes;
        asb_approval_answer(run, run->holds.items[0], yes, "at the terminal");
    }
    while (oldest < request && oldest->connection < 0)
        oldest++;
    if (oldest < request && strchr(request->letters, 'q'))
        asb_close(&oldest->connection);
    dial(run, client, request);
}

/* Not by asb_packet_send(), which keeps to the limit on descriptors. */
static void send_request(struct request *request)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof request->attached)];
    } rights = {0};
    struct iovec packet = {(char *)request->packet, strlen(request->packet)};

    for (const char *letter = request->letters; *letter && request->count < ATTACHED_MAX;
         letter++) {
        request->attached[request->count] = make_attachment(*letter, request->body);
        request->count += request->attached[request->count] >= 0;
    }
    if (strchr(request->letters, 'c'))
        setsockopt(request->keepers_end, SOL_SOCKET, SO_PASSCRED, &(int){0}, sizeof(int));
    if (strchr(request->letters, 'p'))
        setsockopt(request->keepers_end, SOL_SOCKET, SO_PASSPIDFD, &(int){1}, sizeof(int));
    asb_close(&request->keepers_end);

    size_t size = request->count * sizeof(int);
    struct msghdr message = {.msg_iov = &packet,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = size ? CMSG_SPACE(size) : 0};

    rights.header = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), request->attached, size);
    /* After a long pause the keeper has hung up. It does so on an empty packet too. */
    request->sent = sendmsg(request->connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
    if (!request->sent)
        asb_close(&request->connection);
}

static bool says(const json_t *object, const char *name, const char *text)
{
    return strcmp(json_string_value(json_object_get(object, name)) ?: "", text) == 0;
}

static bool calls(const json_t *asked, const char *tool)
{
    return says(asked, "request", ASB_TOOL_BEFORE)
               ? says(asked, "tool", tool)
               : says(asked, "action", "tool.call") && says(asked, "target", tool);
}

static void check_result(const struct request *request, const json_t *reply, bool is_screened)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer bytes = {0};
    int fd = request->attached[is_screened ? 0 : 1];

    require(lseek(fd, 0, SEEK_SET) == 0 && asb_read_all(fd, &bytes) == 0);
    json_auto_t *result = json_loadb(asb_buffer_text(&bytes), bytes.length, 0, NULL);

    if (!is_screened)
        require(bytes.length > 0);
    else if (!json_is_true(json_object_get(reply, "changed")))
        require(strpbrk(request->letters, "oe") ||
                strcmp(asb_buffer_text(&bytes), request->body) == 0);
    require(!says(result, "text", FUZZ_SECRET) || !is_screened);
}

static void check_reply(const struct client *client, const struct request *request,
                        const char *bytes, size_t length)
{
    json_auto_t *asked = json_loads(request->packet, 0, NULL);
    json_auto_t *reply = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, NULL);

    require(json_is_object(reply));
    if (json_object_get(reply, "error"))
        return;
    if (says(asked, "request", "command") || says(asked, "request", ASB_TOOL_AFTER))
        check_result(request, reply, says(asked, "request", ASB_TOOL_AFTER));
    else if (says(asked, "request", ASB_ORDER_REQUEST))
        require(json_integer_value(json_object_get(reply, "exit_code")) >= ASB_EXIT_CANNOT_START);
    else if (says(reply, "decision", "allow"))
        require(!calls(asked, FUZZ_DENIED_TOOL) &&
                (client->approved || !calls(asked, FUZZ_HELD_TOOL)));
    else
        require(says(reply, "decision", "deny") ||
                (says(reply, "decision", "ask") && !strchr(request->letters, 'i') &&
                 strchr(request->letters, 'h')));
}

static void take_replies(struct client *client)
{
    static char bytes[4 * ASB_REQUEST_BYTES];

    for (struct request *each = client->requests; each < client->requests + client->count; each++) {
        ssize_t length = each->sent && each->connection >= 0
                             ? recv(each->connection, bytes, sizeof bytes, MSG_DONTWAIT)
                             : -1;

        if (length < 0)
            continue;
        require(length > 0);
        check_reply(client, each, bytes, (size_t)length);
        asb_close(&each->connection);
    }
}

static void on_turn(struct asb_run *run, void *owner)
{
    struct client *client = owner;
    struct request *latest = &client->requests[client->count - (client->count > 0)];

    take_replies(client);
    /* A thread is at work on it. */
    if (run->tools.reviews[0])
        poll(NULL, 0, 1);
    else if (++client->turn == 2 && client->count > 0)
        send_request(latest);
    if (client->count > 0 && latest->connection >= 0 && client->turn < TURNS)
        return;
    require(client->count == 0 || latest->connection < 0 || run->holds.count > 0);
    client->turn = 0;
    if (client->rest && client->count < REQUESTS_MAX) {
        begin_request(run, client);
    } else {
        shutdown(client->channel, SHUT_WR);
        asb_watch_remove(&run->watches, &client->watch);
    }
}

static void converse(const uint8_t *data, size_t size)
{
    ASB_AUTO_FREE char *text = fuzz_text(data, size);
    struct client client = {{-1, 1, on_turn, &client}, .rest = text};
    struct asb_run *run = fuzz_run_open();
    struct asb_error error;
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    client.channel = ends[0];
    require(asb_watch_add(&run->watches, &client.watch) == 0);
    int exit_code = asb_session_serve(run, ends[1], -1, &error);

    require(exit_code == (run->restraint.stopped ? ASB_EXIT_LIMIT : 0));
    asb_watch_remove(&run->watches, &client.watch);
    fuzz_run_close(run, exit_code);
    close(ends[0]);
    close(ends[1]);
    for (struct request *each = client.requests; each < client.requests + client.count; each++) {
        asb_close(&each->connection);
        asb_close(&each->keepers_end);
        for (size_t i = 0; i < each->count; i++)
            asb_close(&each->attached[i]);
    }
}

static int count_entry(void *count, int folder, const struct dirent *entry)
{
    (void)folder, (void)entry;
    ++*(size_t *)count;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t before = 0;
    size_t after = 0;

    require(asb_each_entry(AT_FDCWD, "/proc/self/fd", count_entry, &before) == 0);
    converse(data, size);
    require(asb_each_entry(AT_FDCWD, "/proc/self/fd", count_entry, &after) == 0);
    require(after == before);
    return 0;
}
