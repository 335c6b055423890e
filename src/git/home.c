#include "git/home.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "git/config.h"
#include "git/credentials.h"
#include "git/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define SIGNING_OFF "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n"

struct installer {
    const char *home;
    int folder;
    const char *path;
    unsigned files_read;
    unsigned copies;
    struct asb_error *error;
};

/* One file of the user's, being added to the text of a copy. */
struct source {
    struct installer *installer;
    const char *path;
    unsigned depth;
    struct asb_git_cleaner cleaner;
};

static int add_file(struct installer *installer, const char *path, unsigned depth,
                    struct asb_buffer *out);

static int create(const struct installer *installer, const char *name,
                  const struct asb_buffer *text)
{
    ASB_AUTO_CLOSE int fd =
        asb_open_no_links(installer->folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int result = fd < 0 ? fd : asb_buffer_status(text);

    if (result == 0)
        result = asb_write_all(fd, asb_buffer_text(text), text->length);
    if (result < 0)
        return asb_fail_system(installer->error, result, "cannot write %s/%s", installer->path,
                               name);
    return 0;
}

/* Stores `text` under a new name, and appends `setting` with that file as its value. */
static int point_at_copy(struct installer *installer, struct asb_git_item setting,
                         const struct asb_buffer *text, struct asb_buffer *out)
{
    char name[32];
    char path[PATH_MAX];

    snprintf(name, sizeof name, ".gitconfig-%u", ++installer->copies);
    if (asb_path_join(path, installer->path, name) < 0)
        return asb_fail_system(installer->error, ENAMETOOLONG, "cannot use %s", installer->path);
    ASB_AUTO(asb_git_cleaner_release) struct asb_git_cleaner cleaner = {.out = out};
    setting.value = text->length > 0 ? path : "/dev/null";
    asb_git_clean(&cleaner, &setting);
    return text->length > 0 ? create(installer, name, text) : 0;
}

/* What is always included goes in place. Only a condition needs a file of its own. */
static int add_include(const struct source *source, const struct asb_git_item *item)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer condition = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct installer *installer = source->installer;
    char folder[PATH_MAX];
    char path[PATH_MAX];

    stpcpy(folder, source->path);
    asb_path_cut(folder);
    if (asb_git_expand(item->value, installer->home, folder, path) < 0)
        return 0;
    if (!item->subsection)
        return add_file(installer, path, source->depth + 1, source->cleaner.out);
    int result = add_file(installer, path, source->depth + 1, &text);
    if (result < 0 || text.length == 0)
        return result;
    asb_git_expand_condition(&condition, item->subsection, installer->home, source->path);
    struct asb_git_item setting = {item->section, asb_buffer_text(&condition), item->name};
    return point_at_copy(installer, setting, &text, source->cleaner.out);
}

static int add_named_file(const struct source *source, const struct asb_git_item *item)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_GIT_CONFIG_LIMIT};
    char path[PATH_MAX];

    /* To git, a file that cannot be read is as good as an empty one. */
    if (asb_git_expand(item->value, source->installer->home, "/", path) < 0 ||
        asb_git_read_linked(path, &text) < 0)
        asb_buffer_truncate(&text, 0);
    return point_at_copy(source->installer, *item, &text, source->cleaner.out);
}

static int add_item(void *context, const struct asb_git_item *item)
{
    struct source *source = context;
    bool include = asb_git_is_include(item);

    if (!include && !asb_git_names_user_file(item)) {
        asb_git_clean(&source->cleaner, item);
        return 0;
    }
    source->cleaner.header_written = false;
    /* Positive, to tell it from a fault in this file's own text. */
    return -(include ? add_include(source, item) : add_named_file(source, item));
}

static int add_file(struct installer *installer, const char *path, unsigned depth,
                    struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_GIT_CONFIG_LIMIT};
    struct source source = {installer, path, depth, {.out = out}};
    int result = asb_git_read_linked(path, &text);

    if (result == -EFBIG)
        return asb_fail(installer->error, EFBIG, "%s: git configuration is limited to %zu bytes",
                        path, ASB_GIT_CONFIG_LIMIT);
    if (result < 0)
        return 0;
    if (depth > ASB_GIT_INCLUDE_DEPTH || ++installer->files_read > ASB_GIT_FILE_LIMIT)
        return asb_fail(installer->error, ELOOP,
                        "%s: git's includes are limited to %d files, nested %d deep", path,
                        ASB_GIT_FILE_LIMIT, ASB_GIT_INCLUDE_DEPTH);
    result = asb_git_parse(&text, add_item, &source, installer->error);
    asb_git_cleaner_release(&source.cleaner);
    return result < 0 ? asb_fail_within(installer->error, result, "%s", path) : -result;
}

/* Naming a default file in a setting saves making the folders that git would look in. */
static int add_default(struct installer *installer, const char *file, const char *name,
                       struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_GIT_CONFIG_LIMIT};
    char path[PATH_MAX];

    if (asb_git_user_file(installer->home, file, path) < 0 ||
        asb_git_read_linked(path, &text) < 0 || text.length == 0)
        return 0;
    return point_at_copy(installer, (struct asb_git_item){"core", NULL, name}, &text, out);
}

int asb_git_home_install(const char *home, int folder, const char *path, struct asb_error *error)
{
    struct installer installer = {.home = home, .folder = folder, .path = path, .error = error};
    ASB_AUTO(asb_list_release) struct asb_list files = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    int result = asb_git_global_files(home, &files);

    if (result < 0)
        return asb_fail_system(error, result, "cannot name your git configuration");
    result = add_default(&installer, "ignore", "excludesfile", &text);
    if (result == 0)
        result = add_default(&installer, "attributes", "attributesfile", &text);
    for (size_t i = 0; result == 0 && i < files.count; i++)
        result = add_file(&installer, files.items[i], 0, &text);
    if (result < 0 || text.length == 0)
        return result;
    asb_buffer_add_text(&text, SIGNING_OFF);
    return create(&installer, ".gitconfig", &text);
}
