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

/* Whether `line` starts as one of the file's does up to a variable, and so may be out of date. */
static bool is_variable_line(const struct asb_furnishing *file, const char *line)
{
    for (size_t i = 0; i < file->texts.count; i++) {
        const char *text = file->texts.items[i];
        const char *variable = strstr(text, "${");

        if (variable && variable > text && strncmp(line, text, (size_t)(variable - text)) == 0)
            return true;
    }
    return false;
}

/* A file that was kept stays as it is, but for the lines that have variables. */
static int put_file(int home, const struct asb_furnishing *file, char *const *environment)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer old = {0};
    ASB_AUTO_CLOSE int kept = asb_home_open_file(home, file->name);

    /* A link leads to the user's own, which the policy names. */
    if (kept < 0 && kept != -ENOENT)
        return 0;
    int result = kept < 0 ? 0 : asb_read_all(kept, &old);
    for (size_t i = 0; i < file->texts.count; i++) {
        size_t before = text.length;

        if ((kept < 0 || is_variable_line(file, file->texts.items[i])) &&
            asb_expand_variables(&text, file->texts.items[i], environment))
            asb_buffer_add_byte(&text, '\n');
        else
            asb_buffer_truncate(&text, before);
    }
    for (size_t at = 0, length; at < old.length; at += length) {
        const char *end = memchr(old.data + at, '\n', old.length - at);

        length = end ? (size_t)(end + 1 - old.data) - at : old.length - at;
        if (!is_variable_line(file, old.data + at))
            asb_buffer_add(&text, old.data + at, length);
    }
    if (result < 0 || text.status < 0 || text.length + old.length == 0)
        return result ?: text.status;
    ASB_AUTO_CLOSE int folder = asb_home_open_parent(home, file->name);
    return folder < 0 ? folder
                      : asb_replace_file(folder, asb_path_name(file->name), asb_buffer_text(&text),
                                         text.length, 0600);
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
    return result < 0 ? result : asb_login_strip(&part->login, kept->home);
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

static int fail_home(const char *name, int cause, struct asb_error *error)
{
    return asb_fail(
        error, -cause,
        "cannot use the kept home %s: %s; 'agent-sandbox profile clear %s' starts it afresh", name,
        cause == -EPROTO ? "it is damaged, or from a later version" : strerror(-cause), name);
}

int asb_profile_furnish(struct asb_run *run, char *const *environment, struct asb_error *error)
{
    const struct asb_furnishings *wanted = run->policy->furnishings;
    size_t count = run->parent ? 0 : wanted->home_count;

    if (run->scratch.kept || count + wanted->files.count == 0)
        return 0;
    int result = open_kept(run, count);
    struct asb_kept *kept = run->scratch.kept;
    for (size_t i = 0; result == 0 && i < count; i++) {
        result = restore(run, &wanted->homes[i]);
        if (result < 0)
            return fail_home(wanted->homes[i].name, result, error);
    }
    for (size_t i = 0; result == 0 && i < wanted->files.count; i++)
        result = put_file(kept->home, &wanted->files.items[i], environment);
    for (size_t i = 0; result == 0 && i < count; i++) {
        result = asb_login_restore(&kept->parts[i].login, kept->home);
        if (result < 0)
            return fail_home(wanted->homes[i].name, result, error);
    }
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
