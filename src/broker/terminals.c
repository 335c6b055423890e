#include "broker/terminals.h"

#include "broker/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A terminal's node is unlinked when its master is closed. */
static bool is_alive(int node, struct stat *status)
{
    return fstat(node, status) == 0 && status->st_nlink > 0;
}

int asb_terminals_add(struct asb_terminals *terminals, int fd)
{
    struct asb_fd_path path = asb_fd_path(fd);
    struct stat status;
    unsigned number;

    for (size_t i = terminals->count; i-- > 0;) {
        if (!is_alive(terminals->nodes[i], &status)) {
            close(terminals->nodes[i]);
            terminals->nodes[i] = terminals->nodes[--terminals->count];
        }
    }
    if (terminals->count == ASB_MAX_TERMINALS)
        return -ENOSPC;
    if (ioctl(fd, TIOCGPTN, &number) == 0)
        snprintf(path.text, sizeof path.text, "/dev/pts/%u", number);
    int node = open(path.text, O_PATH | O_CLOEXEC);
    if (node < 0)
        return -errno;
    terminals->nodes[terminals->count++] = node;
    return 0;
}

int asb_terminals_find(const struct asb_terminals *terminals, dev_t device)
{
    struct stat status;

    for (size_t i = 0; i < terminals->count; i++)
        if (is_alive(terminals->nodes[i], &status) && status.st_rdev == device)
            return terminals->nodes[i];
    return -1;
}

void asb_terminals_release(struct asb_terminals *terminals)
{
    while (terminals->count > 0)
        close(terminals->nodes[--terminals->count]);
}
