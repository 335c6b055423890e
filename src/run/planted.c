#include "run/planted.h"

#include "base/path.h"

#include <string.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40 /* the kernel's */
};

bool asb_leads_through(const char *workspace, const char *named)
{
    char rest[PATH_MAX];
    char target[PATH_MAX];
    char at[PATH_MAX] = "/";
    int links = 0;

    stpcpy(rest, named);
    for (char *next = rest; next;) {
        if (asb_path_join(at, at, strsep(&next, "/")) < 0)
            return true;
        asb_path_normalise(at);
        if (asb_path_below(at, workspace))
            return true;
        ssize_t length = readlink(at, target, sizeof target - 1);
        if (length < 0)
            continue;
        target[length] = '\0';
        if (++links > MAX_LINKS ||
            asb_path_join(target, target, next ? next + strspn(next, "/") : "") < 0)
            return true;
        asb_path_cut(at);
        if (target[0] == '/')
            stpcpy(at, "/");
        next = memcpy(rest, target, sizeof rest);
    }
    return false;
}
