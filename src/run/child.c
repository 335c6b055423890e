#include "run/child.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/process.h"
#include "broker/proc.h"
#include "ledger/record.h"
#include "run/closing.h"
#include "run/session.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum {
    /* Even with every byte escaped, it fits a reply. */
    TEXT_BYTES = 24 << 10
};

bool asb_child_takes_signal(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
           signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGALRM || signal == SIGWINCH;
}

/* The keeper's loop reads from a terminal, and the sandbox sets the flags of what it has sent. */
static int take_stream(int sent, int stream)
{
    ASB_AUTO_CLOSE int fd =
        isatty(sent) ? open(asb_fd_path(sent).text, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                     : fcntl(sent, F_DUPFD_CLOEXEC, 0);

    return fd < 0 || dup2(fd, stream) < 0 ? -errno : 0;
}

/* With our rights, a path that left the workspace on its way would tell what the host holds. */
static int enter_folder(const char *workspace, const struct asb_order *order)
{
    const char *path = asb_buffer_text(&order->parts[ASB_ORDER_FOLDER]);
    ASB_AUTO_CLOSE int folder = asb_path_below(path, workspace) && !strstr(path, "/../")
                                    ? asb_open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0)
                                    : -1;
    return fchdir(folder) < 0 && chdir("/") < 0 ? -errno : 0;
}

/* Leaves the parent's terminal, streams and sockets behind, and dies with it. */
static int detach(const struct asb_run *parent, const struct asb_birth *birth)
{
    /* Whether the parent has been severed is looked up in these. */
    const struct asb_state *marks = parent->restraint.fleet_marks;
    const int own[] = {parent->state.fd, marks ? marks->fd : -1,
                       birth->folder,    birth->connection,
                       birth->channel,   asb_lock_descriptor(parent->turns)};
    int kept[ASB_COUNT(own) + ASB_ANCESTORS_MAX];
    size_t count = ASB_COUNT(own);
    int nothing = birth->channel < 0 ? -1 : open("/dev/null", O_RDWR | O_CLOEXEC);

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != birth->parent_keeper || setsid() < 0)
        return -ESRCH;
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (take_stream(birth->channel < 0 ? birth->streams[stream] : nothing, stream) < 0)
            return -EBADF;
    memcpy(kept, own, sizeof own);
    for (const struct asb_run *above = parent; above; above = above->parent)
        kept[count++] = above->folder;
    /* Our own files must stay ours to use. */
    umask(birth->order.umask & (S_IRWXG | S_IRWXO));
    int result = enter_folder(parent->place.workspace, &birth->order);
    return result < 0 ? result : asb_close_all_but(kept, count);
}

static bool is_among(char *const *environment, const char *entry)
{
    for (; *environment; environment++)
        if (strcmp(*environment, entry) == 0)
            return true;
    return false;
}

/* What the parent's keeper added leads into the parent's scratch, and is made afresh. */
static int take_environment(const struct asb_run *parent, const struct asb_order *order,
                            struct asb_list *environment)
{
    ASB_AUTO(asb_list_release) struct asb_list sent = {0};
    int result = asb_order_words(order, ASB_ORDER_ENVIRONMENT, &sent);

    /* Left out in any case, it keeps the list from being NULL. */
    if (result == 0)
        result = asb_list_add(environment, "HOME=");
    for (size_t i = 0; result == 0 && i < sent.count; i++)
        if (is_among(parent->variables ? parent->variables : environ, sent.items[i]) ||
            !asb_list_has(parent->environment, sent.items[i]))
            result = asb_list_add(environment, sent.items[i]);
    return result;
}

static void on_connection(struct asb_run *run, void *owner)
{
    struct asb_watch *watch = owner;
    int signal = 0;
    ssize_t size = recv(watch->fd, &signal, sizeof signal, MSG_DONTWAIT);

    if (size == sizeof signal && asb_child_takes_signal(signal)) {
        kill(getpid(), signal);
    } else if (size >= 0 || errno != EAGAIN) {
        asb_watch_remove(&run->watches, watch);
        asb_contain_abandon(run);
    }
}

static enum asb_finding gravest_finding(const struct asb_digest *digest)
{
    for (enum asb_finding finding = ASB_FINDING_NONE + 1; finding < ASB_FINDING_COUNT; finding++)
        if (digest->by_finding[finding] > 0 && asb_finding_kind(finding)->level == digest->worst)
            return finding;
    return ASB_FINDING_NONE;
}

static int carry_out(struct asb_run *run, const struct asb_birth *birth, struct asb_buffer *text)
{
    struct asb_error error;

    for (size_t i = 0; i < run->policy->notices.count; i++)
        asb_run_say(text, run->policy->notices.items[i]);
    int exit_code = birth->channel < 0 ? asb_run_command(run, birth->argv.items, &error)
                                       : asb_session_serve(run, birth->channel, -1, &error);

    exit_code = asb_run_conclude(run, exit_code, &error, NULL, text);
    birth->legacy->gravest = gravest_finding(&run->digest);
    memcpy(birth->legacy->root, run->receipt.root, sizeof birth->legacy->root);
    return exit_code;
}

/* Through a pipe, so that the sandbox gets no descriptor for anything in the state folder. */
static int answer(const struct asb_run *run, const struct asb_birth *birth, int exit_code,
                  struct asb_buffer *text)
{
    ASB_AUTO(asb_record_release) struct asb_record record = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer reply = {0};
    struct asb_error error;
    int ends[2] = {-1, -1};
    bool with_receipt = birth->order.wants_receipt && run && run->begun &&
                        asb_record_open_stored(&run->state, run->id, &record, &error) == 0 &&
                        pipe2(ends, O_CLOEXEC) == 0;

    if (text->length > TEXT_BYTES) {
        asb_buffer_truncate(text, TEXT_BYTES);
        asb_buffer_add_text(text, "...\n");
    }
    asb_json_raw(&reply, NULL, "{");
    asb_json_integer(&reply, "exit_code", exit_code);
    asb_json_text(&reply, "text", asb_buffer_text(text));
    asb_buffer_add_byte(&reply, '}');
    int result = asb_packet_send(birth->connection, reply.data, reply.length, ends, with_receipt,
                                 MSG_DONTWAIT);
    asb_close(&ends[0]);
    if (result == 0 && with_receipt)
        result = asb_record_export(&record, ends[1], &error);
    asb_close(&ends[1]);
    return result;
}

void asb_child_keep(struct asb_run *parent, struct asb_birth *birth)
{
    struct asb_watch watch = {birth->connection, .ready = on_connection, .owner = &watch};
    struct asb_list variables = {0};
    struct asb_buffer text = {0};
    struct asb_run *run = NULL;
    struct asb_error error;
    int exit_code = ASB_EXIT_CANNOT_START;

    if (detach(parent, birth) < 0 ||
        (!birth->lasting && take_environment(parent, &birth->order, &variables) < 0))
        _exit(exit_code);
    prctl(PR_SET_NAME, "asb-sub-agent");
    int result = asb_run_open_child(parent, birth, &run, &error);
    if (result == 0 && asb_watch_add(&run->watches, &watch) < 0)
        result = asb_fail_system(&error, ENOMEM, "cannot start a sub-agent");
    if (result == 0) {
        run->variables = birth->lasting ? parent->variables : variables.items;
        run->children.asked_from_sandbox = birth->asked_from_sandbox;
        exit_code = carry_out(run, birth, &text);
    } else {
        asb_run_say(&text, error.message);
    }
    /* It fails if whoever asked has gone, which changes nothing. */
    answer(run, birth, exit_code, &text);
    asb_run_free(&run);
    _exit(exit_code);
}
