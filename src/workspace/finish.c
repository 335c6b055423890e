/* Recording how a run left each path that it touched. Memory does not grow with their number. */
#include "workspace/originals.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "workspace/saved.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define UNFINISHED ASB_SAVED_FINAL ".part"

struct finisher {
    int folder;
    const struct asb_changes *changes;
    int contents;
    FILE *final;
    struct asb_parent parent;
};

static void release_finisher(struct finisher *finisher)
{
    asb_close(&finisher->contents);
    asb_parent_release(&finisher->parent);
    asb_saved_end(&finisher->final);
}

static int compare_with_item(const void *path, const void *item)
{
    return strcmp(path, *(char *const *)item);
}

static bool is_listed(const struct asb_list *list, const char *path)
{
    return list->count > 0 &&
           bsearch(path, list->items, list->count, sizeof *list->items, compare_with_item);
}

static bool is_among(const struct asb_changes *changes, const char *path)
{
    return is_listed(&changes->added, path) || is_listed(&changes->modified, path) ||
           is_listed(&changes->deleted, path);
}

/* A folder that the snapshot could not enter is listed, with its slash, for all that it holds. */
static bool is_shown(const struct asb_changes *changes, const char *path)
{
    char folder[PATH_MAX];

    for (const char *slash = path; (slash = strchr(slash, '/'));) {
        *(char *)mempcpy(folder, path, (size_t)(++slash - path)) = '\0';
        if (is_among(changes, folder))
            return asb_saved_repository(path) == 0;
    }
    return is_among(changes, path);
}

static int store_index_digest(const struct finisher *finisher, const char *path,
                              struct asb_saved *state)
{
    uint8_t digest[ASB_SHA256_SIZE];

    if (!S_ISREG(state->mode) || !asb_saved_index_digest(finisher->parent.workspace, path, digest))
        return 0;
    off_t offset = lseek(finisher->contents, 0, SEEK_END);
    if (offset < 0)
        return -errno;
    state->flags |= ASB_SAVED_INDEX;
    state->offset = (uint64_t)offset;
    return asb_write_all(finisher->contents, digest, sizeof digest);
}

static int record_final(struct finisher *finisher, const char *path)
{
    const char *name = asb_parent_enter(&finisher->parent, path);
    struct asb_saved state;
    int result;

    if (asb_saved_look(finisher->parent.fd, name, &state) < 0)
        state.flags |= ASB_SAVED_UNKNOWN;
    if (is_shown(finisher->changes, path)) {
        state.flags |= ASB_SAVED_SHOWN;
        result = asb_saved_store(finisher->parent.fd, name, finisher->contents,
                                 2 * ASB_SAVED_TOTAL_LIMIT, &state);
    } else {
        result = store_index_digest(finisher, path, &state);
    }
    if (result == 0 && fwrite(&state, sizeof state, 1, finisher->final) != 1)
        return -errno;
    return result;
}

static int record_touched(struct finisher *finisher)
{
    ASB_AUTO(asb_saved_end) FILE *file = NULL;
    struct asb_saved state;
    char path[PATH_MAX];
    int result = asb_saved_begin(finisher->folder, ASB_SAVED_PATHS, &file);

    while (result == 0 && (result = asb_saved_next(file, &state, path)) > 0)
        result = record_final(finisher, path);
    return result;
}

static int finish(struct finisher *finisher)
{
    finisher->contents = asb_open_no_links(finisher->folder, ASB_SAVED_CONTENTS, O_WRONLY, 0);
    if (finisher->contents < 0)
        return finisher->contents;
    int fd = asb_open_no_links(finisher->folder, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0)
        return fd;
    finisher->final = fdopen(fd, "w");
    if (!finisher->final) {
        close(fd);
        return -ENOMEM;
    }
    int result = fputs(ASB_SAVED_MAGIC, finisher->final) < 0 ? -errno : record_touched(finisher);
    if (result == 0 &&
        (fflush(finisher->final) != 0 ||
         renameat(finisher->folder, UNFINISHED, finisher->folder, ASB_SAVED_FINAL) < 0))
        return -errno;
    return result;
}

int asb_originals_finish(int run_folder, int workspace, const struct asb_changes *changes,
                         struct asb_error *error)
{
    if (faccessat(run_folder, ASB_ORIGINALS_FOLDER "/" ASB_SAVED_PATHS, F_OK, 0) < 0 &&
        errno == ENOENT)
        return 0;
    ASB_AUTO_CLOSE int folder =
        asb_open_no_links(run_folder, ASB_ORIGINALS_FOLDER, O_PATH | O_DIRECTORY, 0);
    ASB_AUTO(release_finisher)
    struct finisher finisher = {
        .folder = folder,
        .changes = changes,
        .contents = -1,
        .parent = {workspace, -1},
    };
    int result = folder < 0 ? folder : finish(&finisher);

    return result < 0 ? asb_fail_system(error, result, "cannot record the run's changes") : 0;
}
