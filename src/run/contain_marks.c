#include "run/contain_marks.h"

#include "authority/lifetime.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "crypto/sha256.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define FOLDER "contained"
#define FORMAT "agent-sandbox.containment/1"

struct file_name {
    char text[96];
};

/* The name alone puts a mark in force, so no damage to its contents can lift it. */
static struct file_name file_of(enum asb_response measure, const char *agent, size_t length)
{
    struct file_name name;
    struct asb_sha256 hash;
    char hex[ASB_SHA256_HEX_SIZE];

    asb_sha256_start(&hash);
    for (size_t i = 0; i < length; i++)
        asb_sha256_add(&hash, &(char){(char)tolower((unsigned char)agent[i])}, 1);
    asb_sha256_finish_hex(&hash, hex);
    snprintf(name.text, sizeof name.text, "%s-%s", asb_response_name(measure), hex);
    return name;
}

static int sync_folder(int folder)
{
    ASB_AUTO_CLOSE int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

int asb_mark_set(const struct asb_state *state, enum asb_response measure, const char *agent,
                 const char *reason, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO_CLOSE int folder = asb_state_folder(state, FOLDER, error);
    char moment[ASB_MOMENT_SIZE];

    if (folder < 0)
        return folder;
    ASB_AUTO_CLOSE int file = asb_open_no_links(folder, file_of(measure, agent, strlen(agent)).text,
                                                O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file == -EEXIST)
        return 1;
    asb_json_raw(&text, NULL, "{");
    asb_json_text(&text, "format", FORMAT);
    asb_json_text(&text, "agent", agent);
    asb_json_text(&text, "measure", asb_response_name(measure));
    asb_json_text(&text, "since", asb_moment_text(time(NULL), moment));
    asb_json_text(&text, "reason", reason);
    asb_buffer_add_text(&text, "}\n");

    int result = file < 0 ? file : asb_write_all(file, text.data, text.length);
    if (result == 0)
        result = fsync(file) < 0 ? -errno : sync_folder(folder);
    if (result == 0)
        result = sync_folder(state->fd);
    return result < 0 ? asb_fail_system(error, result, "cannot mark %s in %s", agent, state->path)
                      : 0;
}

int asb_mark_clear(const struct asb_state *state, enum asb_response measure, const char *agent,
                   struct asb_error *error)
{
    ASB_AUTO_CLOSE int folder = asb_state_folder(state, FOLDER, error);

    if (folder < 0)
        return folder;
    int result = unlinkat(folder, file_of(measure, agent, strlen(agent)).text, 0) < 0
                     ? -errno
                     : sync_folder(folder);
    if (result == -ENOENT)
        return 1;
    return result < 0 ? asb_fail_system(error, result, "cannot release %s", agent) : 0;
}

static bool is_marked(int folder, enum asb_response measure, const char *start, const char *end,
                      char agent[PATH_MAX])
{
    struct file_name name = file_of(measure, start, (size_t)(end - start));

    snprintf(agent, PATH_MAX, "%.*s", (int)(end - start), start);
    return fstatat(folder, name.text, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0 ||
           errno != ENOENT;
}

bool asb_mark_covers(const struct asb_state *state, enum asb_response measure, const char *lineage,
                     char agent[PATH_MAX])
{
    ASB_AUTO_CLOSE int folder = openat(state->fd, FOLDER, O_PATH | O_CLOEXEC);

    if (folder < 0 && errno == ENOENT)
        return false;
    for (const char *name = lineage;; name = strchr(name, '/') + 1) {
        const char *end = strchrnul(name, '/');

        if (is_marked(folder, measure, name, end, agent) ||
            (name != lineage && is_marked(folder, measure, lineage, end, agent)))
            return true;
        if (*end == '\0')
            return false;
    }
}

static int add_mark(void *marks, int folder, const struct dirent *entry)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = 64 << 10};
    int result = asb_read_file(folder, entry->d_name, &text);

    if (result < 0)
        return result == -ENOENT ? 0 : result;
    return asb_list_add(marks, asb_buffer_text(&text));
}

int asb_marks_list(const struct asb_state *state, struct asb_list *marks, struct asb_error *error)
{
    int result = asb_each_entry(state->fd, FOLDER, add_mark, marks);

    asb_list_sort(marks);
    if (result < 0 && result != -ENOENT)
        return asb_fail_system(error, result, "cannot list what is contained in %s", state->path);
    return 0;
}
