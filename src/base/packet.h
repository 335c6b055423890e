/* Messages on a sequenced-packet socket between our own processes, with descriptors attached. */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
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

/*
 * For a message from recvmsg(2): keeps up to `count` of the descriptors that were sent, and closes
 * any other that came. Returns false if more were sent.
 */
struct msghdr;
ASB_MUST_CHECK bool asb_packet_unpack(struct msghdr *message, int *descriptors, size_t count);
