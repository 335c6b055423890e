/* The proxy's end of the channel to the keeper. Nothing here blocks. */
#pragma once

#include "base/map.h"
#include "wire/errand.h"

#include <event2/buffer.h>
#include <event2/event.h>

/* How something that takes time stands. The caller asks again when it is next woken. */
enum asb_outcome {
    ASB_PENDING,
    ASB_YES,
    ASB_NO
};

struct asb_channel {
    int fd;
    struct event *writable;
    struct evbuffer *queue; /* packets that found no room, each after its length */
    struct asb_map questions;
    uint64_t asked;
};

/* What the keeper said in an ANSWER or ADOPT. A string that was empty is NULL. */
struct asb_terms {
    uint32_t flags;
    uint64_t limit;
    uint64_t credentials;
    char *text;
    char *address;
    char *digests;
};

/* Set `wakeup` in a zeroed question and it is ready. */
struct asb_question {
    struct event *wakeup;
    uint64_t number; /* 0 unless it is open */
    bool answered;
    struct asb_terms answer; /* stays until the next is asked */
};

ASB_MUST_CHECK int asb_channel_open(struct asb_channel *channel, struct event_base *base, int fd);

/* If the errand is well-formed and cannot be sent, the event loop ends, and so does the network. */
int asb_channel_send(struct asb_channel *channel, const struct asb_errand *errand);

/* Sends `errand` unless the question is open already. An outcome but ASB_PENDING closes it. */
enum asb_outcome asb_channel_ask(struct asb_channel *channel, struct asb_question *question,
                                 struct asb_errand *errand);
void asb_channel_answer(struct asb_channel *channel, const struct asb_errand *errand);
/* Closes the question, so that its answer is dropped. */
void asb_channel_forget(struct asb_channel *channel, struct asb_question *question);

/* Replaces `terms` with those of the errand; without memory, with a refusal. */
void asb_terms_copy(struct asb_terms *terms, const struct asb_errand *errand);
void asb_terms_release(struct asb_terms *terms);
