/*
 * One conversation of an agent is one run. Hooks come and go, so the first of them starts a keeper
 * that stays, and they all ask it on a socket in the state folder.
 */
#pragma once

#include "hook/dialect.h"
#include "run/run.h"

/* Has the keeper seal its run. */
#define ASB_CONVERSATION_END "end"

/* Ends the name of its socket, which is otherwise that of its file. */
#define ASB_CONVERSATION_SOCKET ".socket"

struct asb_conversation {
    const struct asb_hook_event *event;
    struct asb_run_request request;
    const struct asb_list *options; /* as given: other options make another conversation */
    int64_t idle_ms;

    /* Set by asb_conversation_open(). */
    struct asb_state state;
    int folder;
    char name[ASB_SHA256_HEX_SIZE]; /* of its file there, which its keeper holds locked */
    char socket[ASB_SHA256_HEX_SIZE + sizeof ASB_CONVERSATION_SOCKET];
};

/* Release it even on failure. */
ASB_MUST_CHECK int asb_conversation_open(struct asb_conversation *conversation,
                                         struct asb_error *error);

/*
 * Returns a connection to its keeper, which it starts if need be; but at the conversation's end it
 * gives -ESRCH instead. `deadline` is on CLOCK_MONOTONIC.
 */
ASB_MUST_CHECK int asb_conversation_connect(const struct asb_conversation *conversation,
                                            int64_t deadline, struct asb_error *error);

/* Waits until it has no keeper, or until the deadline. */
void asb_conversation_await_end(const struct asb_conversation *conversation, int64_t deadline);

void asb_conversation_release(struct asb_conversation *conversation);

/*
 * The keeper's life, in a process of its own that holds the conversation's `file` locked. It closes
 * `report` once it listens, having first written a message there if it never will.
 */
void asb_conversation_keep(const struct asb_conversation *conversation, int file, int report);
