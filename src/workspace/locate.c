#include "workspace/locate.h"

#include "base/path.h"
#include "base/state.h"
#include "git/repository.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int resolve_start(const char *root, char path[PATH_MAX], struct asb_error *error)
{
    struct stat status;

    if (root && root[0] == '\0')
        return asb_fail(error, EINVAL, "--root is empty: name a folder, or leave it out");
    if (!realpath(root ? root : ".", path) || stat(path, &status) < 0)
        return asb_fail_system(error, errno, "cannot use %s as the workspace",
                               root ? root : "the current folder");
    if (!S_ISDIR(status.st_mode))
        return asb_fail(error, ENOTDIR, "cannot use %s as the workspace: it is not a folder", path);
    return 0;
}

int asb_workspace_locate(const char *root, struct asb_place *place, struct asb_error *error)
{
    struct asb_git_repository repository;
    char top[PATH_MAX];

    place->git_common[0] = '\0';
    place->git_own[0] = '\0';
    int result = asb_home_folder(place->home, error);
    if (result == 0)
        result = resolve_start(root, place->workspace, error);
    if (result < 0)
        return result;
    if (asb_path_below(place->home, place->workspace))
        return asb_fail(error, EINVAL,
                        "the workspace cannot be %s, which would open all of your home folder: "
                        "change to a project's folder, or name one with --root",
                        place->workspace);

    memcpy(top, place->workspace, PATH_MAX);
    if (root ? !asb_git_repository_at(top, &repository)
             : !asb_git_repository_above(top, place->home, &repository))
        return 0;
    memcpy(place->workspace, top, PATH_MAX);
    if (repository.common[0] == '\0' || asb_path_below(repository.common, top) ||
        asb_path_below(place->home, repository.common))
        return 0;
    memcpy(place->git_common, repository.common, PATH_MAX);
    if (strcmp(repository.own, repository.common) != 0)
        memcpy(place->git_own, repository.own, PATH_MAX);
    return 0;
}
