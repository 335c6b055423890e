/* Messages on a sequenced-packet socket between our own processes, with descriptors attached. */
#pragma once

#include "base/attributes.h"

#include <stddef.h>
#include <sys/types.h>

#define ASB_PACKET_DESCRIPTORS 8

/* Sends copies of `count` descriptors along. `flags` are those of send(2); it raises no SIGPIPE. */
ASB_MUST_CHECK int asb_packet_send(int socket, const void *bytes, size_t length,
                                   const int *descriptors, size_t count, int flags);

/*
 * Returns the message's length, and sets each of `count` descriptors to one that came, or to -1.
 * -EPIPE if the peer has gone; -EMSGSIZE if the message or its descriptors did not fit, which drops
 * them.
 */
ASB_MUST_CHECK ssize_t asb_packet_receive(int socket, void *bytes, size_t size, int *descriptors,
                                          size_t count, int flags);
