#include "base/path.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

const char *asb_path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    if (strncmp(path, folder, length) != 0)
        return NULL;
    if (path[length] == '/')
        return path + length + 1;
    return path[length] == '\0' || strcmp(folder, "/") == 0 ? path + length : NULL;
}

const char *asb_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

void asb_path_cut(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        slash[slash == path] = '\0';
}

int asb_path_join(char out[PATH_MAX], const char *folder, const char *name)
{
    size_t start = name[0] == '/' ? 0 : strlen(folder);
    bool slash = start > 0 && name[0] != '\0' && folder[start - 1] != '/';
    size_t length = strlen(name);

    if (start + slash + length >= PATH_MAX)
        return -ENAMETOOLONG;
    memmove(out, folder, start); /* NOLINT(bugprone-not-null-terminated-result): `name` ends it */
    if (slash)
        out[start++] = '/';
    memcpy(out + start, name, length + 1);
    return 0;
}

void asb_path_normalise(char *path)
{
    size_t length = 0;

    for (const char *next = path; *next;) {
        next += strspn(next, "/");
        size_t size = strcspn(next, "/");

        if (size == 2 && next[0] == '.' && next[1] == '.') {
            while (length > 0 && path[--length] != '/')
                continue;
        } else if (size > 1 || (size == 1 && next[0] != '.')) {
            path[length++] = '/';
            memmove(path + length, next, size);
            length += size;
        }
        next += size;
    }
    path[length ? length : 1] = '\0';
}
