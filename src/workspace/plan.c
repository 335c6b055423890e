#include "workspace/plan.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/map.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

enum {
    REPOSITORY_DEPTH_LIMIT = 64
};

enum likeness {
    UNLIKE,
    A_START, /* what is there now is the beginning of what was stored */
    ALIKE,
};

int asb_undo_plan_set_mode(const struct asb_undo_plan *plan, const char *path, uint32_t mode)
{
    const char *name;
    ASB_AUTO_CLOSE int parent = asb_parent_open(plan->history->workspace, path, &name);
    char by_descriptor[32];

    if (parent < 0)
        return parent;
    /* The workspace may have lost the right to be searched, even for ".". */
    snprintf(by_descriptor, sizeof by_descriptor, "/proc/self/fd/%d", parent);
    int result = name[0] ? fchmodat(parent, name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW)
                         : chmod(by_descriptor, mode & ALLPERMS);
    return result < 0 ? -errno : 0;
}

static bool same_type(const struct asb_saved *left, const struct asb_saved *right)
{
    return (left->mode & S_IFMT) == (right->mode & S_IFMT);
}

static bool has_contents(const struct asb_saved *state)
{
    return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

static bool is_unsaved(const struct asb_saved *first)
{
    if (has_contents(first))
        return !(first->flags & ASB_SAVED_STORED);
    return first->mode && !S_ISDIR(first->mode) && !S_ISFIFO(first->mode);
}

static bool same_metadata(const struct asb_saved *then, const struct asb_saved *now)
{
    return asb_same_file(then, now) && then->size == now->size && then->modified == now->modified;
}

static enum likeness compare_contents(const struct asb_undo_plan *plan, const char *path,
                                      const struct asb_saved *then, const struct asb_saved *now)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer present = {0};

    if (!(then->flags & ASB_SAVED_STORED) || !same_type(then, now) || now->size > then->size ||
        (now->size < then->size && !plan->resumed) ||
        asb_history_read_present(plan->history, path, now, &present) < 0 ||
        present.length > then->size ||
        memcmp(asb_buffer_text(&present), asb_history_bytes(plan->history, then), present.length) !=
            0)
        return UNLIKE;
    return present.length == then->size ? ALIKE : A_START;
}

static bool stages_the_same(const struct asb_history *history, const struct asb_touched *touched)
{
    uint8_t digest[ASB_SHA256_SIZE];

    return (touched->final.flags & ASB_SAVED_INDEX) &&
           asb_saved_index_digest(history->workspace, touched->path, digest) &&
           memcmp(digest, asb_history_bytes(history, &touched->final), sizeof digest) == 0;
}

static bool is_as_left(const struct asb_undo_plan *plan, const struct asb_touched *touched,
                       const struct asb_saved *now)
{
    const struct asb_saved *final = &touched->final;
    /* An undo that was cut short may have unlocked it. */
    uint32_t unlocked = plan->resumed ? S_IRWXU : 0;

    if (final->flags & ASB_SAVED_UNKNOWN)
        return !now->mode || S_ISDIR(now->mode) || now->changed <= plan->history->last_seen;
    if ((now->mode | unlocked) != (final->mode | unlocked))
        return false;
    if (!has_contents(now))
        return true;
    if (final->flags & ASB_SAVED_STORED)
        return compare_contents(plan, touched->path, final, now) == ALIKE;
    /* Adding or removing another name for a file moves its change time too. */
    bool time_counts = final->links == 1 && now->links == 1 && !plan->resumed;
    return (same_metadata(final, now) && (!time_counts || now->changed == final->changed)) ||
           stages_the_same(plan->history, touched);
}

/* Whether an undo that was cut short can have left it so. Going on then destroys nothing. */
static bool is_half_restored(const struct asb_saved *first, const struct asb_saved *now,
                             enum likeness likeness)
{
    if (!now->mode || !same_type(first, now))
        return !now->mode;
    return S_ISLNK(now->mode) ? false : !S_ISREG(now->mode) || likeness != UNLIKE;
}

static void report(struct asb_undo_step *step, enum asb_undo_outcome outcome)
{
    step->kind = ASB_STEP_REPORT;
    step->outcome = outcome;
}

static void judge(const struct asb_undo_plan *plan, const struct asb_touched *touched,
                  struct asb_undo_step *step)
{
    const struct asb_saved *first = &touched->first;
    const struct asb_saved *now = &step->now;
    enum likeness likeness = same_type(first, now) ? ALIKE : UNLIKE;

    if (is_unsaved(first))
        likeness = same_metadata(first, now) ? ALIKE : UNLIKE;
    else if (has_contents(first))
        likeness = compare_contents(plan, touched->path, first, now);
    /* A name that the run linked to another file must become a file of its own again. */
    bool joined = S_ISREG(now->mode) && now->links > first->links && !asb_same_file(first, now);
    step->intact = likeness == ALIKE && asb_same_file(first, now);
    if (likeness == ALIKE && now->mode == first->mode && !joined)
        return;
    if (likeness != ALIKE && is_unsaved(first)) {
        report(step, ASB_UNDO_UNSAVED);
        return;
    }
    step->edited = !is_as_left(plan, touched, now) &&
                   !(plan->resumed && is_half_restored(first, now, likeness));
    step->kind = ASB_STEP_RESTORE;
    step->outcome = first->mode ? ASB_UNDO_RESTORED : ASB_UNDO_REMOVED;
    if (step->edited && !plan->force)
        report(step,
               touched->final.flags & ASB_SAVED_UNKNOWN ? ASB_UNDO_MAYBE_EDITED : ASB_UNDO_EDITED);
}

/* A file too large to save may merely have been renamed, and then its new name is all there is. */
static int spare_only_copies(const struct asb_undo_plan *plan)
{
    const struct asb_history *history = plan->history;
    ASB_AUTO(asb_map_release) struct asb_map lost = {0};

    for (size_t i = 0; i < history->count; i++) {
        const struct asb_saved *first = &history->touched[i].first;

        if (plan->steps[i].outcome == ASB_UNDO_UNSAVED && has_contents(first) &&
            !asb_map_insert(&lost, (uint64_t[]){first->inode, first->born}, 2 * sizeof(uint64_t)))
            return -ENOMEM;
    }
    for (size_t i = 0; i < history->count; i++) {
        struct asb_undo_step *step = &plan->steps[i];

        if (step->kind == ASB_STEP_RESTORE && has_contents(&step->now) &&
            asb_map_find(&lost, (uint64_t[]){step->now.inode, step->now.born},
                         2 * sizeof(uint64_t)))
            report(step, ASB_UNDO_ONLY_COPY);
    }
    return 0;
}

struct search {
    const struct asb_history *history;
    unsigned depth;
    char path[PATH_MAX];
};

/* Returns non-zero for a file that is newer than the run and not the run's, or when in doubt. */
static int find_later_file(void *context, int folder, const struct dirent *entry)
{
    struct search *search = context;
    size_t length = strlen(search->path);
    struct asb_saved state;
    int found = 1;

    if (asb_saved_look(folder, entry->d_name, &state) < 0 ||
        asb_path_join(search->path, search->path, entry->d_name) < 0)
        return 1;
    if (!S_ISDIR(state.mode)) {
        found = state.changed >= search->history->last_seen &&
                !asb_history_find(search->history, search->path, strlen(search->path));
    } else if (search->depth == 0 && strcmp(entry->d_name, "objects") == 0) {
        found = 0;
    } else if (search->depth < REPOSITORY_DEPTH_LIMIT) {
        search->depth++;
        found = asb_each_entry(folder, entry->d_name, find_later_file, search);
        search->depth--;
    }
    search->path[length] = '\0';
    return found;
}

static bool has_later_files(const struct asb_history *history, const char *path, size_t length)
{
    struct search search = {.history = history};

    memcpy(search.path, path, length);
    ASB_AUTO_CLOSE int fd =
        asb_open_no_links(history->workspace, search.path, O_PATH | O_DIRECTORY, 0);
    return fd >= 0 && asb_each_entry(fd, ".", find_later_file, &search) != 0;
}

/* Whether the path `inner`, inside a .git folder, is in the store `name` or a submodule's. */
static bool is_in_store(const char *inner, const char *name)
{
    const char *store = strstr(inner, name);
    const char *references = strstr(inner, "/refs/");

    return store && strchr("/", store[strlen(name)]) && (!references || store < references);
}

/* These say how git behaves, not what the repository holds, and are undone like any other file. */
static bool is_setting(const char *inner)
{
    static const char *const settings[] = {"/config", "/hooks",  "/hooks/*",
                                           "/info",   "/info/*", NULL};

    return asb_text_among(inner, settings);
}

/*
 * References, index and objects only make sense together. Entries `start` to `end` are those below
 * the .git folder whose path is `length` bytes long.
 */
static int judge_repository(struct asb_undo_plan *plan, size_t start, size_t end, size_t length)
{
    const struct asb_history *history = plan->history;
    const struct asb_touched *top = asb_history_find(history, history->touched[start].path, length);
    bool is_new = top && !S_ISDIR(top->first.mode);
    bool used = has_later_files(history, history->touched[start].path, length);
    bool clashes = false;

    for (size_t i = start; i < end; i++) {
        const char *inner = history->touched[i].path + length;

        used |= plan->steps[i].edited;
        clashes |= plan->steps[i].edited && !is_in_store(inner, "/objects") && !is_setting(inner);
    }
    bool left_whole = is_new ? used : clashes && !plan->force;
    for (size_t i = start; i < end; i++) {
        const char *inner = history->touched[i].path + length;
        /* Later commits may build on the run's objects, and only the logs lead back to them. */
        bool needed = (used && !history->touched[i].first.mode && is_in_store(inner, "/objects")) ||
                      (clashes && plan->steps[i].now.mode && is_in_store(inner, "/logs"));

        if (needed || (left_whole && (is_new || !is_setting(inner))))
            plan->steps[i].kind = ASB_STEP_NONE;
    }
    if (left_whole && is_new)
        plan->steps[top - history->touched].kind = ASB_STEP_NONE;
    if (!left_whole)
        return 0;
    return asb_list_format(is_new ? &plan->new_repositories : &plan->repositories, "%.*s",
                           (int)length, history->touched[start].path);
}

static int judge_repositories(struct asb_undo_plan *plan)
{
    const struct asb_history *history = plan->history;
    int result = 0;

    for (size_t start = 0, end; result == 0 && start < history->count; start = end) {
        const char *path = history->touched[start].path;
        size_t length = asb_saved_repository(path);

        end = start + 1;
        if (length == 0 || path[length] != '/')
            continue;
        while (end < history->count && strncmp(history->touched[end].path, path, length + 1) == 0)
            end++;
        result = judge_repository(plan, start, end, length);
    }
    return result;
}

int asb_undo_plan_make(struct asb_undo_plan *plan)
{
    const struct asb_history *history = plan->history;

    for (size_t i = 0; i < history->count; i++) {
        const struct asb_touched *touched = &history->touched[i];
        struct asb_undo_step *step = &plan->steps[i];

        step->failure = -asb_history_look(history, touched->path, &step->now);
        if (step->failure) {
            report(step, ASB_UNDO_FAILED);
            continue;
        }
        if (S_ISDIR(step->now.mode) && (step->now.mode & S_IRWXU) != S_IRWXU)
            step->unlocked =
                asb_undo_plan_set_mode(plan, touched->path, step->now.mode | S_IRWXU) == 0;
        judge(plan, touched, step);
    }
    int result = spare_only_copies(plan);
    return result < 0 ? result : judge_repositories(plan);
}
