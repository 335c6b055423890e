#include "policy/client_files.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    PREFERENCES_MAX = 4096,
    NAME_SIZE = 1024,
    REACH = 256, /* how far a built-in default may lie from its landmark */
};

static void release_preference(struct asb_preference *preference)
{
    if (preference->value)
        explicit_bzero(preference->value, strlen(preference->value));
    free(preference->name);
    free(preference->value);
    free(preference->source);
}

void asb_preferences_set(struct asb_preferences *preferences, const char *name, const char *value,
                         const char *source, unsigned line)
{
    struct asb_preference fresh = {strdup(name), strdup(value), strdup(source), line};
    size_t at = 0;

    while (at < preferences->count && strcmp(preferences->items[at].name, name) != 0)
        at++;
    if (!fresh.name || !fresh.value || !fresh.source || at == PREFERENCES_MAX ||
        (at == preferences->count && asb_array_grow(&preferences->items, at, sizeof fresh) < 0)) {
        preferences->status = at == PREFERENCES_MAX ? -E2BIG : -ENOMEM;
        release_preference(&fresh);
        return;
    }
    release_preference(&preferences->items[at]);
    preferences->items[at] = fresh;
    preferences->count += at == preferences->count;
}

void asb_preferences_take(struct asb_preferences *preferences, const char *name,
                          const char *variable)
{
    const char *value = getenv(variable);
    char source[NAME_SIZE];

    snprintf(source, sizeof source, "$%s", variable);
    if (value && value[0])
        asb_preferences_set(preferences, name, value, source, 0);
}

/* A link in the workspace could lead anywhere, so each folder on the way counts too. */
static bool is_foreign(const struct asb_policy *policy, const char *path)
{
    char part[PATH_MAX];
    char real[PATH_MAX];

    if (path[0] != '/' || asb_path_join(part, path, "") < 0)
        return true;
    for (; part[1]; asb_path_cut(part))
        if (realpath(part, real) && asb_path_below(real, policy->workspace))
            return true;
    return false;
}

static int open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) < 0 || !S_ISREG(status->st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static void seal(struct asb_preferences *preferences, const char *path)
{
    struct asb_list *consulted = &preferences->policy->consulted;

    if (!asb_list_has(consulted, path) && asb_list_add(consulted, path) < 0)
        preferences->status = -ENOMEM;
}

bool asb_preferences_slurp(struct asb_preferences *preferences, const char *folder,
                           const char *name, struct asb_buffer *text)
{
    char path[PATH_MAX];
    struct stat status;

    if (!folder || asb_path_join(path, folder, name) < 0 || asb_path_below(path, "/dev") ||
        is_foreign(preferences->policy, path))
        return false;
    seal(preferences, path);
    ASB_AUTO_CLOSE int fd = open_regular(path, &status);
    text->limit = ASB_CLIENT_FILE_BYTES_MAX;
    int result = fd < 0 ? 0 : asb_read_all(fd, text);
    if (result < 0)
        preferences->status = result;
    return result == 0 && text->length > 0;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Takes off quotes, or the brackets and quotes of a list, and any comment that follows them. */
static char *unquote(char *value)
{
    if (value[0] == '"' || value[0] == '\'') {
        *strchrnul(value + 1, value[0]) = '\0';
        return value + 1;
    }
    if (value[0] == '[') {
        *strchrnul(value, ']') = '\0';
        for (char *mark; (mark = strpbrk(value, "[\"',"));)
            *mark = ' ';
    }
    return trim(value);
}

static void drop_quotes(char *name)
{
    for (char *quote; (quote = strpbrk(name, "\"'"));)
        memmove(quote, quote + 1, strlen(quote));
}

struct reader {
    struct asb_preferences *preferences;
    const char *path;
    unsigned line;
    unsigned tables;
    char section[NAME_SIZE];  /* with a final dot, or empty */
    char last[2 * NAME_SIZE]; /* the name that an indented line goes on with, or empty */
};

static void read_section(struct reader *reader, char *text)
{
    *strchrnul(text, ']') = '\0';
    if (text[1] == '[')
        snprintf(reader->section, NAME_SIZE, "%s#%u.", trim(text + 2), reader->tables++);
    else
        snprintf(reader->section, NAME_SIZE, "%s.", trim(text + 1));
    reader->last[0] = '\0';
}

/* pip's lists take a line for each entry, as TOML's may. */
static void read_more(struct reader *reader, char *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer value = {0};
    const struct asb_preference *old = asb_preferences_find(reader->preferences, reader->last);

    if (!old)
        return;
    asb_buffer_format(&value, "%s%s%s", old->value, old->value[0] ? " " : "", unquote(text));
    asb_preferences_set(reader->preferences, reader->last, asb_buffer_text(&value), reader->path,
                        old->line);
}

static void read_line(struct reader *reader, char *line)
{
    static const char *const urls[] = {"http://*", "https://*", "[\"']http*://*", NULL};
    char *text = trim(line);

    if (strchr("#;", text[0]))
        return;
    if (text[0] == '[') {
        read_section(reader, text);
        return;
    }
    if (text > line && (asb_text_among(text, urls) || !strchr(text, '='))) {
        read_more(reader, text);
        return;
    }
    /* pip also takes "key: value", while npm's keys have colons within them. */
    char *colon = strstr(text, ": ");
    char *sign = strchr(text, '=');
    if (colon && (!sign || colon < sign))
        sign = colon;
    if (!sign)
        return;
    *sign = '\0';
    snprintf(reader->last, sizeof reader->last, "%s%s", reader->section, trim(text));
    drop_quotes(reader->last);
    asb_preferences_set(reader->preferences, reader->last, unquote(trim(sign + 1)), reader->path,
                        reader->line);
}

void asb_preferences_read(struct asb_preferences *preferences, const char *folder, const char *name)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    char path[PATH_MAX];
    struct reader reader = {preferences, path};

    if (!asb_preferences_slurp(preferences, folder, name, &text) ||
        asb_path_join(path, folder, name) < 0)
        return;
    char *rest = text.data + (asb_text_starts(text.data, "\xef\xbb\xbf") ? 3 : 0);
    for (reader.line = 1; rest; reader.line++)
        read_line(&reader, strsep(&rest, "\n"));
}

const struct asb_preference *asb_preferences_find(const struct asb_preferences *preferences,
                                                  const char *pattern)
{
    for (size_t i = preferences->count; i-- > 0;)
        if (fnmatch(pattern, preferences->items[i].name, 0) == 0)
            return &preferences->items[i];
    return NULL;
}

void asb_preferences_release(struct asb_preferences *preferences)
{
    for (size_t i = 0; i < preferences->count; i++)
        release_preference(&preferences->items[i]);
    free(preferences->items);
}

const char *asb_client_folder(const struct asb_policy *policy, const char *variable,
                              const char *usual, char folder[PATH_MAX])
{
    const char *named = getenv(variable);

    return asb_path_join(folder, policy->home, named && named[0] == '/' ? named : usual) < 0
               ? NULL
               : folder;
}

const char *asb_client_prefix(const struct asb_policy *policy, const char *program,
                              char prefix[PATH_MAX])
{
    ASB_AUTO_FREE char *folders = strdup(getenv("PATH") ?: "");
    char path[PATH_MAX];

    for (char *rest = folders; rest;) {
        if (asb_path_join(path, strsep(&rest, ":"), program) < 0 || access(path, X_OK) < 0 ||
            is_foreign(policy, path) || !realpath(path, prefix))
            continue;
        asb_path_cut(prefix);
        asb_path_cut(prefix);
        return prefix;
    }
    return NULL;
}

/* The file may be a program of many megabytes. */
static bool learn_from(struct asb_preferences *preferences, const struct asb_built_in *how,
                       const char *path)
{
    char nearby[REACH + 1] = "";
    struct stat status;
    ASB_AUTO_CLOSE int fd =
        is_foreign(preferences->policy, path) ? -1 : open_regular(path, &status);
    size_t size = fd < 0 ? 0 : (size_t)status.st_size;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (bytes == MAP_FAILED)
        return false;
    const char *near = memmem(bytes, size, how->near, strlen(how->near));
    size_t left = near ? size - (size_t)(near - bytes) : 0;
    if (near)
        memcpy(nearby, near, left < REACH ? left : REACH);
    munmap(bytes, size);
    char *value = strstr(nearby, how->after);
    if (!value)
        return false;
    value += strlen(how->after);
    value[strcspn(value, how->until)] = '\0';
    seal(preferences, path);
    asb_preferences_set(preferences, how->name, value, path, 0);
    return true;
}

static bool learn_below(struct asb_preferences *preferences, const struct asb_built_in *how,
                        const char *folder)
{
    char pattern[PATH_MAX];
    bool learnt = false;

    for (const char *const *file = how->files; folder && !learnt && *file; file++) {
        glob_t found = {0};

        if (asb_path_join(pattern, folder, *file) == 0 && glob(pattern, 0, NULL, &found) == 0)
            for (size_t i = found.gl_pathc; !learnt && i-- > 0;)
                learnt = learn_from(preferences, how, found.gl_pathv[i]);
        globfree(&found);
    }
    return learnt;
}

void asb_preferences_learn(struct asb_preferences *preferences, const struct asb_built_in *how)
{
    /* What PATH finds may be a version manager's shim, or a proxy such as rustup's. */
    static const char *const elsewhere[][3] = {
        {"PYENV_ROOT", ".pyenv", "versions/*"},
        {"RUSTUP_HOME", ".rustup", "toolchains/*"},
        {"ASDF_DATA_DIR", ".asdf", "installs/*/*"},
        {"MISE_DATA_DIR", ".local/share/mise", "installs/*/*"},
        {"VOLTA_HOME", ".volta", "tools/image/node/*"},
        {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "*"},
    };
    const struct asb_policy *policy = preferences->policy;
    char folder[PATH_MAX];
    bool learnt = learn_below(preferences, how, asb_client_prefix(policy, how->program, folder));

    for (size_t i = 0; !learnt && i < ASB_COUNT(elsewhere); i++)
        learnt = asb_client_folder(policy, elsewhere[i][0], elsewhere[i][1], folder) &&
                 asb_path_join(folder, folder, elsewhere[i][2]) == 0 &&
                 learn_below(preferences, how, folder);
    if (!learnt)
        learn_below(preferences, how, "/usr");
}
