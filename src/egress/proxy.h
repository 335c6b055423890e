/*
 * agent-sandbox-proxy: all that its connections share. It is one event loop that carries out the
 * keeper's errands (wire/errand.h). It holds no policy, and listens on nothing.
 */
#pragma once

#include "egress/channel.h"
#include "egress/company.h"
#include "egress/credentials.h"
#include "egress/issuer.h"
#include "egress/resolver.h"
#include "egress/stream.h"
#include "egress/trust.h"

struct asb_proxy {
    struct event_base *base;
    struct asb_channel channel;
    struct asb_map connections; /* from tickets */
    struct asb_resolver *resolver;
    struct asb_pipes pipes;
    struct asb_issuer issuer;
    struct asb_trust trust;
    struct asb_credentials credentials;
    struct asb_company http_proxy;
    struct asb_company https_proxy;
    struct asb_buffer no_proxy;
    long patience;
    struct asb_errand_packet packet;
};

/* Carries out the errands that are waiting; a callback of the event loop. */
void asb_proxy_serve(evutil_socket_t channel, short events, void *proxy);
