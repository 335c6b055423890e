#include "run/child_order.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/derive.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define FORMAT "agent-sandbox.order/1"

/* The parts follow it. */
struct head {
    char format[24];
    int64_t lifetime;
    uint32_t umask;
    uint32_t wants_receipt;
    uint32_t lengths[ASB_ORDER_PART_COUNT];
};

static int fail_size(struct asb_error *error)
{
    return asb_fail(error, E2BIG,
                    "a sub-agent's arguments, environment and files may have %d bytes in all",
                    ASB_ORDER_BYTES);
}

int asb_order_write(const struct asb_order *order, struct asb_error *error)
{
    struct head head = {FORMAT, order->lifetime, order->umask, order->wants_receipt};
    size_t total = 0;

    for (size_t i = 0; i < ASB_ORDER_PART_COUNT; i++) {
        total += order->parts[i].length;
        if (asb_buffer_status(&order->parts[i]) < 0 || total > ASB_ORDER_BYTES)
            return fail_size(error);
        head.lengths[i] = (uint32_t)order->parts[i].length;
    }
    ASB_AUTO_CLOSE int fd = memfd_create("order", MFD_CLOEXEC);
    int result = fd < 0 ? -errno : asb_write_all(fd, &head, sizeof head);
    for (size_t i = 0; result == 0 && i < ASB_ORDER_PART_COUNT; i++)
        result = asb_write_all(fd, order->parts[i].data, order->parts[i].length);
    return result < 0 ? asb_fail_system(error, result, "cannot write to the supervisor")
                      : asb_take_fd(&fd);
}

int asb_order_read(int fd, struct asb_order *order, struct asb_error *error)
{
    struct head head;
    size_t total = 0;

    /* Only a file in memory has seals. */
    if (fcntl(fd, F_GET_SEALS) < 0 || pread(fd, &head, sizeof head, 0) != sizeof head ||
        memcmp(head.format, FORMAT, sizeof FORMAT) != 0)
        return asb_fail(error, EBADMSG,
                        "the request is malformed, or from another version of agent-sandbox");
    *order = (struct asb_order){
        .lifetime = head.lifetime, .umask = head.umask, .wants_receipt = head.wants_receipt != 0};
    for (size_t i = 0; i < ASB_ORDER_PART_COUNT; i++) {
        size_t length = head.lengths[i];

        if (length > ASB_ORDER_BYTES - total)
            return fail_size(error);
        char *room = asb_buffer_reserve(&order->parts[i], length);
        if (!room || pread(fd, room, length, (off_t)(sizeof head + total)) != (ssize_t)length)
            return asb_fail(error, EBADMSG, "the request is cut short");
        asb_buffer_commit(&order->parts[i], length);
        total += length;
    }
    return asb_order_text(order, ASB_ORDER_ARGV) ? 0
                                                 : asb_fail(error, EINVAL, "the command is empty");
}

const char *asb_order_text(const struct asb_order *order, enum asb_order_part part)
{
    const char *text = asb_buffer_text(&order->parts[part]);

    return text[0] != '\0' ? text : NULL;
}

const struct asb_buffer *asb_order_file(const struct asb_order *order, enum asb_order_part name)
{
    return asb_order_text(order, name) ? &order->parts[name + 1] : NULL;
}

int asb_order_words(const struct asb_order *order, enum asb_order_part part, struct asb_list *words)
{
    const struct asb_buffer *bytes = &order->parts[part];
    int result = 0;

    for (size_t at = 0; result == 0 && at < bytes->length; at += strlen(bytes->data + at) + 1)
        result = asb_list_add(words, bytes->data + at);
    return result;
}

int asb_order_policy(const struct asb_order *order, const struct asb_policy *parent,
                     struct asb_policy **policy, struct asb_error *error)
{
    struct asb_policy_wish wish = {
        .bytes = asb_order_file(order, ASB_ORDER_POLICY_NAME),
        .name = asb_order_text(order, ASB_ORDER_POLICY_NAME),
        .mode = asb_order_text(order, ASB_ORDER_MODE),
        .fail_on = asb_order_text(order, ASB_ORDER_FAIL_ON),
    };

    return asb_policy_derive(parent, &wish, policy, error);
}

bool asb_order_takes_stream(int fd, int stream)
{
    int flags = fcntl(fd, F_GETFL);
    struct stat status;

    if (flags < 0 || (flags & O_PATH) || fstat(fd, &status) < 0)
        return false;
    if (S_ISFIFO(status.st_mode))
        return (flags & O_ACCMODE) == (stream == STDIN_FILENO ? O_RDONLY : O_WRONLY);
    /* Only the master's end of a terminal has a number, and to open that again makes a new one. */
    return (flags & O_ACCMODE) == O_RDWR && isatty(fd) && ioctl(fd, TIOCGPTN, &(unsigned){0}) < 0;
}

void asb_order_release(struct asb_order *order)
{
    for (size_t i = 0; i < ASB_ORDER_PART_COUNT; i++)
        asb_buffer_release(&order->parts[i]);
}
