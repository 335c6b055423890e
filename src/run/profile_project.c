#include "run/profile_project.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "run/profile_store.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum {
    STAMP_SIZE = 64
};

struct copy {
    struct asb_project *project;
    int from;
    int to;
    bool saving;
    json_t *seen;
    off_t bytes;
    size_t entries;
    int depth;
    bool cut;
    const char *folder;
};

static const char *spell_stamp(const struct stat *status, char stamp[STAMP_SIZE])
{
    snprintf(stamp, STAMP_SIZE, "%jd %jd.%ld", (intmax_t)status->st_size,
             (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    return stamp;
}

static bool is_known(const struct asb_project *project, const char *path, const struct stat *status)
{
    const char *known = json_string_value(json_object_get(project->known, path));
    char stamp[STAMP_SIZE];

    return known && strcmp(known, spell_stamp(status, stamp)) == 0;
}

/* It stops at the size that was counted, since a sub-agent may still be writing. */
static int fill(int target, int source, const struct stat *status)
{
    for (off_t done = 0; done < status->st_size;) {
        ssize_t length = sendfile(target, source, &done, (size_t)(status->st_size - done));

        if (length <= 0)
            return length < 0 ? -errno : 0;
    }
    return futimens(target, (struct timespec[]){status->st_mtim, status->st_mtim}) < 0 ? -errno : 0;
}

static int copy_file(const struct copy *copy, const char *path, const struct stat *status)
{
    ASB_AUTO_CLOSE int source = asb_home_open_file(copy->from, path);
    ASB_AUTO_CLOSE int folder = source < 0 ? -1 : asb_home_open_parent(copy->to, path);
    char temporary[ASB_UNIQUE_NAME_SIZE];

    /* A link in a new home leads to a path of the user's that the policy names, which wins. */
    if (source < 0 || folder == -ELOOP ||
        (!copy->saving && faccessat(folder, asb_path_name(path), F_OK, AT_SYMLINK_NOFOLLOW) == 0))
        return 0;
    ASB_AUTO_CLOSE int target = folder < 0 ? folder : asb_create_unique(folder, temporary, 0600);
    if (target < 0)
        return target;
    int result = fill(target, source, status);
    if (result == 0 && copy->saving && unlinkat(folder, asb_path_name(path), AT_REMOVEDIR) < 0 &&
        errno == ENOTEMPTY)
        result = asb_remove_tree(folder, asb_path_name(path));
    if (result == 0 && renameat(folder, temporary, folder, asb_path_name(path)) < 0)
        result = -errno;
    if (result < 0)
        unlinkat(folder, temporary, 0);
    return result;
}

static int copy_path(struct copy *copy, const char *path);

static int copy_entry(void *context, int folder, const struct dirent *entry)
{
    struct copy *copy = context;
    char path[PATH_MAX];

    (void)folder;
    if (++copy->entries > ASB_PROJECT_ENTRIES_MAX)
        return -E2BIG;
    return asb_path_join(path, copy->folder, entry->d_name) ?: copy_path(copy, path);
}

static int copy_folder(struct copy *copy, int folder, const char *path)
{
    const char *outer = copy->folder;

    copy->cut |= copy->depth == ASB_PROJECT_DEPTH_MAX;
    if (copy->depth == ASB_PROJECT_DEPTH_MAX)
        return 0;
    copy->folder = path;
    copy->depth++;
    int result = asb_each_entry(folder, ".", copy_entry, copy);
    copy->depth--;
    copy->folder = outer;
    return result == -EACCES ? 0 : result;
}

static int copy_path(struct copy *copy, const char *path)
{
    ASB_AUTO_CLOSE int handle = asb_open_no_links(copy->from, path, O_PATH, 0);
    char stamp[STAMP_SIZE];
    struct stat status;

    if (handle < 0 || fstat(handle, &status) < 0)
        return 0;
    if (S_ISDIR(status.st_mode))
        return copy_folder(copy, handle, path);
    if (!S_ISREG(status.st_mode))
        return 0;
    if (status.st_size > ((off_t)ASB_PROJECT_MEGABYTES_MAX << 20) - copy->bytes) {
        copy->cut = true;
        return 0;
    }
    copy->bytes += status.st_size;
    if (json_object_set_new_nocheck(copy->seen, path, json_string(spell_stamp(&status, stamp))) < 0)
        return -ENOMEM;
    return is_known(copy->project, path, &status) ? 0 : copy_file(copy, path, &status);
}

/* What this run removed goes, unless another has changed it since. */
static void remove_missing(const struct copy *copy)
{
    const char *path;
    json_t *stamp;
    struct stat status;

    json_object_foreach(
        copy->project->known, path,
        stamp) if (!json_object_get(copy->seen, path) && fstatat(copy->to, path, &status, 0) == 0 &&
                   is_known(copy->project, path, &status)) unlinkat(copy->to, path, 0);
}

static int copy_all(struct asb_project *project, int home, bool saving)
{
    ASB_AUTO_CLOSE int lock = asb_home_lock(project->store, true);
    struct copy copy = {project, saving ? home : project->store, saving ? project->store : home,
                        saving, json_object()};
    int result = lock < 0 ? lock : copy.seen ? 0 : -ENOMEM;

    for (size_t i = 0; result == 0 && i < project->paths->count; i++)
        result = copy_path(&copy, project->paths->items[i]);
    if (result == 0 && saving && !copy.cut)
        remove_missing(&copy);
    json_decref(project->known);
    project->known = copy.seen;
    return result == -E2BIG ? 1 : result ?: copy.cut;
}

int asb_project_restore(struct asb_project *project, int home)
{
    return copy_all(project, home, false);
}

int asb_project_save(struct asb_project *project, int home)
{
    return copy_all(project, home, true);
}
