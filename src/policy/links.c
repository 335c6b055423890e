#include "policy/links.h"

#include "base/path.h"
#include "base/way.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Where a prefix really is. */
struct place {
    char path[PATH_MAX];
    char suspect[PATH_MAX]; /* a link on the way that a run could have made, or "" */
};

static bool within_reach(const struct asb_links *links, const char *link)
{
    struct asb_path path = {link, NULL, true};

    return asb_path_below(link, links->policy->workspace) ||
           asb_paths_permit(links->writable, &path);
}

/* Like realpath(3), but it shows the links on the way, and the end need not exist. */
static int resolve(const struct asb_links *links, const char *prefix, struct place *place)
{
    struct asb_way way;

    if (strlen(prefix) >= PATH_MAX)
        return -ENAMETOOLONG;
    place->suspect[0] = '\0';
    for (asb_way_begin(&way, prefix, place->path); way.next;) {
        int linked = asb_way_advance(&way) ?: asb_way_follow(&way);

        if (linked < 0)
            return linked;
        if (linked && within_reach(links, way.link))
            stpcpy(place->suspect, way.link);
    }
    return 0;
}

/* policy->places alternates questions, each a mark and a name, with their answers. */
static const char *recall(const struct asb_policy *policy, char mark, const char *name)
{
    for (size_t i = 0; i + 1 < policy->places.count; i += 2)
        if (policy->places.items[i][0] == mark && strcmp(policy->places.items[i] + 1, name) == 0)
            return policy->places.items[i + 1];
    return NULL;
}

static int remember(struct asb_policy *policy, char mark, const char *name, const char *answer)
{
    int result = asb_list_format(&policy->places, "%c%s", mark, name);

    return result < 0 ? result : asb_list_add(&policy->places, answer);
}

int asb_links_follow(const struct asb_links *links, const char *path, bool widens,
                     const char *entry, struct asb_origin origin, char place[PATH_MAX])
{
    char mark = widens ? '+' : '-';
    const char *known = recall(links->policy, mark, path);
    struct place found;

    if (known)
        return known[0] == '/' && asb_path_join(place, "/", known) == 0;
    /* What cannot be resolved cannot be opened by that name either. */
    if (!links->live || resolve(links, path, &found) < 0 || strcmp(found.path, path) == 0)
        return 0;
    if (widens && found.suspect[0])
        return asb_list_format(&links->policy->notices,
                               "%s:%u: \"%s\" does not follow the link %s, which a run could have "
                               "made; name the real place instead",
                               origin.file, origin.line, entry, found.suspect);
    memcpy(place, found.path, strlen(found.path) + 1);
    return remember(links->policy, mark, path, place) < 0 ? -ENOMEM : 1;
}

const char *asb_links_widening(const struct asb_policy *policy)
{
    for (size_t i = 0; i < policy->places.count; i += 2)
        if (policy->places.items[i][0] == '+')
            return policy->places.items[i] + 1;
    return NULL;
}

int asb_links_expand(const struct asb_links *links, const char *entry, const char **value)
{
    *value = recall(links->policy, entry[0], entry + 1);
    if (*value || !links->live)
        return 0;
    const char *found = getenv(entry + 1);
    /* The answer goes into receipts, so it must be a path and no secret. */
    if (!found || !(found[0] == '/' || found[0] == '@' || strncmp(found, "unix:///", 8) == 0))
        return 0;
    *value = found;
    return remember(links->policy, entry[0], entry + 1, found);
}
