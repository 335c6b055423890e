#include "base/packet.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/socket.h>

#ifndef SCM_PIDFD
#define SCM_PIDFD 4
#endif

union attachments {
    struct cmsghdr header;
    char room[CMSG_SPACE(ASB_PACKET_DESCRIPTORS * sizeof(int))];
};

int asb_packet_send(int socket, const void *bytes, size_t length, const int *descriptors,
                    size_t count, int flags)
{
    union attachments attached = {{CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec body = {(void *)bytes, length};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

    if (count > ASB_PACKET_DESCRIPTORS)
        return -EINVAL;
    if (count > 0) {
        memcpy(CMSG_DATA(&attached.header), descriptors, count * sizeof(int));
        message.msg_control = &attached;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

/* A peer that handed us the socket can keep a copy, and set what the kernel attaches for us. */
bool asb_packet_unpack(struct msghdr *message, int *descriptors, size_t count)
{
    size_t sent = 0;

    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_type != SCM_RIGHTS && part->cmsg_type != SCM_PIDFD)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            int fd;

            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            if (part->cmsg_type == SCM_RIGHTS && sent++ < count)
                descriptors[sent - 1] = fd;
            else
                asb_close(&fd);
        }
    }
    return sent <= count;
}

ssize_t asb_packet_receive(int socket, void *bytes, size_t size, int *descriptors, size_t count,
                           int flags)
{
    union attachments attached = {0};
    struct iovec body = {bytes, size};
    /* CMSG_SPACE() rounds up, and the kernel would fill the slack with one descriptor more. */
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &attached,
                             .msg_controllen = count > 0 ? CMSG_LEN(count * sizeof(int)) : 0};

    for (size_t i = 0; i < count; i++)
        descriptors[i] = -1;
    if (count > ASB_PACKET_DESCRIPTORS)
        return -EINVAL;
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
    /* A peer that closed with messages unread shows as a reset, ahead of what it had sent. */
    if (length < 0 && errno == ECONNRESET)
        length = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return -errno;
    if (asb_packet_unpack(&message, descriptors, count) && length > 0 &&
        !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return length;
    for (size_t i = 0; i < count; i++)
        asb_close(&descriptors[i]);
    return length == 0 ? -EPIPE : -EMSGSIZE;
}
