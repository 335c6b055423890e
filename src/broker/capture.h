/*
 * Connections that leave the sandbox. If the keeper's desk agrees, the caller's socket is connected
 * to a listener of the broker's own, and the desk gets the other end. It needs no namespace and no
 * capability, and the caller's socket never has a way out of its own.
 */
#pragma once

#include "broker/address.h"
#include "broker/programs.h"

#include <pthread.h>

struct asb_call;

/* A zeroed one is ready. */
struct asb_capture {
    pthread_mutex_t lock; /* one connection at a time passes through the listeners */
    struct asb_meeting_place {
        struct asb_address address; /* of length 0 until there is a listener */
        int listener;
    } four, six;
    struct asb_programs programs;
};

/* Each returns a handler's result. `address` is as asb_address_reached() gives it. */
ASB_MUST_CHECK int asb_capture_address(struct asb_call *call, int socket,
                                       const struct asb_address *address);
ASB_MUST_CHECK int asb_capture_path(struct asb_call *call, int socket, const char *path,
                                    unsigned facts);

void asb_capture_release(struct asb_capture *capture);
