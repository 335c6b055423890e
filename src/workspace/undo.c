/* Carrying out a plan. Every step leaves a state that the next plan knows for half restored. */
#include "workspace/undo.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "workspace/plan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

struct undo {
    struct asb_undo_plan plan;
    const char **sound_names; /* by `order`: a name under which that file is as at first */
};

/* One entry of the history, with its folder open. */
struct job {
    struct undo *undo;
    const struct asb_touched *touched;
    struct asb_undo_step *step;
    int parent;
    const char *name;
};

static void release_undo(struct undo *undo)
{
    free(undo->plan.steps);
    free(undo->sound_names);
    asb_list_release(&undo->plan.repositories);
    asb_list_release(&undo->plan.new_repositories);
}

static int checked(int result)
{
    return result < 0 ? -errno : 0;
}

/* Only root can give a file away. Set-id bits must not pass to another owner. */
static uint32_t restore_owner(int folder, const char *name, const struct asb_saved *first)
{
    bool owned = fchownat(folder, name, first->owner, first->group,
                          AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;

    return first->mode & (owned ? ALLPERMS : ALLPERMS & ~(S_ISUID | S_ISGID));
}

static int fill_file(const struct job *job, int fd)
{
    const struct asb_saved *first = &job->touched->first;
    int result = asb_write_all(fd, asb_history_bytes(job->undo->plan.history, first), first->size);

    if (result == 0)
        result = checked(fchmod(fd, restore_owner(fd, "", first)));
    if (result == 0)
        job->undo->sound_names[job->touched->order] = job->touched->path;
    return result;
}

/* Writing into the same file keeps its attributes. */
static int rewrite(const struct job *job)
{
    const struct asb_saved *now = &job->step->now;
    int result = 0;

    if (!(now->mode & S_IWUSR))
        result = checked(fchmodat(job->parent, job->name, (now->mode & ALLPERMS) | S_IWUSR,
                                  AT_SYMLINK_NOFOLLOW));
    ASB_AUTO_CLOSE int fd =
        result < 0 ? result : asb_saved_open(job->parent, job->name, O_WRONLY, now);
    if (fd < 0)
        return fd;
    return ftruncate(fd, 0) < 0 ? -errno : fill_file(job, fd);
}

/* Restores what can stay in place, and removes the rest. Folders have been emptied by now. */
static int clear(const struct job *job)
{
    const struct asb_saved *first = &job->touched->first;
    struct asb_undo_step *step = job->step;

    if (!step->now.mode || (S_ISDIR(step->now.mode) && S_ISDIR(first->mode)))
        return 0;
    if (step->intact)
        return checked(
            fchmodat(job->parent, job->name, first->mode & ALLPERMS, AT_SYMLINK_NOFOLLOW));
    if (S_ISREG(first->mode) && asb_same_file(first, &step->now)) {
        int result = rewrite(job);

        if (result != -ETXTBSY)
            return result;
    }
    if (unlinkat(job->parent, job->name, S_ISDIR(step->now.mode) ? AT_REMOVEDIR : 0) == 0) {
        step->now.mode = 0;
        step->unlocked = false;
    } else if (errno == ENOTEMPTY && !first->mode) {
        step->kind = asb_saved_repository(job->touched->path) ? ASB_STEP_NONE : ASB_STEP_REPORT;
        step->outcome = ASB_UNDO_NOT_EMPTY;
    } else {
        return -errno;
    }
    return 0;
}

static bool link_to_sound_name(const struct job *job)
{
    const char *path = job->undo->sound_names[job->touched->order];
    const char *name;

    if (!path)
        return false;
    ASB_AUTO_CLOSE int parent = asb_parent_open(job->undo->plan.history->workspace, path, &name);
    return parent >= 0 && linkat(parent, name, job->parent, job->name, 0) == 0;
}

static int create_file(const struct job *job)
{
    if (link_to_sound_name(job))
        return 0;
    ASB_AUTO_CLOSE int fd =
        asb_open_no_links(job->parent, job->name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return fd < 0 ? fd : fill_file(job, fd);
}

static int create(const struct job *job)
{
    const struct asb_saved *first = &job->touched->first;
    char target[PATH_MAX];
    int result;

    if (S_ISREG(first->mode))
        return create_file(job);
    if (S_ISLNK(first->mode)) {
        *(char *)mempcpy(target, asb_history_bytes(job->undo->plan.history, first), first->size) =
            '\0';
        result = checked(symlinkat(target, job->parent, job->name));
    } else if (S_ISDIR(first->mode)) {
        result = checked(mkdirat(job->parent, job->name, S_IRWXU));
    } else {
        result = checked(mkfifoat(job->parent, job->name, S_IRUSR | S_IWUSR));
    }
    if (result < 0)
        return result;
    uint32_t mode = restore_owner(job->parent, job->name, first);
    return S_ISFIFO(first->mode)
               ? checked(fchmodat(job->parent, job->name, mode, AT_SYMLINK_NOFOLLOW))
               : 0;
}

/* As asb_parent_open(), making the folders that have gone since the run. */
static int make_parent(int workspace, const char *path, const char **name)
{
    char partial[PATH_MAX];
    int parent = asb_parent_open(workspace, path, name);

    if (parent != -ENOENT)
        return parent;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *(char *)mempcpy(partial, path, (size_t)(slash - path)) = '\0';
        ASB_AUTO_CLOSE int above = asb_parent_open(workspace, partial, name);
        if (above < 0)
            return above;
        if (mkdirat(above, *name, ACCESSPERMS) < 0 && errno != EEXIST)
            return -errno;
    }
    return asb_parent_open(workspace, path, name);
}

static void note_result(struct asb_undo_step *step, int result)
{
    if (result < 0) {
        step->kind = ASB_STEP_REPORT;
        step->outcome = ASB_UNDO_FAILED;
        step->failure = -result;
    }
}

static void run_job(struct undo *undo, size_t index, int (*work)(const struct job *job))
{
    const struct asb_history *history = undo->plan.history;
    struct job job = {undo, &history->touched[index], &undo->plan.steps[index]};

    job.parent = make_parent(history->workspace, job.touched->path, &job.name);
    note_result(job.step, job.parent < 0 ? job.parent : work(&job));
    asb_close(&job.parent);
}

static void carry_out(struct undo *undo)
{
    const struct asb_history *history = undo->plan.history;
    struct asb_undo_step *steps = undo->plan.steps;

    for (size_t i = history->count; i-- > 0;) {
        const struct asb_touched *touched = &history->touched[i];

        if (steps[i].kind == ASB_STEP_RESTORE && steps[i].now.mode)
            run_job(undo, i, clear);
        if (steps[i].intact && steps[i].kind != ASB_STEP_REPORT)
            undo->sound_names[touched->order] = touched->path;
    }
    for (size_t i = 0; i < history->count; i++)
        if (steps[i].kind == ASB_STEP_RESTORE && !steps[i].now.mode &&
            history->touched[i].first.mode)
            run_job(undo, i, create);
}

/* Last, and from the inside out, since a folder's mode may shut us out of it. */
static void set_folder_modes(const struct asb_undo_plan *plan, bool carried_out)
{
    for (size_t i = plan->history->count; i-- > 0;) {
        const struct asb_touched *touched = &plan->history->touched[i];
        struct asb_undo_step *step = &plan->steps[i];

        if (carried_out && step->kind == ASB_STEP_RESTORE && S_ISDIR(touched->first.mode))
            note_result(step, asb_undo_plan_set_mode(plan, touched->path, touched->first.mode));
        else if (step->unlocked)
            note_result(step, asb_undo_plan_set_mode(plan, touched->path, step->now.mode));
    }
}

static void report(const struct asb_undo_plan *plan, asb_undo_visitor *visit, void *context)
{
    for (size_t i = 0; i < plan->history->count; i++)
        if (plan->steps[i].kind != ASB_STEP_NONE)
            visit(context, plan->history->touched[i].path, plan->steps[i].outcome,
                  plan->steps[i].failure);
    for (size_t i = 0; i < plan->repositories.count; i++)
        visit(context, plan->repositories.items[i], ASB_UNDO_REPOSITORY, 0);
    for (size_t i = 0; i < plan->new_repositories.count; i++)
        visit(context, plan->new_repositories.items[i], ASB_UNDO_NEW_REPOSITORY, 0);
}

static bool any_failed(const struct asb_undo_plan *plan)
{
    for (size_t i = 0; i < plan->history->count; i++)
        if (plan->steps[i].failure != 0)
            return true;
    return false;
}

static int begin(struct undo *undo, struct asb_error *error)
{
    const struct asb_history *history = undo->plan.history;

    if (history->workspace < 0)
        return asb_fail_system(error, history->workspace, "cannot open the run's workspace %s",
                               history->workspace_path);
    if (flock(history->folder, LOCK_EX | LOCK_NB) < 0)
        return asb_fail_system(error, errno, "another undo of this run is under way");
    undo->plan.steps = calloc(history->count, sizeof *undo->plan.steps);
    undo->sound_names = calloc(history->count, sizeof *undo->sound_names);
    if (!undo->plan.steps || !undo->sound_names)
        return asb_fail_system(error, ENOMEM, "cannot undo");
    int result = checked(mknodat(history->folder, ASB_SAVED_UNDOING, S_IFREG | 0600, 0));
    undo->plan.resumed = result == -EEXIST;
    if (result < 0 && !undo->plan.resumed)
        return asb_fail_system(error, result, "cannot write to the run's folder");
    return 0;
}

int asb_history_undo(const struct asb_history *history, bool force, asb_undo_visitor *visit,
                     void *context, struct asb_error *error)
{
    ASB_AUTO(release_undo) struct undo undo = {.plan = {.history = history, .force = force}};

    if (history->count == 0)
        return 0;
    int result = begin(&undo, error);
    if (result < 0)
        return result;
    result = asb_undo_plan_make(&undo.plan);
    if (result == 0)
        carry_out(&undo);
    set_folder_modes(&undo.plan, result == 0);
    if (result < 0)
        return asb_fail_system(error, result, "cannot undo");
    /* A full disk leaves things half restored, just as a crash does. */
    if (!any_failed(&undo.plan))
        unlinkat(history->folder, ASB_SAVED_UNDOING, 0);
    report(&undo.plan, visit, context);
    return 0;
}
