#include "egress/channel.h"

#include "base/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* A keeper that is this far behind is not coming back. */
#define QUEUE_MAX ((size_t)64 << 20)

static int give_up(struct asb_channel *channel)
{
    event_base_loopbreak(event_get_base(channel->writable));
    return -EPIPE;
}

static void drain(evutil_socket_t fd, short events, void *context)
{
    struct asb_channel *channel = context;
    size_t length;

    (void)events;
    while (evbuffer_copyout(channel->queue, &length, sizeof length) == sizeof length) {
        const unsigned char *entry = evbuffer_pullup(channel->queue, sizeof length + length);
        int result = entry
                         ? asb_packet_send(fd, entry + sizeof length, length, NULL, 0, MSG_DONTWAIT)
                         : -ENOMEM;

        if (result < 0) {
            if (result != -EAGAIN || event_add(channel->writable, NULL) < 0)
                give_up(channel);
            return;
        }
        evbuffer_drain(channel->queue, sizeof length + length);
    }
}

int asb_channel_open(struct asb_channel *channel, struct event_base *base, int fd)
{
    *channel = (struct asb_channel){fd,
                                    event_new(base, fd, EV_WRITE, drain, channel),
                                    evbuffer_new(),
                                    {.value_size = sizeof(struct asb_question *)}};
    return channel->writable && channel->queue ? 0 : -ENOMEM;
}

int asb_channel_send(struct asb_channel *channel, const struct asb_errand *errand)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer packet = {0};
    size_t queued = evbuffer_get_length(channel->queue);
    int result = asb_errand_encode(errand, &packet);

    if (result == -EINVAL)
        return result;
    if (result == 0)
        result = queued > 0 ? -EAGAIN
                            : asb_packet_send(channel->fd, packet.data, packet.length, NULL, 0,
                                              MSG_DONTWAIT);
    if (result == 0)
        return 0;
    if (result != -EAGAIN || queued > QUEUE_MAX ||
        evbuffer_add(channel->queue, &packet.length, sizeof packet.length) < 0 ||
        evbuffer_add(channel->queue, packet.data, packet.length) < 0 ||
        event_add(channel->writable, NULL) < 0)
        return give_up(channel);
    return 0;
}

static void close_question(struct asb_channel *channel, struct asb_question *question)
{
    if (question->number != 0)
        asb_map_remove(&channel->questions, &question->number, sizeof question->number);
    question->number = 0;
    question->answered = false;
}

enum asb_outcome asb_channel_ask(struct asb_channel *channel, struct asb_question *question,
                                 struct asb_errand *errand)
{
    if (question->answered) {
        close_question(channel, question);
        return question->answer.flags & ASB_ERRAND_ALLOW ? ASB_YES : ASB_NO;
    }
    if (question->number != 0)
        return ASB_PENDING;
    asb_terms_release(&question->answer);
    errand->question = question->number = ++channel->asked;

    struct asb_question **slot =
        asb_map_insert(&channel->questions, &question->number, sizeof question->number);

    if (!slot || asb_channel_send(channel, errand) < 0) {
        close_question(channel, question);
        return ASB_NO;
    }
    *slot = question;
    return ASB_PENDING;
}

void asb_channel_answer(struct asb_channel *channel, const struct asb_errand *errand)
{
    struct asb_question **slot =
        asb_map_find(&channel->questions, &errand->question, sizeof errand->question);

    if (!slot || (*slot)->answered)
        return;
    asb_terms_copy(&(*slot)->answer, errand);
    (*slot)->answered = true;
    event_active((*slot)->wakeup, EV_TIMEOUT, 0);
}

void asb_channel_forget(struct asb_channel *channel, struct asb_question *question)
{
    close_question(channel, question);
    asb_terms_release(&question->answer);
}

static bool copy_text(char **copy, const char *text)
{
    *copy = *text ? strdup(text) : NULL;
    return *copy || !*text;
}

void asb_terms_copy(struct asb_terms *terms, const struct asb_errand *errand)
{
    asb_terms_release(terms);
    *terms = (struct asb_terms){errand->flags, errand->limit, errand->credentials};
    if (!copy_text(&terms->text, errand->text) || !copy_text(&terms->address, errand->address) ||
        !copy_text(&terms->digests, errand->digests))
        asb_terms_release(terms);
}

void asb_terms_release(struct asb_terms *terms)
{
    free(terms->text);
    free(terms->address);
    free(terms->digests);
    *terms = (struct asb_terms){0};
}
