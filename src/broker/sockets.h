/*
 * Making the sandbox's sockets, and getting hold of one in order to bind or connect it. Where
 * pidfd_getfd(2) is refused, as in Docker, the broker keeps a copy of each socket that it makes
 * until that socket is connected, listening or closed.
 */
#pragma once

#include "broker/capture.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define ASB_MAX_KEPT_SOCKETS 512

struct asb_call;

struct asb_sockets {
    bool keeps_copies;
    struct asb_capture capture;
    pthread_mutex_t lock; /* over the rest, which the threads of held calls change too */
    struct asb_kept_socket {
        int fd;
        ino_t inode;
        pid_t thread; /* which was given it, */
        int number;   /* and as which descriptor */
        bool in_use;
    } kept[ASB_MAX_KEPT_SOCKETS];
    _Atomic size_t count;
};

/* Readies a zeroed table. */
void asb_sockets_start(struct asb_sockets *sockets);

/*
 * Returns a new descriptor for the caller's socket `number`. -EISCONN if no copy is left, or if it
 * is the command's input, which belongs to the host's network.
 */
ASB_MUST_CHECK int asb_sockets_borrow(struct asb_call *call, int number);

/*
 * Drops the copy of the socket open as `fd` if it is now connected or listening, or its peer would
 * never see it closed. Any thread may use it.
 */
void asb_sockets_settle(struct asb_sockets *sockets, int fd);

/* The same for all. It also drops those that the sandbox has closed, to free their ports. */
void asb_sockets_sweep(struct asb_sockets *sockets);

void asb_sockets_release(struct asb_sockets *sockets);

/* An int option at the level SOL_SOCKET, or a negative errno. */
int asb_socket_option(int fd, int name);

/* Whether the socket stands in for a UDP socket that could not be contained. */
bool asb_socket_is_stand_in(const struct asb_call *call, int fd);
