/*
 * Asking about a held action on the user's terminal. Meanwhile the command's output is paused and
 * it gets no keys, so it can neither cover the question nor take part in the answer.
 */
#pragma once

#include "run/watch.h"

#include <termios.h>

struct asb_hold;

/* A zeroed one is idle. */
struct asb_prompt {
    enum {
        ASB_PROMPT_IDLE,
        ASB_PROMPT_HUSHING, /* until the last write of the command's output has ended */
        ASB_PROMPT_ASKING,
    } stage;
    struct asb_hold *hold; /* NULL once it is no longer waiting */
    int terminal;          /* our own, non-blocking way to it, unless idle */
    struct termios saved;
    struct asb_watch watch;
};

/* Asks about the oldest action that can be asked about here, and announces the others. */
void asb_prompt_review(struct asb_run *run);

/* For a hold that is about to be freed. */
void asb_prompt_forget(struct asb_run *run, const struct asb_hold *hold);

/* Takes the question down, and gives the terminal back. It is asked again when it can be. */
void asb_prompt_withdraw(struct asb_run *run);
