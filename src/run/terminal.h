/*
 * The command never holds the user's terminal. It gets one of its own, and we carry keys, size and
 * job control across. At a prompt, that starts at once. In a pipeline or in the background, keys
 * are left to others until the command asks for them.
 */
#pragma once

#include "base/error.h"

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <termios.h>

struct asb_terminal {
    int outer; /* the user's, borrowed; -1 if no standard stream is a terminal */
    int master;
    int slave;
    bool interactive; /* both standard input and standard output are the terminal */
    bool attached;    /* the command is the foreground job of its terminal */
    bool raw;         /* we have changed the user's, and are taking its keys */
    bool deaf;        /* the user's has no more to read */
    bool lent;        /* the command gets no keys for now */
    struct termios saved;

    int64_t look_again; /* when to see whether typed input is still unread; 0 if none was seen */
    char keys[4096];
    size_t key_count;
};

/* Release the terminal even if this fails. */
ASB_MUST_CHECK int asb_terminal_open(struct asb_terminal *terminal, struct asb_error *error);

/* Whether this process may read the user's terminal now. */
bool asb_terminal_is_ours(const struct asb_terminal *terminal);

/* Starts taking keys, if the command is attached and the terminal is ours. */
void asb_terminal_take(struct asb_terminal *terminal);

/* Puts the user's terminal back as it was. */
void asb_terminal_yield(struct asb_terminal *terminal);

/* Keeps the user's terminal, in its own mode, from the command; or gives it back. */
void asb_terminal_lend(struct asb_terminal *terminal, bool lent);

void asb_terminal_resize(const struct asb_terminal *terminal);

/* What to poll for, and for how many milliseconds at most; -1 for no limit. */
int asb_terminal_interest(const struct asb_terminal *terminal, struct pollfd *source);

/* Acts on the outcome of that poll. Returns true if the command should now be attached. */
bool asb_terminal_carry(struct asb_terminal *terminal, const struct pollfd *source);

void asb_terminal_release(struct asb_terminal *terminal);
