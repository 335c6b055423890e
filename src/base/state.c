#include "base/state.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

int asb_home_folder(char path[PATH_MAX], struct asb_error *error)
{
    const char *home = getenv("HOME");
    char strings[2 * PATH_MAX];

    if (!home || home[0] != '/') {
        struct passwd entry;
        struct passwd *user = NULL;

        getpwuid_r(getuid(), &entry, strings, sizeof strings, &user);
        home = user ? user->pw_dir : "";
    }
    if (home[0] != '/')
        return asb_fail(error, ENOENT, "cannot find your home folder: set HOME");
    if (!realpath(home, path) && asb_path_join(path, home, "") < 0)
        return asb_fail(error, ENAMETOOLONG, "HOME is too long");
    asb_path_normalise(path);
    return 0;
}

static int choose_path(char path[PATH_MAX], struct asb_error *error)
{
    const char *chosen = getenv("AGENT_SANDBOX_HOME");
    const char *xdg = getenv("XDG_STATE_HOME");
    int result;

    if (chosen && chosen[0] == '\0')
        return asb_fail(error, EINVAL, "AGENT_SANDBOX_HOME is empty: name a folder, or unset it");
    if (chosen) {
        result = asb_path_join(path, chosen, "");
    } else if (xdg && xdg[0] == '/') {
        result = asb_path_join(path, xdg, "agent-sandbox");
    } else {
        result = asb_home_folder(path, error);
        if (result < 0)
            return result;
        result = asb_path_join(path, path, ".local/state/agent-sandbox");
    }
    return result < 0 ? asb_fail_system(error, result, "cannot name the state folder") : 0;
}

static int open_or_make(int folder, const char *path)
{
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT) {
        int result = asb_make_folders(folder, path, 0700);

        if (result < 0)
            return result;
        fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return fd < 0 ? -errno : fd;
}

int asb_state_open(struct asb_state *state, struct asb_error *error)
{
    char *path = state->named;
    struct stat status;

    state->fd = -1;
    int result = choose_path(path, error);
    if (result < 0)
        return result;
    ASB_AUTO_CLOSE int top = open_or_make(AT_FDCWD, path);
    /* To go on beside it would be to overlook its revocations. */
    if (top >= 0 && faccessat(top, ASB_STATE_NEXT_VERSION, F_OK, 0) == 0)
        return asb_fail(error, ENOTSUP,
                        "the state folder %s/" ASB_STATE_NEXT_VERSION " needs a later version of "
                        "agent-sandbox (AGENT_SANDBOX_HOME names another)",
                        path);
    ASB_AUTO_CLOSE int fd = top < 0 ? top : open_or_make(top, ASB_STATE_VERSION);
    if (fd < 0 || !realpath(path, state->path) || fstat(fd, &status) < 0)
        return asb_fail_system(error, fd < 0 ? fd : errno,
                               "cannot use the state folder %s (AGENT_SANDBOX_HOME names another)",
                               path);
    if (status.st_uid != geteuid() || (status.st_mode & 022))
        return asb_fail(error, EPERM,
                        "the state folder %s/" ASB_STATE_VERSION
                        " must belong to you, and be writable by no one else",
                        path);
    state->fd = asb_take_fd(&fd);
    return 0;
}

int asb_state_folder(const struct asb_state *state, const char *name, struct asb_error *error)
{
    int fd = open_or_make(state->fd, name);

    if (fd < 0)
        return asb_fail_system(error, fd, "cannot open %s/" ASB_STATE_VERSION "/%s", state->path,
                               name);
    return fd;
}

void asb_state_release(struct asb_state *state)
{
    asb_close(&state->fd);
}
