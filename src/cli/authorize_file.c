#include "cli/authorize_file.h"

#include "base/path.h"
#include "decide/places.h"
#include "policy/links.h"

#include <string.h>
#include <sys/stat.h>

/* Whether the path starts with a name in /tmp, or its like, that a run could make its own. */
static bool is_vacant(const char *path)
{
    for (const char *const *folder = asb_shared_folders(); *folder; folder++) {
        const char *rest = asb_path_below(path, *folder);
        char entry[PATH_MAX] = "";
        struct stat status;

        if (rest) {
            memcpy(entry, path, (size_t)(strchrnul(rest, '/') - path));
            return lstat(entry, &status) < 0;
        }
    }
    return false;
}

/* As for a pattern of a policy, whose end need not exist either. */
static bool follow_links(const char *path, char real[PATH_MAX])
{
    struct asb_policy blank = {.workspace = (char[]){"/"}};
    struct asb_links links = {&blank, .live = true};
    int moved = asb_links_follow(&links, path, false, path, (struct asb_origin){0}, real);

    asb_list_release(&blank.places);
    return moved > 0;
}

void asb_query_locate_file(struct asb_query *query, const struct asb_wording *wording)
{
    struct asb_action *action = &query->action;
    bool from_home = wording->target[0] == '~' && asb_path_below(query->target, wording->home);
    bool inward = !from_home && wording->target[0] != '/';
    char named[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;

    /* A ".." that follows a link leads on from where the link does. */
    if (asb_path_join(named, wording->folder, from_home ? query->target : wording->target) == 0 &&
        follow_links(named, real) && strcmp(real, query->target) != 0) {
        stpcpy(query->alias, query->target);
        stpcpy(query->target, real);
        query->aliases[0] = query->alias;
        action->aliases = query->aliases;
    }
    if (inward)
        action->facts |= ASB_FACT_ESCAPED; /* which matters only if it ends up outside */
    if (stat(query->target, &status) == 0)
        action->facts |= (S_ISDIR(status.st_mode) ? ASB_FACT_FOLDER : 0) |
                         (status.st_mode & S_IROTH ? 0 : ASB_FACT_PRIVATE);
    else if (action->kind == ASB_ACTION_FILE_WRITE && is_vacant(query->target))
        action->facts |= ASB_FACT_OWN;
}
