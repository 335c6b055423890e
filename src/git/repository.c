#include "git/repository.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "git/config.h"
#include "git/parse.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

int asb_git_open(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    if (asb_path_join(path, folder, name) < 0)
        return -ENAMETOOLONG;
    ASB_AUTO_CLOSE int fd = asb_open_no_links(AT_FDCWD, path, READ_FLAGS, 0);
    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
        return -EINVAL;
    return fd < 0 ? fd : asb_take_fd(&fd);
}

/* `fd` may be a negative errno. */
static int read_whole(int fd, struct asb_buffer *out)
{
    asb_buffer_truncate(out, 0);
    int result = fd < 0 ? fd : asb_read_all(fd, out);
    if (result < 0)
        asb_buffer_truncate(out, 0);
    return result;
}

int asb_git_read(const char *folder, const char *name, struct asb_buffer *out)
{
    ASB_AUTO_CLOSE int fd = asb_git_open(folder, name);

    return read_whole(fd, out);
}

int asb_git_read_linked(const char *path, struct asb_buffer *out)
{
    char real[PATH_MAX];
    struct stat status;

    /* Merely opening a device can have effects. */
    if (stat(path, &status) < 0)
        return read_whole(-errno, out);
    if (!S_ISREG(status.st_mode))
        return read_whole(-EINVAL, out);
    /* Through /proc/self/fd, open(2) would reach our own nameless files. */
    return realpath(path, real) ? asb_git_read("/", real, out) : read_whole(-errno, out);
}

static bool resolve(const char *folder, const char *name, char out[PATH_MAX])
{
    char joined[PATH_MAX];

    return asb_path_join(joined, folder, name) == 0 && realpath(joined, out);
}

/* Resolves the path that follows `prefix` in the one-line file `name`. */
static bool read_pointer(const char *folder, const char *name, const char *prefix,
                         char out[PATH_MAX])
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = PATH_MAX};

    if (asb_git_read(folder, name, &text) < 0 || !asb_text_starts(asb_buffer_text(&text), prefix))
        return false;
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        asb_buffer_truncate(&text, text.length - 1);
    return text.length > strlen(prefix) && resolve(folder, text.data + strlen(prefix), out);
}

static bool has_entry(const char *folder, const char *name, struct stat *status)
{
    char path[PATH_MAX];

    return asb_path_join(path, folder, name) == 0 && lstat(path, status) == 0;
}

static bool is_shared(const char *folder)
{
    struct stat status;

    return lstat(folder, &status) < 0 || ((status.st_mode & S_ISVTX) && (status.st_mode & S_IWOTH));
}

/* A forger can write both pointers, but cannot put them inside the repository that they name. */
static bool worktree_points_back(const char *top, struct asb_git_repository *repository)
{
    char expected[PATH_MAX];
    char back[PATH_MAX];

    if (!read_pointer(repository->own, "commondir", "", repository->common) ||
        !read_pointer(repository->own, "gitdir", "", back))
        return false;
    const char *rest = asb_path_below(repository->own, repository->common);
    return rest && asb_text_starts(rest, "worktrees/") && strchr(rest, '/') == strrchr(rest, '/') &&
           asb_path_join(expected, top, ".git") == 0 && strcmp(back, expected) == 0;
}

struct work_tree_search {
    const char *folder;
    char found[PATH_MAX];
};

static int note_work_tree(void *context, const struct asb_git_item *item)
{
    struct work_tree_search *search = context;

    if (asb_git_item_is(item, "core", "worktree") &&
        !(item->value && resolve(search->folder, item->value, search->found)))
        search->found[0] = '\0';
    return 0;
}

static bool submodule_points_back(const char *top, struct asb_git_repository *repository)
{
    static const char *const names[] = {"config", "config.worktree"};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_GIT_CONFIG_LIMIT};
    struct work_tree_search search = {.folder = repository->own};
    struct asb_error unused;

    memcpy(repository->common, repository->own, PATH_MAX);
    for (size_t i = 0; i < ASB_COUNT(names); i++)
        if (asb_git_read(repository->own, names[i], &text) == 0 &&
            asb_git_parse(&text, note_work_tree, &search, &unused) < 0)
            return false;
    return strcmp(search.found, top) == 0;
}

static bool follow_git_file(const char *top, struct asb_git_repository *repository)
{
    struct stat status;

    return read_pointer(top, ".git", "gitdir: ", repository->own) &&
           (worktree_points_back(top, repository) || submodule_points_back(top, repository)) &&
           has_entry(repository->common, "HEAD", &status) &&
           has_entry(repository->common, "objects", &status) && !is_shared(repository->common) &&
           !asb_path_below(top, repository->own);
}

bool asb_git_repository_at(const char *top, struct asb_git_repository *repository)
{
    struct stat status;
    struct stat head;
    bool found = has_entry(top, ".git", &status);

    if (found && S_ISDIR(status.st_mode)) {
        found = has_entry(top, ".git/HEAD", &head);
        if (found && asb_path_join(repository->own, top, ".git") == 0 &&
            asb_path_join(repository->common, top, ".git") == 0)
            return true;
    } else if (found && S_ISREG(status.st_mode) && follow_git_file(top, repository)) {
        return true;
    }
    repository->own[0] = '\0';
    repository->common[0] = '\0';
    return found;
}

bool asb_git_repository_above(char path[PATH_MAX], const char *home,
                              struct asb_git_repository *repository)
{
    for (; !asb_path_below(home, path) && !is_shared(path); asb_path_cut(path))
        if (asb_git_repository_at(path, repository))
            return true;
    repository->own[0] = '\0';
    repository->common[0] = '\0';
    return false;
}
