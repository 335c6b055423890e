#include "run/streams.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "base/thread.h"
#include "broker/proc.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int relay_input(struct asb_streams *streams)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    streams->input.from = copy_of(STDIN_FILENO);
    streams->input.to = ends[1];
    streams->input.owns_to = true;
    if (streams->input.from < 0)
        asb_close(&ends[0]);
    return ends[0];
}

/*
 * Where it can be, input is handed over as it is, so that what the command does not read is left
 * for the next. But the command gets nothing that it could write through.
 */
static int open_input(struct asb_streams *streams, struct asb_error *error)
{
    struct stat status;
    int fd;

    if (fstat(STDIN_FILENO, &status) < 0 || S_ISDIR(status.st_mode))
        return asb_fail(error, EISDIR, "standard input must not be a folder");
    if (streams->terminal.outer == STDIN_FILENO) {
        fd = copy_of(streams->terminal.slave);
    } else if ((fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        fd = copy_of(STDIN_FILENO);
    } else if (S_ISREG(status.st_mode) || S_ISCHR(status.st_mode)) {
        fd = open(asb_fd_path(STDIN_FILENO).text, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        lseek(fd, lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET);
    } else {
        fd = relay_input(streams);
    }
    return fd < 0 ? asb_fail_system(error, errno, "cannot pass standard input on") : fd;
}

bool asb_streams_outputs_are_one(void)
{
    struct stat out;
    struct stat err;

    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static int open_output(struct asb_streams *streams, int fd, struct asb_relay *relay)
{
    int ends[2];

    relay->to = fd;
    relay->is_terminal = isatty(fd) && !streams->relays[ASB_RELAY_OUT].is_terminal;
    if (relay->is_terminal) {
        relay->from = copy_of(streams->terminal.master);
        return relay->from < 0 ? -1 : copy_of(streams->terminal.slave);
    }
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    relay->from = ends[0];
    return ends[1];
}

static void clear(struct asb_streams *streams, struct asb_flow *output)
{
    *streams = (struct asb_streams){.inner = {-1, -1, -1},
                                    .inflow = {.wake = output->wake},
                                    .notices = {.wake = output->wake},
                                    .pen = -1,
                                    .terminal = {-1, -1, -1}};
    streams->input = (struct asb_relay){.flow = &streams->inflow, .from = -1};
    for (size_t i = 0; i < ASB_RELAY_COUNT; i++)
        streams->relays[i] = (struct asb_relay){.flow = output, .from = -1};
}

int asb_streams_open_for(struct asb_streams *streams, struct asb_flow *output, int *input_end,
                         int *output_end, struct asb_error *error)
{
    int ends[2];

    clear(streams, output);
    streams->inner[0] = asb_take_fd(input_end);
    streams->inner[1] = asb_take_fd(output_end);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return asb_fail_system(error, errno, "cannot make the command's output streams");
    streams->relays[ASB_RELAY_ERR].from = ends[0];
    streams->relays[ASB_RELAY_ERR].to = STDERR_FILENO;
    streams->inner[2] = ends[1];
    return 0;
}

int asb_streams_open(struct asb_streams *streams, struct asb_flow *output, struct asb_error *error)
{
    struct asb_relay *relays = streams->relays;
    int *inner = streams->inner;

    clear(streams, output);
    int result = asb_terminal_open(&streams->terminal, error);
    if (result < 0)
        return result;
    inner[0] = open_input(streams, error);
    if (inner[0] < 0)
        return inner[0];

    inner[1] = open_output(streams, STDOUT_FILENO, &relays[ASB_RELAY_OUT]);
    /* Two relays could not keep the order of what is written to one place. */
    inner[2] = asb_streams_outputs_are_one()
                   ? copy_of(inner[1])
                   : open_output(streams, STDERR_FILENO, &relays[ASB_RELAY_ERR]);
    if (inner[1] < 0 || inner[2] < 0)
        return asb_fail_system(error, errno, "cannot make the command's output streams");

    if (streams->terminal.outer >= 0 && !relays[ASB_RELAY_OUT].is_terminal &&
        !relays[ASB_RELAY_ERR].is_terminal) {
        relays[ASB_RELAY_TERMINAL].from = copy_of(streams->terminal.master);
        relays[ASB_RELAY_TERMINAL].to = streams->terminal.outer;
        relays[ASB_RELAY_TERMINAL].is_terminal = true;
    }
    return 0;
}

static void close_inner(struct asb_streams *streams)
{
    for (size_t i = 0; i < ASB_COUNT(streams->inner); i++)
        asb_close(&streams->inner[i]);
    asb_close(&streams->terminal.slave);
}

static int start(struct asb_relay *relay, struct asb_error *error)
{
    int result = asb_relay_start(relay);

    return result < 0 ? asb_fail_system(error, result, "cannot relay the command's streams") : 0;
}

int asb_streams_start_output(struct asb_streams *streams, struct asb_error *error)
{
    int result = 0;

    close_inner(streams);
    for (size_t i = 0; result == 0 && i < ASB_RELAY_COUNT; i++)
        result = start(&streams->relays[i], error);
    return result;
}

int asb_streams_start_input(struct asb_streams *streams, struct asb_error *error)
{
    int result = start(&streams->input, error);

    if (result == 0)
        asb_terminal_take(&streams->terminal);
    return result;
}

static int open_notices(struct asb_streams *streams)
{
    struct asb_relay *relay = &streams->relays[ASB_RELAY_NOTICES];
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    *relay = (struct asb_relay){.flow = &streams->notices, .from = ends[0], .to = STDERR_FILENO};
    streams->pen = ends[1];
    return asb_relay_start(relay);
}

void asb_streams_say(struct asb_streams *streams, const char *format, ...)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer line = {0};
    struct asb_error text;
    va_list arguments;

    if (!streams ||
        (streams->relays[ASB_RELAY_NOTICES].flow != &streams->notices && open_notices(streams) < 0))
        return;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    asb_buffer_add_text(&line, "agent-sandbox: ");
    asb_text_printable(&line, text.message);
    asb_buffer_add_text(&line, streams->terminal.raw && isatty(STDERR_FILENO) ? "\r\n" : "\n");
    if (write(streams->pen, line.data, line.length) < 0)
        return;
}

bool asb_streams_pause(struct asb_streams *streams)
{
    struct asb_flow *output = streams->relays[ASB_RELAY_OUT].flow;

    output->paused = streams->notices.paused = true;
    if (output->writers == 0 && streams->notices.writers == 0)
        return true;
    for (size_t i = 0; i < ASB_RELAY_COUNT; i++)
        if (asb_relay_is_busy(&streams->relays[i]))
            asb_thread_interrupt(streams->relays[i].thread);
    return false;
}

void asb_streams_resume(struct asb_streams *streams)
{
    streams->relays[ASB_RELAY_OUT].flow->paused = streams->notices.paused = false;
}

void asb_streams_finish(struct asb_streams *streams)
{
    asb_close(&streams->pen);
}

bool asb_streams_are_busy(const struct asb_streams *streams)
{
    for (size_t i = 0; i < ASB_RELAY_COUNT; i++)
        if (asb_relay_is_busy(&streams->relays[i]))
            return true;
    return false;
}

void asb_streams_release(struct asb_streams *streams)
{
    close_inner(streams);
    asb_streams_finish(streams);
    for (size_t i = 0; i < ASB_RELAY_COUNT; i++)
        asb_relay_release(&streams->relays[i]);
    asb_relay_release(&streams->input);
    asb_terminal_release(&streams->terminal);
}
