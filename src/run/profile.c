#include "run/profile.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "run/environment.h"
#include "run/profile_login.h"
#include "run/profile_project.h"
#include "run/profile_store.h"
#include "run/run.h"

#include <fcntl.h>
#include <string.h>

enum {
    EXCHANGE_MS = 1000
};

struct asb_kept {
    int home; /* the sandbox's */
    struct asb_watch timer;
    size_t count;
    struct part {
        const char *name;
        struct asb_project project;
        struct asb_login login;
    } parts[];
};

int asb_profile_environment(const struct asb_run *run, struct asb_list *environment)
{
    const struct asb_furnishing_list *variables = &run->policy->furnishings->environment;
    int result = 0;

    for (size_t i = 0; result == 0 && i < variables->count; i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer value = {0};
        const struct asb_furnishing *variable = &variables->items[i];

        if (!asb_environment_names_registry(run->policy, variable->name) &&
            asb_expand_variables(&value, variable->texts.items[0], environment->items))
            result =
                asb_buffer_status(&value)
                    ?: asb_environment_set(environment, variable->name, asb_buffer_text(&value));
    }
    return result;
}

/* What is there already was kept, or is a link to the user's own, and stays. */
static int put_file(int home, const struct asb_furnishing *file, char *const *environment)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    for (size_t i = 0; i < file->texts.count; i++) {
        size_t before = text.length;

        if (asb_expand_variables(&text, file->texts.items[i], environment))
            asb_buffer_add_byte(&text, '\n');
        else
            asb_buffer_truncate(&text, before);
    }
    if (text.status < 0 || text.length == 0)
        return text.status;
    ASB_AUTO_CLOSE int folder = asb_home_open_parent(home, file->name);
    if (folder < 0)
        return folder == -ELOOP ? 0 : folder;
    ASB_AUTO_CLOSE int fd =
        openat(folder, asb_path_name(file->name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? 0 : -errno;
    return asb_write_all(fd, text.data, text.length);
}

static void say(struct asb_run *run, const struct part *part, const char *what, int cause)
{
    asb_buffer_format(&run->pointer, "agent-sandbox: the kept home %s %s%s\n", part->name, what,
                      cause < 0 ? strerror(-cause) : "");
}

static void say_cut(struct asb_run *run, const struct part *part)
{
    asb_buffer_format(
        &run->pointer,
        "agent-sandbox: the kept home %s left out what is past %d MB, %d entries or %d "
        "folders deep; 'agent-sandbox profile clear --project %s' empties it\n",
        part->name, ASB_PROJECT_MEGABYTES_MAX, ASB_PROJECT_ENTRIES_MAX, ASB_PROJECT_DEPTH_MAX,
        part->name);
}

static int restore(struct asb_run *run, const struct asb_kept_home *wanted)
{
    struct asb_kept *kept = run->scratch.kept;
    struct part *part = &kept->parts[kept->count++];
    int store = asb_home_open(&run->state, wanted->name);

    *part = (struct part){
        wanted->name,
        {&wanted->project, store < 0 ? store : asb_home_open_project(store, run->place.workspace)},
        {&wanted->login, run->place.workspace, store},
    };
    int result = part->project.store;
    if (result >= 0)
        result = asb_project_restore(&part->project, kept->home);
    if (result > 0)
        say_cut(run, part);
    return result < 0 ? result : asb_login_restore(&part->login, kept->home);
}

static void exchange_logins(struct asb_run *run, void *owner)
{
    struct asb_kept *kept = owner;

    (void)run;
    /* A failure that lasts is told at the end. */
    for (size_t i = 0; i < kept->count; i++)
        if (asb_login_exchange(&kept->parts[i].login, kept->home, false) < 0)
            continue;
    kept->timer.deadline = asb_clock_ms(CLOCK_MONOTONIC) + EXCHANGE_MS;
}

static int open_kept(struct asb_run *run, size_t count)
{
    struct asb_kept *kept = run->scratch.kept =
        calloc(1, sizeof *kept + count * sizeof *kept->parts);

    if (!kept)
        return -ENOMEM;
    kept->timer =
        (struct asb_watch){-1, asb_clock_ms(CLOCK_MONOTONIC) + EXCHANGE_MS, exchange_logins, kept};
    kept->home = asb_open_no_links(run->scratch.claims, "home", O_PATH | O_DIRECTORY, 0);
    if (kept->home < 0)
        return kept->home;
    return count > 0 ? asb_watch_add(&run->watches, &kept->timer) : 0;
}

int asb_profile_furnish(struct asb_run *run, char *const *environment, struct asb_error *error)
{
    const struct asb_furnishings *wanted = run->policy->furnishings;
    size_t count = run->parent ? 0 : wanted->home_count;

    if (run->scratch.kept || count + wanted->files.count == 0)
        return 0;
    int result = open_kept(run, count);
    struct asb_kept *kept = run->scratch.kept;
    for (size_t i = 0; result == 0 && i < count; i++)
        if ((result = restore(run, &wanted->homes[i])) < 0)
            return asb_fail(error, -result,
                            "cannot use the kept home %s: %s; 'agent-sandbox profile clear %s' "
                            "starts it afresh",
                            wanted->homes[i].name,
                            result == -EPROTO ? "it is damaged, or from a later version"
                                              : strerror(-result),
                            wanted->homes[i].name);
    for (size_t i = 0; result == 0 && i < wanted->files.count; i++)
        result = put_file(kept->home, &wanted->files.items[i], environment);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = asb_login_settle(&kept->parts[i].login, kept->home);
    return result < 0 ? asb_fail_system(error, result, "cannot fill the sandbox's home") : 0;
}

void asb_profile_save(struct asb_run *run)
{
    struct asb_kept *kept = run->scratch.kept;

    for (size_t i = 0; kept && i < kept->count; i++) {
        struct part *part = &kept->parts[i];
        int result = asb_login_exchange(&part->login, kept->home, true);

        if (result < 0)
            say(run, part, "could not keep its login: ", result);
        else if (part->login.changed)
            say(run, part, "has changed its login, which every workspace shares", 0);
        part->login.changed = false;
        result = asb_project_save(&part->project, kept->home);
        if (result < 0)
            say(run, part, "could not keep this workspace's files: ", result);
        else if (result > 0)
            say_cut(run, part);
    }
}

void asb_profile_free(struct asb_kept **kept)
{
    struct asb_kept *old = *kept;

    if (!old)
        return;
    for (struct part *part = old->parts; part < old->parts + old->count; part++) {
        asb_close(&part->project.store);
        asb_close(&part->login.store);
        json_decref(part->project.known);
        json_decref(part->login.inside);
        json_decref(part->login.stored);
    }
    asb_close(&old->home);
    free(old);
    *kept = NULL;
}
