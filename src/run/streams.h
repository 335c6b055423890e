/* The command's three standard streams, and what joins them to the user's. */
#pragma once

#include "run/relay.h"
#include "run/terminal.h"

enum {
    ASB_RELAY_OUT,
    ASB_RELAY_ERR,
    ASB_RELAY_TERMINAL, /* what is written to /dev/tty, when neither of those is the terminal */
    ASB_RELAY_NOTICES,  /* our own, since the keeper must not block on standard error */
    ASB_RELAY_COUNT,
};

struct asb_streams {
    int inner[3]; /* the command's ends */
    struct asb_terminal terminal;
    struct asb_relay relays[ASB_RELAY_COUNT];
    struct asb_relay input; /* only for a socket, or a pipe that is open both ways */
    struct asb_flow inflow; /* no limit, and no scrubber */
    struct asb_flow notices;
    int pen; /* where those are written, once there has been one; else -1 */
};

/* It starts no thread, so the caller may still fork. Release the streams even if this fails. */
ASB_MUST_CHECK int asb_streams_open(struct asb_streams *streams, struct asb_flow *output,
                                    struct asb_error *error);

/* The same with no terminal, for a command whose input and output are these, which it takes over.
 */
ASB_MUST_CHECK int asb_streams_open_for(struct asb_streams *streams, struct asb_flow *output,
                                        int *input_end, int *output_end, struct asb_error *error);

/* Once the warden has its copies: closes ours, and starts to relay what comes out. */
ASB_MUST_CHECK int asb_streams_start_output(struct asb_streams *streams, struct asb_error *error);

/* Only once the command is sure to start, since input that has been read cannot be put back. */
ASB_MUST_CHECK int asb_streams_start_input(struct asb_streams *streams, struct asb_error *error);

/* Tells the user one line, or drops it if standard error is far behind. `streams` may be NULL. */
ASB_PRINTF(2, 3) void asb_streams_say(struct asb_streams *streams, const char *format, ...);

/* Holds the output back. Repeat it until it returns true: no write is under way any more. */
bool asb_streams_pause(struct asb_streams *streams);
void asb_streams_resume(struct asb_streams *streams);

/* There is nothing more to say, so the streams will come to an end with the command's. */
void asb_streams_finish(struct asb_streams *streams);

/* Whether this process's standard output and error go to one place. */
bool asb_streams_outputs_are_one(void);

bool asb_streams_are_busy(const struct asb_streams *streams);

void asb_streams_release(struct asb_streams *streams);
