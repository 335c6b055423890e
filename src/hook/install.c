#include "hook/install.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "hook/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum {
    SETTINGS_MAX = 4 << 20,
    LINKS_MAX = 40,
};

/* A link stays, and what it leads to is replaced, even if that is not there yet. */
static int find_file(const char *named, char path[PATH_MAX])
{
    char target[PATH_MAX];
    int result = asb_path_join(path, "/", named);
    ssize_t length;

    for (int i = 0; result == 0 && (length = readlink(path, target, sizeof target - 1)) > 0; i++) {
        target[length] = '\0';
        asb_path_cut(path);
        result = i == LINKS_MAX ? -ELOOP : asb_path_join(path, path, target);
    }
    return result;
}

/* Without its access list, a file's group would get all that the list allows to anyone. */
static int copy_attributes(int old, int file)
{
    ASB_AUTO_FREE char *names = malloc(XATTR_LIST_MAX);
    ASB_AUTO_FREE char *value = malloc(XATTR_SIZE_MAX);
    ssize_t length = names && value ? flistxattr(old, names, XATTR_LIST_MAX) : -1;

    if (length < 0)
        return errno == ENOTSUP ? 0 : -errno;
    /* The folder may have handed one down. */
    if (fgetxattr(file, ACL_ATTRIBUTE, NULL, 0) > 0 && fremovexattr(file, ACL_ATTRIBUTE) < 0)
        return -errno;
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        /* The others are the system's to give. */
        if (!asb_text_starts(name, "user.") && strcmp(name, ACL_ATTRIBUTE) != 0)
            continue;
        ssize_t size = fgetxattr(old, name, value, XATTR_SIZE_MAX);
        if (size < 0 || fsetxattr(file, name, value, (size_t)size, 0) < 0)
            return -errno;
    }
    return 0;
}

static int copy_access(int old, int file)
{
    struct stat status;

    if (fstat(old, &status) < 0 ||
        (fchown(file, status.st_uid, status.st_gid) < 0 && status.st_uid != geteuid()))
        return -errno;
    return copy_attributes(old, file) ?: fchmod(file, status.st_mode & ALLPERMS) < 0 ? -errno : 0;
}

/* `old` is -1 if there was no file. */
static int write_settings(int folder, const char *name, const struct asb_buffer *text, int old)
{
    char temporary[ASB_UNIQUE_NAME_SIZE];

    if (old >= 0 && faccessat(folder, name, W_OK, AT_EACCESS) < 0)
        return -errno;
    ASB_AUTO_CLOSE int file = asb_create_unique(folder, temporary, old >= 0 ? 0600 : 0666);
    if (file < 0)
        return file;
    int result = asb_write_all(file, text->data, text->length);

    if (result == 0 && old >= 0)
        result = copy_access(old, file);
    if (result == 0 && (fsync(file) < 0 || renameat(folder, temporary, folder, name) < 0))
        result = -errno;
    if (result < 0)
        unlinkat(folder, temporary, 0);
    return result;
}

static int read_settings(int file, struct asb_buffer *text, struct asb_error *error)
{
    struct stat status;

    if (fstat(file, &status) == 0 && !S_ISREG(status.st_mode))
        return asb_fail(error, EINVAL, "it is no ordinary file");
    int result = asb_read_all(file, text);
    return result < 0 ? asb_fail_system(error, result, "cannot read it") : 0;
}

static int edit_file(struct asb_installation *installation, int folder, const char *name,
                     struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer before = {.limit = SETTINGS_MAX};
    ASB_AUTO(asb_buffer_release) struct asb_buffer after = {0};
    ASB_AUTO_CLOSE int old = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);

    if (old < 0 && errno != ENOENT)
        return asb_fail_system(error, errno, "cannot read %s", installation->file);
    int result = old < 0 ? 0 : read_settings(old, &before, error);

    if (result == 0)
        result = asb_settings_edit(installation, &before, &after, error);
    /* Our hooks must not make it too large for them to be taken out again. */
    if (result == -EFBIG || after.length > SETTINGS_MAX)
        result = asb_fail(error, EFBIG, "it may have up to %d MiB", SETTINGS_MAX >> 20);
    if (result < 0)
        return asb_fail_within(error, result, "%s was left as it is; mend it and try again",
                               installation->file);
    installation->changed = strcmp(asb_buffer_text(&after), asb_buffer_text(&before)) != 0;
    result = installation->changed ? write_settings(folder, name, &after, old) : 0;
    return result < 0 ? asb_fail_system(error, result, "cannot write %s", installation->file) : 0;
}

static int open_folder(const struct asb_installation *installation, const char *path)
{
    int result = installation->command ? asb_make_folders(AT_FDCWD, path, 0777) : 0;

    if (!installation->follows_links) {
        int folder = asb_open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);

        return folder == -ENOENT && result < 0 ? result : folder;
    }
    if (result < 0)
        return result;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? -errno : folder;
}

int asb_hook_install(struct asb_installation *installation, struct asb_error *error)
{
    char path[PATH_MAX];
    char above[PATH_MAX];
    int result = find_file(installation->file, path);

    if (result == 0 && !installation->follows_links && strcmp(path, installation->file) != 0)
        result = -ELOOP;
    stpcpy(above, result < 0 ? "/" : path);
    asb_path_cut(above);
    ASB_AUTO_CLOSE int folder = result < 0 ? result : open_folder(installation, above);

    result = folder < 0 ? folder : flock(folder, LOCK_EX) < 0 ? -errno : 0;
    if (result == -ENOENT && !installation->command)
        return 0;
    if (result == -ELOOP && !installation->follows_links)
        return asb_fail(error, ELOOP,
                        "%s is reached through a link, and a project's links are not followed; "
                        "replace the link with a copy, or use --user",
                        installation->file);
    if (result < 0)
        return asb_fail_system(error, result, "cannot reach %s", installation->file);
    return edit_file(installation, folder, asb_path_name(path), error);
}
