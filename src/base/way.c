#include "base/way.h"

#include "base/path.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40 /* the kernel's */
};

void asb_way_begin(struct asb_way *way, const char *named, char at[PATH_MAX])
{
    way->at = memcpy(at, "/", sizeof "/");
    way->next = memcpy(way->rest, named, strlen(named) + 1);
    way->links = 0;
}

int asb_way_advance(struct asb_way *way)
{
    int result = asb_path_join(way->at, way->at, strsep(&way->next, "/"));

    if (result == 0)
        asb_path_normalise(way->at);
    return result;
}

int asb_way_follow(struct asb_way *way)
{
    char target[PATH_MAX];
    ssize_t length = readlink(way->at, target, sizeof target - 1);

    if (length < 0)
        return 0;
    target[length] = '\0';
    stpcpy(way->link, way->at);
    if (++way->links > LINKS_MAX ||
        asb_path_join(target, target, way->next ? way->next + strspn(way->next, "/") : "") < 0)
        return -ELOOP;
    asb_path_cut(way->at);
    if (target[0] == '/')
        stpcpy(way->at, "/");
    way->next = memcpy(way->rest, target, strlen(target) + 1);
    return 1;
}
