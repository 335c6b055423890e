#include "run/profile_store.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "crypto/sha256.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

int asb_home_open_parent(int top, const char *path)
{
    ASB_AUTO_CLOSE int folder = fcntl(top, F_DUPFD_CLOEXEC, 0);
    char components[PATH_MAX];
    char *rest = components;

    if (asb_path_join(components, path, "") < 0)
        return -ENAMETOOLONG;
    while (strchr(rest, '/')) {
        const char *component = strsep(&rest, "/");

        if (mkdirat(folder, component, 0700) < 0 && errno != EEXIST)
            return -errno;
        int inner = asb_open_no_links(folder, component, O_PATH | O_DIRECTORY, 0);
        if (inner < 0)
            return inner == -ENOTDIR ? -ELOOP : inner;
        asb_close(&folder);
        folder = inner;
    }
    return asb_take_fd(&folder);
}

static int open_within(int top, const char *folder, const char *name, const char *entry)
{
    char path[PATH_MAX];
    int result = asb_path_join(path, folder, name) ?: asb_path_join(path, path, entry);

    return result < 0 ? result : asb_home_open_parent(top, path);
}

int asb_home_open(const struct asb_state *state, const char *name)
{
    return open_within(state->fd, ASB_HOMES_FOLDER, name, ASB_HOME_LOGIN);
}

/* Another checkout at the same path is another project. Inode numbers are soon used again. */
static int identify(const char *workspace, char id[ASB_SHA256_HEX_SIZE])
{
    struct asb_sha256 hash;
    struct statx status = {0};

    if (statx(AT_FDCWD, workspace, 0, STATX_INO | STATX_BTIME, &status) < 0)
        return -errno;
    asb_sha256_start(&hash);
    asb_sha256_add(&hash, workspace, strlen(workspace) + 1);
    asb_sha256_add(&hash, &status.stx_ino, sizeof status.stx_ino);
    if (status.stx_mask & STATX_BTIME)
        asb_sha256_add(&hash, &status.stx_btime, sizeof status.stx_btime);
    asb_sha256_finish_hex(&hash, id);
    return 0;
}

int asb_home_open_project(int home, const char *workspace)
{
    char id[ASB_SHA256_HEX_SIZE];
    int result = identify(workspace, id);
    ASB_AUTO_CLOSE int project = result ?: open_within(home, ASB_HOME_PROJECTS, id, ASB_HOME_FILES);

    if (project >= 0 && faccessat(project, ASB_HOME_WORKSPACE, F_OK, 0) < 0)
        result = asb_replace_file(project, ASB_HOME_WORKSPACE, workspace, strlen(workspace), 0600);
    if (project < 0 || result < 0)
        return result ?: project;
    return open_within(project, ".", ASB_HOME_FILES, "-");
}

int asb_home_lock(int folder, bool wait)
{
    ASB_AUTO_CLOSE int lock = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX | (wait ? 0 : LOCK_NB))) < 0)
        return -errno;
    return asb_take_fd(&lock);
}

int asb_home_open_file(int top, const char *path)
{
    ASB_AUTO_CLOSE int file = asb_open_no_links(top, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;

    if (file < 0)
        return file;
    return fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? asb_take_fd(&file) : -ENODEV;
}

static int add_name(void *names, int folder, const struct dirent *entry)
{
    (void)folder;
    return asb_list_add(names, entry->d_name);
}

int asb_home_list(int folder, const char *path, struct asb_list *names)
{
    int result = asb_each_entry(folder, path, add_name, names);

    asb_list_sort(names);
    return result == -ENOENT ? 0 : result;
}
