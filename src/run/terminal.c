#include "run/terminal.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

/* Input that nobody else in the pipeline has read after this long is taken to be the command's. */
enum {
    UNREAD_MS = 100
};

bool asb_terminal_is_ours(const struct asb_terminal *terminal)
{
    pid_t foreground = tcgetpgrp(terminal->outer);

    /* One that is not our controlling terminal has no job control to respect. */
    return terminal->outer >= 0 && (foreground < 0 || foreground == getpgrp());
}

void asb_terminal_resize(const struct asb_terminal *terminal)
{
    struct winsize size;

    if (ioctl(terminal->outer, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &size);
}

int asb_terminal_open(struct asb_terminal *terminal, struct asb_error *error)
{
    struct termios settings;

    *terminal = (struct asb_terminal){.outer = -1, .master = -1, .slave = -1};
    for (int fd = STDERR_FILENO; fd >= 0; fd--)
        if (isatty(fd))
            terminal->outer = fd;
    if (terminal->outer < 0)
        return 0;
    terminal->interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    terminal->attached = terminal->interactive && asb_terminal_is_ours(terminal);

    terminal->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (terminal->master >= 0 && unlockpt(terminal->master) == 0)
        terminal->slave = ioctl(terminal->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal->slave < 0)
        return asb_fail_system(error, errno, "cannot make a terminal for the command");

    /* In the background we would copy the settings of the shell's line editor. */
    if (tcgetattr(asb_terminal_is_ours(terminal) ? terminal->outer : terminal->slave, &settings) ==
        0) {
        /* Others in a pipeline write to the user's terminal, so that one goes on mapping newlines.
         */
        if (!terminal->interactive)
            settings.c_oflag &= ~(tcflag_t)OPOST;
        tcsetattr(terminal->slave, TCSANOW, &settings);
    }
    asb_terminal_resize(terminal);
    return 0;
}

void asb_terminal_take(struct asb_terminal *terminal)
{
    if (terminal->raw || terminal->lent || !terminal->attached || !asb_terminal_is_ours(terminal) ||
        tcgetattr(terminal->outer, &terminal->saved) < 0)
        return;

    /* Lines typed ahead are read as lines first, or an end of file among them would turn to NUL. */
    struct pollfd typed = {.fd = terminal->outer, .events = POLLIN};
    while ((terminal->saved.c_lflag & ICANON) && terminal->key_count < sizeof terminal->keys &&
           poll(&typed, 1, 0) > 0 && typed.revents == POLLIN) {
        char *room = terminal->keys + terminal->key_count;
        ssize_t size = read(terminal->outer, room, sizeof terminal->keys - terminal->key_count);

        if (size < 0)
            break;
        if (size == 0)
            *room = (char)terminal->saved.c_cc[VEOF];
        terminal->key_count += size > 0 ? (size_t)size : 1;
    }

    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    if (!terminal->interactive)
        raw.c_oflag = terminal->saved.c_oflag;
    terminal->raw = tcsetattr(terminal->outer, TCSANOW, &raw) == 0;
    asb_terminal_resize(terminal);
}

void asb_terminal_yield(struct asb_terminal *terminal)
{
    if (terminal->raw && asb_terminal_is_ours(terminal))
        tcsetattr(terminal->outer, TCSANOW, &terminal->saved);
    terminal->raw = false;
}

void asb_terminal_lend(struct asb_terminal *terminal, bool lent)
{
    terminal->lent = lent;
    if (lent)
        asb_terminal_yield(terminal);
    else
        asb_terminal_take(terminal);
}

int asb_terminal_interest(const struct asb_terminal *terminal, struct pollfd *source)
{
    *source = (struct pollfd){.fd = -1};
    if (terminal->outer < 0 || terminal->deaf || terminal->lent)
        return -1;
    if (terminal->key_count > 0) {
        *source = (struct pollfd){.fd = terminal->master, .events = POLLOUT};
        return -1;
    }
    /* A shell brings a running job to the foreground without telling it, so we have to look. */
    if (!terminal->raw && (terminal->look_again != 0 || !asb_terminal_is_ours(terminal)))
        return UNREAD_MS;
    if (terminal->raw || terminal->outer == STDIN_FILENO)
        *source = (struct pollfd){.fd = terminal->outer, .events = POLLIN};
    return -1;
}

static void send_keys(struct asb_terminal *terminal)
{
    ssize_t size = write(terminal->master, terminal->keys, terminal->key_count);

    if (size < 0) {
        terminal->deaf = errno != EAGAIN && errno != EINTR;
        return;
    }
    terminal->key_count -= (size_t)size;
    memmove(terminal->keys, terminal->keys + size, terminal->key_count);
}

static void receive_keys(struct asb_terminal *terminal)
{
    ssize_t size = read(terminal->outer, terminal->keys, sizeof terminal->keys);

    if (size > 0)
        terminal->key_count = (size_t)size;
    else
        terminal->deaf = size == 0 || (errno != EAGAIN && errno != EINTR);
}

/* A program that polls its input never stops for it, so unread input is the only sign. */
static bool input_goes_unread(struct asb_terminal *terminal, bool readable)
{
    int64_t now = asb_clock_ms(CLOCK_MONOTONIC);

    if (terminal->look_again == 0 && readable)
        terminal->look_again = now + UNREAD_MS;
    if (terminal->look_again == 0 || now < terminal->look_again)
        return false;
    terminal->look_again = 0;
    return poll(&(struct pollfd){.fd = terminal->outer, .events = POLLIN}, 1, 0) > 0;
}

bool asb_terminal_carry(struct asb_terminal *terminal, const struct pollfd *source)
{
    if (terminal->outer < 0 || terminal->deaf || terminal->lent)
        return false;
    if (source->revents & (POLLHUP | POLLERR | POLLNVAL))
        terminal->deaf = true;
    else if (source->revents && source->fd == terminal->master)
        send_keys(terminal);
    else if (source->revents && terminal->raw)
        receive_keys(terminal);
    else if (!terminal->raw && asb_terminal_is_ours(terminal))
        return terminal->interactive || terminal->attached ||
               input_goes_unread(terminal, source->revents != 0);
    return false;
}

void asb_terminal_release(struct asb_terminal *terminal)
{
    asb_terminal_yield(terminal);
    asb_close(&terminal->master);
    asb_close(&terminal->slave);
}
