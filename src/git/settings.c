#include "git/settings.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "git/config.h"
#include "git/ignore.h"
#include "policy/glob.h"

#include <string.h>

#define SYSTEM_FILE "/etc/gitconfig"

struct source {
    const struct asb_git_reader *reader;
    const char *path;
    bool global;
    unsigned depth;
    unsigned *files_read;
};

int asb_git_expand(const char *value, const char *home, const char *folder, char out[PATH_MAX])
{
    if (value[0] != '~')
        return asb_path_join(out, folder, value);
    /* Another user's home is out of the sandbox's reach in any case. */
    if (value[1] != '/' && value[1] != '\0')
        return -ENOENT;
    return asb_path_join(out, home, value + 1 + strspn(value + 1, "/"));
}

int asb_git_user_file(const char *home, const char *name, char out[PATH_MAX])
{
    const char *xdg = getenv("XDG_CONFIG_HOME");
    int result = xdg && xdg[0] == '/' ? asb_path_join(out, xdg, "git")
                                      : asb_path_join(out, home, ".config/git");

    return result < 0 ? result : asb_path_join(out, out, name);
}

static int add_absolute(struct asb_list *files, const char *path)
{
    char folder[PATH_MAX] = "";

    if (path[0] == '\0' || strcmp(path, "/dev/null") == 0)
        return 0;
    if (path[0] != '/' && !getcwd(folder, sizeof folder))
        return -errno;
    int result = asb_path_join(folder, folder, path);
    return result < 0 ? result : asb_list_add(files, folder);
}

int asb_git_global_files(const char *home, struct asb_list *files)
{
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    char path[PATH_MAX];

    if (chosen)
        return add_absolute(files, chosen);
    int result = asb_git_user_file(home, "config", path);
    if (result == 0)
        result = asb_list_add(files, path);
    if (result == 0)
        result = asb_path_join(path, home, ".gitconfig");
    return result < 0 ? result : asb_list_add(files, path);
}

bool asb_git_is_include(const struct asb_git_item *item)
{
    return item->value && strcmp(item->name, "path") == 0 &&
           strcmp(item->section, item->subsection ? "includeif" : "include") == 0;
}

bool asb_git_names_user_file(const struct asb_git_item *item)
{
    return item->value && (item->value[0] == '/' || item->value[0] == '~') &&
           (asb_git_item_is(item, "core", "excludesfile") ||
            asb_git_item_is(item, "core", "attributesfile") ||
            asb_git_item_is(item, "commit", "template"));
}

void asb_git_expand_condition(struct asb_buffer *out, const char *condition, const char *home,
                              const char *file)
{
    const char *pattern = strchrnul(condition, ':');
    char folder[PATH_MAX];

    pattern += *pattern == ':';
    asb_buffer_add(out, condition, (size_t)(pattern - condition));
    if (asb_text_starts(condition, "gitdir") && asb_text_starts(pattern, "~/")) {
        asb_glob_escape(out, home);
        pattern++;
    } else if (asb_text_starts(condition, "gitdir") && asb_text_starts(pattern, "./") &&
               realpath(file, folder)) {
        asb_path_cut(folder);
        asb_glob_escape(out, folder);
        pattern++;
    }
    asb_buffer_add_text(out, pattern);
}

/* Conditions on a remote's address are taken to be false. */
static bool condition_holds(const struct source *source, const char *condition)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer expanded = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer subject = {.limit = PATH_MAX};
    const char *own = source->reader->repository->own;
    const char *prefix = "";
    struct asb_error unused;

    asb_git_expand_condition(&expanded, condition, source->reader->home, source->path);
    const char *pattern = strchr(asb_buffer_text(&expanded), ':');
    if (!pattern++ || own[0] == '\0')
        return false;
    if (asb_text_starts(condition, "onbranch:") && asb_git_read(own, "HEAD", &subject) == 0) {
        asb_buffer_truncate(&subject, strcspn(asb_buffer_text(&subject), "\r\n"));
        prefix = "ref: refs/heads/";
    } else if (asb_text_starts(condition, "gitdir:") || asb_text_starts(condition, "gitdir/i:")) {
        asb_buffer_add_text(&subject, own);
        prefix = pattern[0] == '/' ? "" : "**/";
    }
    asb_buffer_format(&glob, "%s%s%s", prefix, pattern, asb_text_ends(pattern, "/") ? "**" : "");
    if (glob.length == 0 || subject.length == 0)
        return false;
    if (asb_text_starts(condition, "gitdir/i:")) {
        asb_git_fold_case(glob.data);
        asb_git_fold_case(subject.data);
    }
    return asb_glob_check(glob.data, &unused) == 0 && asb_git_path_match(glob.data, subject.data);
}

static int read_source(struct source *source);

/* Failures are positive here, to tell them from a fault in the text. */
static int read_item(void *context, const struct asb_git_item *item)
{
    const struct source *source = context;
    const struct asb_git_reader *reader = source->reader;
    char folder[PATH_MAX];
    char path[PATH_MAX];

    if (!asb_git_is_include(item))
        return item->name ? -reader->setting(reader->context, item, source->global) : 0;
    stpcpy(folder, source->path);
    asb_path_cut(folder);
    if (source->depth == ASB_GIT_INCLUDE_DEPTH ||
        asb_git_expand(item->value, reader->home, folder, path) < 0 ||
        (item->subsection && !reader->every_include && !condition_holds(source, item->subsection)))
        return 0;
    struct source included = *source;
    included.path = path;
    included.depth++;
    return -read_source(&included);
}

static int read_source(struct source *source)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_GIT_CONFIG_LIMIT};
    const struct asb_git_reader *reader = source->reader;
    struct asb_error unused;
    int result = reader->file ? reader->file(reader->context, source->path) : 0;

    if (result < 0 || *source->files_read == ASB_GIT_FILE_LIMIT ||
        asb_git_read_linked(source->path, &text) < 0)
        return result;
    ++*source->files_read;
    result = asb_git_parse(&text, read_item, source, &unused);
    return result > 0 ? -result : 0;
}

static int list_files(const struct asb_git_reader *reader, struct asb_list *files,
                      size_t *global_count)
{
    const struct asb_git_repository *repository = reader->repository;
    const char *system = getenv("GIT_CONFIG_SYSTEM");
    const char *no_system = getenv("GIT_CONFIG_NOSYSTEM");
    char path[PATH_MAX];
    int result = 0;

    if (!no_system || !asb_git_true(no_system))
        result = add_absolute(files, system ? system : SYSTEM_FILE);
    if (result == 0)
        result = asb_git_global_files(reader->home, files);
    *global_count = files->count;
    if (result < 0 || repository->common[0] == '\0')
        return result;
    if (asb_path_join(path, repository->common, "config") == 0)
        result = asb_list_add(files, path);
    if (result == 0 && asb_path_join(path, repository->own, "config.worktree") == 0)
        result = asb_list_add(files, path);
    return result;
}

int asb_git_settings_read(const struct asb_git_reader *reader)
{
    ASB_AUTO(asb_list_release) struct asb_list files = {0};
    size_t global_count = 0;
    int result = list_files(reader, &files, &global_count);

    for (size_t i = 0; result == 0 && i < files.count; i++) {
        unsigned files_read = 0;
        struct source source = {reader, files.items[i], i < global_count, 0, &files_read};

        result = read_source(&source);
    }
    return result;
}
