#include "run/scratch.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/thread.h"
#include "broker/broker.h"
#include "decide/places.h"
#include "git/home.h"
#include "ledger/journal.h"
#include "ledger/store.h"
#include "run/profile.h"
#include "run/profile_store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define PLACEHOLDER "XXXXXX"

static int sweep_entry(void *state, int live, const struct dirent *entry)
{
    char id[ASB_RUN_ID_SIZE];
    char path[PATH_MAX] = "";
    struct asb_error ignored;
    struct stat status;
    ASB_AUTO_CLOSE int run = asb_store_find(state, entry->d_name, id, &ignored);

    if (run < 0 ? run != -ESRCH : asb_store_is_live(run))
        return 0;
    /* After a reboot the name may be someone else's. */
    if (readlinkat(live, entry->d_name, path, sizeof path - 1) > 0 &&
        asb_text_starts(asb_path_name(path), ASB_SCRATCH_PREFIX) && lstat(path, &status) == 0 &&
        status.st_uid == geteuid() && asb_remove_tree(AT_FDCWD, path) < 0)
        return 0;
    unlinkat(live, entry->d_name, 0);
    return 0;
}

/* The link comes first, so that whenever we die, the next run finds what we made. */
static int make_named(struct asb_scratch *scratch)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    char *name = strchr(scratch->path, '\0') - strlen(PLACEHOLDER);
    unsigned char random[sizeof PLACEHOLDER - 1];

    if (getrandom(random, sizeof random, 0) < 0)
        return -errno;
    for (size_t i = 0; i < sizeof random; i++)
        name[i] = letters[random[i] % strlen(letters)];
    if (symlinkat(scratch->path, scratch->live, scratch->id) < 0)
        return -errno;
    if (mkdir(scratch->path, 0700) == 0)
        return 0;
    int result = -errno;
    unlinkat(scratch->live, scratch->id, 0);
    return result;
}

static int make_top(const char *workspace, struct asb_scratch *scratch)
{
    char *path = scratch->path;
    /* Build caches are large, and /tmp is often in memory. */
    const char *choices[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm"};
    int result = -ENOENT;

    for (size_t i = 0; i < ASB_COUNT(choices); i++) {
        if (!choices[i] || choices[i][0] != '/' || !realpath(choices[i], path) ||
            asb_path_below(path, workspace) ||
            asb_path_join(path, path, ASB_SCRATCH_PREFIX PLACEHOLDER) < 0)
            continue;
        result = make_named(scratch);
        if (result == 0)
            return 0;
    }
    path[0] = '\0';
    return result;
}

int asb_scratch_make(const struct asb_state *state, const char *id, const char *workspace,
                     struct asb_scratch *scratch, struct asb_error *error)
{
    scratch->id = id;
    scratch->live = asb_state_folder(state, "live", error);
    if (scratch->live < 0)
        return scratch->live;
    int result = asb_each_entry(scratch->live, ".", sweep_entry, (void *)state);
    if (result == 0)
        result = make_top(workspace, scratch);
    if (result < 0)
        return asb_fail_system(
            error, result,
            "cannot make a scratch folder in TMPDIR, /var/tmp or /tmp, and note it in %s",
            state->path);

    scratch->present = true;
    scratch->claims = open(scratch->path, O_PATH | O_CLOEXEC);
    if (scratch->claims < 0)
        return asb_fail_system(error, errno, "cannot set up %s", scratch->path);
    return 0;
}

/* One that lies below an earlier link is reached through that, which must not be followed here. */
static int mirror(int home, const char *name, const char *real)
{
    ASB_AUTO_CLOSE int folder = asb_home_open_parent(home, name);

    if (folder < 0)
        return folder == -ELOOP ? 0 : folder;
    return symlinkat(real, folder, asb_path_name(name)) == 0 || errno == EEXIST ? 0 : -errno;
}

struct whole_home {
    int home;
    const char *real;
};

static int mirror_entry(void *context, int folder, const struct dirent *entry)
{
    const struct whole_home *whole = context;
    char real[PATH_MAX];

    (void)folder;
    /* Tools must be able to write their caches. */
    if (strcmp(entry->d_name, ".cache") == 0 || asb_path_join(real, whole->real, entry->d_name) < 0)
        return 0;
    return mirror(whole->home, entry->d_name, real);
}

static int mirror_exposures(int home, const struct asb_survey *survey)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < survey->exposures.count; i++) {
        const struct asb_exposure *exposure = &survey->exposures.items[i];
        const char *name = asb_path_below(exposure->named, survey->layout.home);

        if (name && name[0] != '\0')
            result = mirror(home, name, exposure->real);
        else if (name)
            result = asb_each_entry(AT_FDCWD, exposure->real, mirror_entry,
                                    &(struct whole_home){home, exposure->real});
    }
    return result;
}

int asb_scratch_furnish(const struct asb_scratch *scratch, const struct asb_survey *survey,
                        struct asb_error *error)
{
    char path[PATH_MAX];

    if (mkdirat(scratch->claims, "home", 0700) < 0 || mkdirat(scratch->claims, "tmp", 0700) < 0)
        return asb_fail_system(error, errno, "cannot set up %s", scratch->path);
    int result = asb_path_join(path, scratch->path, "home");
    ASB_AUTO_CLOSE int home =
        result < 0 ? result : asb_open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);

    if (home >= 0 && !survey->layout.app_data &&
        asb_git_home_install(survey->layout.home, home, path, error) < 0)
        return -EIO;
    result = home < 0 ? home : mirror_exposures(home, survey);
    return result < 0 ? asb_fail_system(error, result, "cannot furnish %s", path) : 0;
}

/* A failure shows when the whole is removed. */
static bool remove_part(const struct asb_scratch *scratch, const char *name)
{
    return asb_remove_tree(scratch->claims, name) == 0;
}

static void *remove_home(void *scratch)
{
    remove_part(scratch, "home");
    return NULL;
}

static void remove_all(struct asb_scratch *scratch)
{
    /* Freeing a folder can wait on the disk, so we do our share before we wait for the thread. */
    if (scratch->removing) {
        remove_part(scratch, "tmp");
        remove_part(scratch, ASB_SCRATCH_SHARED);
        pthread_join(scratch->remover, NULL);
        scratch->removing = false;
    }
    /* If it cannot go now, the link stays and a later run tries again. */
    if (scratch->present && asb_remove_tree(AT_FDCWD, scratch->path) == 0)
        unlinkat(scratch->live, scratch->id, 0);
    scratch->present = false;
}

void asb_scratch_start_removal(struct asb_scratch *scratch)
{
    struct statfs disk;

    /* The receipt may need the space, and can be as large as the journal. */
    scratch->removing = fstatfs(scratch->claims, &disk) == 0 &&
                        disk.f_bavail * (uint64_t)disk.f_bsize > ASB_JOURNAL_MAX_BYTES &&
                        asb_thread_start_apart(&scratch->remover, remove_home, scratch) == 0;
    if (!scratch->removing)
        remove_all(scratch);
}

void asb_scratch_release(struct asb_scratch *scratch)
{
    remove_all(scratch);
    asb_profile_free(&scratch->kept);
    asb_close(&scratch->claims);
    asb_close(&scratch->live);
}
