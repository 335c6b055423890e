#include "workspace/parent.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>
#include <string.h>

int asb_parent_open(int workspace, const char *path, const char **name)
{
    char parent[PATH_MAX] = ".";

    *name = asb_path_name(path);
    if (path[0] == '\0') {
        int copy = fcntl(workspace, F_DUPFD_CLOEXEC, 0);

        return copy < 0 ? -errno : copy;
    }
    if (*name - path >= PATH_MAX)
        return -ENAMETOOLONG;
    if (*name > path)
        *(char *)mempcpy(parent, path, (size_t)(*name - path) - 1) = '\0';
    return asb_open_no_links(workspace, parent, O_PATH | O_DIRECTORY, 0);
}

const char *asb_parent_enter(struct asb_parent *parent, const char *path)
{
    const char *name = asb_path_name(path);
    size_t length = (size_t)(name - path);

    if (parent->fd >= 0 && length == parent->length && memcmp(path, parent->path, length) == 0)
        return name;
    asb_close(&parent->fd);
    parent->fd = asb_parent_open(parent->workspace, path, &name);
    parent->length = parent->fd < 0 ? 0 : length;
    memcpy(parent->path, path, parent->length);
    return name;
}

void asb_parent_release(struct asb_parent *parent)
{
    asb_close(&parent->fd);
}
