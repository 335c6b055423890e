#include "egress/proxy.h"

#include "base/cleanup.h"
#include "egress/connection.h"

#include <string.h>
#include <sys/socket.h>

enum {
    ERRANDS_A_TURN = 64
};

static int configure(struct asb_proxy *proxy, struct asb_errand_packet *packet,
                     struct asb_buffer *certificate, struct asb_error *error)
{
    const struct asb_errand *errand = &packet->errand;
    struct asb_company http;
    struct asb_company https;
    int result = asb_company_parse(errand->https_proxy, &https, error)
                     ?: asb_company_parse(errand->http_proxy, &http, error);

    if (result < 0)
        return asb_fail_within(error, result,
                               "cannot use the proxy in network.proxy, HTTPS_PROXY or HTTP_PROXY");
    if (!asb_buffer_reserve(&proxy->no_proxy, strlen(errand->no_proxy)))
        return asb_fail_system(error, ENOMEM, "cannot set up the proxy");
    if (errand->flags & ASB_ERRAND_AUTHORITY)
        result = asb_issuer_start(&proxy->issuer, certificate, error);
    if (result == 0)
        result = asb_trust_extend(&proxy->trust, packet->descriptors[0], error);
    if (result < 0)
        return result;
    proxy->http_proxy = http;
    proxy->https_proxy = https;
    asb_buffer_truncate(&proxy->no_proxy, 0);
    asb_buffer_add_text(&proxy->no_proxy, errand->no_proxy);
    return 0;
}

static void set_up(struct asb_proxy *proxy, struct asb_errand_packet *packet)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer certificate = {0};
    struct asb_error error;
    struct asb_errand reply = {ASB_ERRAND_FAILED, .text = error.message};

    if (configure(proxy, packet, &certificate, &error) == 0)
        reply = (struct asb_errand){ASB_ERRAND_READY, .certificate = certificate.data};
    asb_channel_send(&proxy->channel, &reply);
}

static void define(struct asb_proxy *proxy, struct asb_errand_packet *packet)
{
    /* To go on without it would be to stop taking it out of replies. */
    if (asb_credentials_define(&proxy->credentials, &packet->errand) < 0)
        event_base_loopbreak(proxy->base);
}

static void turn_away(struct asb_proxy *proxy, uint64_t ticket)
{
    asb_channel_send(&proxy->channel,
                     &(struct asb_errand){ASB_ERRAND_NOTICE, .ticket = ticket,
                                          .trouble = ASB_TROUBLE_UNREACHABLE,
                                          .text = "the proxy has no room for another connection"});
    asb_channel_send(&proxy->channel, &(struct asb_errand){ASB_ERRAND_ENDED, .ticket = ticket});
}

static void adopt(struct asb_proxy *proxy, struct asb_errand_packet *packet)
{
    if (asb_connection_open(proxy, &packet->errand, packet->descriptors) < 0)
        turn_away(proxy, packet->errand.ticket);
}

static void answer(struct asb_proxy *proxy, struct asb_errand_packet *packet)
{
    asb_channel_answer(&proxy->channel, &packet->errand);
}

static void sever(struct asb_proxy *proxy, struct asb_errand_packet *packet)
{
    asb_connection_sever(proxy, packet->errand.ticket);
}

static void (*const handlers[])(struct asb_proxy *, struct asb_errand_packet *) = {
    [ASB_ERRAND_SETUP] = set_up, [ASB_ERRAND_CREDENTIAL] = define,
    [ASB_ERRAND_ADOPT] = adopt,  [ASB_ERRAND_ADOPT_CLIENT] = adopt,
    [ASB_ERRAND_RELAY] = adopt,  [ASB_ERRAND_ANSWER] = answer,
    [ASB_ERRAND_CLOSE] = sever,
};

void asb_proxy_serve(evutil_socket_t channel, short events, void *context)
{
    struct asb_proxy *proxy = context;
    struct asb_errand_packet *packet = &proxy->packet;

    (void)events;
    for (int turn = 0; turn < ERRANDS_A_TURN; turn++) {
        int result = asb_errand_receive(channel, ASB_FROM_KEEPER, packet, MSG_DONTWAIT);

        if (result == -EAGAIN)
            return;
        if (result == -EMFILE) {
            turn_away(proxy, packet->errand.ticket);
            continue;
        }
        if (result < 0) {
            event_base_loopbreak(proxy->base);
            return;
        }
        handlers[packet->errand.kind](proxy, packet);
        asb_close(&packet->descriptors[0]);
        asb_close(&packet->descriptors[1]);
    }
}
