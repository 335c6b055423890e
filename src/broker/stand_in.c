#include "broker/stand_in.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "broker/gate.h"
#include "broker/git_config.h"
#include "broker/proc.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

/* Programs that find one of these and then cannot read it give up, or complain. */
static const char *const needed[] = {
    "/etc/passwd",
    "/etc/group",
    "/etc/gitattributes",
    "/etc/mime.types",
    "/etc/os-release",
    "/usr/lib/os-release",
    "/etc/lsb-release",
    "/etc/debian_version",
    "/etc/profile",
    "/etc/bash.bashrc",
    "/etc/inputrc",
    "/etc/pip.conf",
    "/etc/npmrc",
    "/etc/ld.so.preload",
    "/etc/python3*/sitecustomize.py",
    NULL,
};

bool asb_stand_in_applies(const struct asb_broker *broker, const struct asb_node *node,
                          const struct asb_decision *decision)
{
    if (!asb_node_is(node, S_IFREG) || asb_decision_is_private(decision))
        return false;
    return asb_git_config_is_filtered(broker, node) ||
           (!asb_decision_permits(decision) && asb_text_among(node->path, needed));
}

/* Appends the line of a passwd or group file whose third field is `id`, without its members. */
static void add_own_line(struct asb_buffer *out, const char *path, unsigned id, const char *rest)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer real = {.limit = 16 << 20};
    const char *name = "user";

    if (asb_read_file(AT_FDCWD, path, &real) < 0)
        asb_buffer_truncate(&real, 0);
    for (char *lines = real.data; lines;) {
        char *fields = strsep(&lines, "\n");
        const char *first = strsep(&fields, ":");

        if (fields && strsep(&fields, ":") && fields && strtoul(fields, NULL, 10) == id) {
            name = first;
            break;
        }
    }
    asb_buffer_format(out, "%s:x:%u:%s\n", name, id, rest);
}

static int compose(const struct asb_broker *broker, const struct asb_node *node, bool permitted,
                   struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer rest = {0};

    if (asb_git_config_is_filtered(broker, node))
        return asb_git_config_serve(node, permitted, out);
    if (strcmp(node->path, "/etc/passwd") == 0) {
        asb_buffer_format(&rest, "%u::%s/home:/bin/sh", getgid(),
                          broker->setup.context.layout->scratch);
        add_own_line(out, node->path, getuid(), asb_buffer_text(&rest));
    } else if (strcmp(node->path, "/etc/group") == 0) {
        add_own_line(out, node->path, getgid(), "");
    }
    return asb_buffer_status(out);
}

/* Returns a read-only descriptor for a file in memory that holds `text`. */
static int file_holding(const struct asb_buffer *text, const struct stat *like, int flags)
{
    ASB_AUTO_CLOSE int fd = memfd_create("stand-in", MFD_CLOEXEC);
    int result = fd < 0 ? -errno : asb_write_all(fd, text->data, text->length);

    /* Git gives its new configuration the mode of the one that it read. */
    if (result == 0 && fchmod(fd, (like->st_mode & 0777) | S_IRUSR) < 0)
        result = -errno;
    if (result < 0)
        return result;
    return asb_outcome(open(asb_fd_path(fd).text, O_RDONLY | O_CLOEXEC | (flags & O_NONBLOCK)));
}

int asb_stand_in_serve(struct asb_call *call, const struct asb_node *node,
                       const struct asb_decision *decision, int flags)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    bool permitted = asb_decision_permits(decision);
    int result;

    if (flags & O_DIRECTORY)
        return -ENOTDIR;
    if (permitted) {
        result = asb_gate_read(call, node->path, decision);
    } else {
        struct asb_event event = {.type = ASB_EVENT_FILE_READ,
                                  .target = node->path,
                                  .decision = *decision,
                                  .detail = "a harmless stand-in was served"};

        event.decision.finding = ASB_FINDING_NONE;
        result = asb_gate_record(call, &event) == -EIO ? -EIO : 0;
    }
    if (result == 0)
        result = compose(call->broker, node, permitted, &text);
    if (result < 0)
        return result;
    ASB_AUTO_CLOSE int fd = file_holding(&text, &node->status, flags);
    return fd < 0 ? fd : asb_call_hand_over(call, fd, flags & O_CLOEXEC);
}
