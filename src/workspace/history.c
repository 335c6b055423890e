#include "workspace/history.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/map.h"
#include "ledger/journal.h"
#include "workspace/originals.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int map_contents(struct asb_history *history)
{
    ASB_AUTO_CLOSE int fd =
        asb_open_no_links(history->folder, ASB_SAVED_CONTENTS, O_RDONLY | O_NONBLOCK, 0);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);

    if (size <= 0)
        return fd < 0 && fd != -ENOENT ? fd : 0;
    const char *contents = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (contents == MAP_FAILED)
        return -errno;
    history->contents = contents;
    history->contents_size = (size_t)size;
    return 0;
}

/* Contents that are cut short, as after a power failure, count as never stored. */
static void check_bounds(const struct asb_history *history, struct asb_saved *state)
{
    uint64_t size = state->flags & ASB_SAVED_INDEX ? ASB_SHA256_SIZE : state->size;

    if (state->offset > history->contents_size || size > history->contents_size - state->offset ||
        size > (S_ISLNK(state->mode) ? PATH_MAX - 1 : ASB_SAVED_FILE_LIMIT) ||
        ((state->flags & ASB_SAVED_INDEX) && (state->flags & ASB_SAVED_STORED)))
        state->flags &= ~(uint32_t)(ASB_SAVED_STORED | ASB_SAVED_INDEX);
}

struct loader {
    struct asb_history *history;
    struct asb_map paths;
    struct asb_map shared_files; /* from device, inode and birth to an index */
};

static void release_loader(struct loader *loader)
{
    asb_map_release(&loader->paths);
    asb_map_release(&loader->shared_files);
}

/* By the time a file's second name is saved, the run may have changed it through the first. */
static int share_first_state(struct loader *loader, struct asb_touched *touched)
{
    const struct asb_saved *first = &touched->first;
    uint64_t identity[] = {first->device, first->inode, first->born};
    size_t *place = asb_map_find(&loader->shared_files, identity, sizeof identity);

    if (place) {
        touched->first = loader->history->touched[*place].first;
        touched->order = *place;
    } else if (first->links > 1) {
        place = asb_map_insert(&loader->shared_files, identity, sizeof identity);
        if (!place)
            return -ENOMEM;
        *place = touched->order;
    }
    return 0;
}

static int add_touched(struct loader *loader, struct asb_touched *touched, const char *path)
{
    struct asb_history *history = loader->history;

    history->overflowed |= (touched->first.flags & ASB_SAVED_OVERFLOW) != 0;
    if ((touched->first.flags & ASB_SAVED_OVERFLOW) ||
        asb_map_find(&loader->paths, path, strlen(path)))
        return 0;
    check_bounds(history, &touched->first);
    check_bounds(history, &touched->final);
    touched->order = history->count;
    int result = S_ISREG(touched->first.mode) ? share_first_state(loader, touched) : 0;
    if (result < 0)
        return result;
    if (!asb_map_insert(&loader->paths, path, strlen(path)) ||
        asb_array_grow(&history->touched, history->count, sizeof *touched) < 0)
        return -ENOMEM;
    touched->path = strdup(path);
    history->touched[history->count++] = *touched;
    return touched->path ? 0 : -ENOMEM;
}

static int read_states(struct asb_history *history, FILE *firsts, FILE *finals)
{
    ASB_AUTO(release_loader)
    struct loader loader = {history, .shared_files.value_size = sizeof(size_t)};
    struct asb_touched touched = {0};
    char path[PATH_MAX];
    int result = 0;

    while (result == 0 && (result = asb_saved_next(firsts, &touched.first, path)) > 0) {
        if (!finals)
            touched.final = (struct asb_saved){.flags = ASB_SAVED_UNKNOWN};
        else if (fread(&touched.final, sizeof touched.final, 1, finals) != 1)
            return -EBADMSG;
        result = add_touched(&loader, &touched, path);
    }
    return result == 0 && finals && getc(finals) != EOF ? -EBADMSG : result;
}

static void note_activity(struct asb_history *history, int folder, const char *name)
{
    struct asb_saved state;

    if (asb_saved_look(folder, name, &state) == 0 && state.modified > history->last_seen)
        history->last_seen = state.modified;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct asb_touched *)left)->path,
                  ((const struct asb_touched *)right)->path);
}

static int load(struct asb_history *history, int run_folder)
{
    ASB_AUTO(asb_saved_end) FILE *firsts = NULL;
    ASB_AUTO(asb_saved_end) FILE *finals = NULL;

    history->folder =
        asb_open_no_links(run_folder, ASB_ORIGINALS_FOLDER, O_RDONLY | O_DIRECTORY, 0);
    int result = history->folder < 0 ? history->folder
                                     : asb_saved_begin(history->folder, ASB_SAVED_PATHS, &firsts);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    result = asb_saved_begin(history->folder, ASB_SAVED_FINAL, &finals);
    history->finished = result == 0;
    if (result == 0 || result == -ENOENT)
        result = map_contents(history);
    if (result == 0)
        result = read_states(history, firsts, finals);
    if (result < 0 || history->count == 0)
        return result;
    qsort(history->touched, history->count, sizeof *history->touched, compare_paths);
    note_activity(history, history->folder, finals ? ASB_SAVED_FINAL : ASB_SAVED_PATHS);
    if (!finals)
        note_activity(history, run_folder, ASB_JOURNAL_FILE);
    return 0;
}

int asb_history_load(struct asb_history *history, int run_folder, const char *workspace,
                     struct asb_error *error)
{
    int result = load(history, run_folder);

    if (result == -EBADMSG)
        return asb_fail(error, EBADMSG,
                        "the run's saved originals are damaged, or from another version");
    if (result < 0)
        return asb_fail_system(error, result, "cannot read the run's saved originals");
    history->workspace_path = workspace;
    history->workspace = asb_open_no_links(AT_FDCWD, workspace, O_PATH | O_DIRECTORY, 0);
    return 0;
}

const struct asb_touched *asb_history_find(const struct asb_history *history, const char *path,
                                           size_t length)
{
    char wanted[PATH_MAX];

    if (length >= sizeof wanted || history->count == 0)
        return NULL;
    *(char *)mempcpy(wanted, path, length) = '\0';
    return bsearch(&(struct asb_touched){wanted}, history->touched, history->count,
                   sizeof *history->touched, compare_paths);
}

const char *asb_history_bytes(const struct asb_history *history, const struct asb_saved *state)
{
    return history->contents ? history->contents + state->offset : "";
}

int asb_history_look(const struct asb_history *history, const char *path, struct asb_saved *state)
{
    const char *name;
    ASB_AUTO_CLOSE int parent = asb_parent_open(history->workspace, path, &name);

    return asb_saved_look(parent, name, state);
}

int asb_history_read_present(const struct asb_history *history, const char *path,
                             const struct asb_saved *state, struct asb_buffer *out)
{
    const char *name;
    ASB_AUTO_CLOSE int parent = asb_parent_open(history->workspace, path, &name);
    char target[PATH_MAX];

    asb_buffer_truncate(out, 0);
    if (parent < 0 || state->size > ASB_SAVED_FILE_LIMIT)
        return parent < 0 ? parent : -EFBIG;
    if (S_ISLNK(state->mode)) {
        ssize_t length = readlinkat(parent, name, target, sizeof target);

        if (length < 0)
            return -errno;
        asb_buffer_add(out, target, (size_t)length);
        return asb_buffer_status(out);
    }
    if (!asb_buffer_reserve(out, state->size) || state->size == 0)
        return asb_buffer_status(out);
    ASB_AUTO_CLOSE int fd = asb_saved_open(parent, name, O_RDONLY, state);
    return fd < 0 ? fd : asb_read_all(fd, out);
}

void asb_history_release(struct asb_history *history)
{
    for (size_t i = 0; i < history->count; i++)
        free(history->touched[i].path);
    free(history->touched);
    if (history->contents)
        munmap((char *)history->contents, history->contents_size);
    asb_close(&history->folder);
    asb_close(&history->workspace);
    *history = (struct asb_history)ASB_HISTORY_INIT;
}
