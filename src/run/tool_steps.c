#include "run/tool_steps.h"

#include "base/clock.h"
#include "base/effort.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "decide/app_reach.h"
#include "decide/firewall_rules.h"
#include "decide/places.h"
#include "decide/query.h"
#include "decide/rules.h"
#include "decide/verdicts.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WILDCARDS "*?["

enum {
    LINKS_MAX = 40, /* as in the kernel */
    STEPS_MAX = 4 * ASB_TOOL_DEEDS_MAX,
    ENTRIES_MAX = 200000, /* looked at for all of a call's globs */
};

struct maker {
    struct asb_tool_steps *steps;
    const struct asb_context *context;
    const struct asb_tool_site *site;
    const struct asb_deed *deed;
    size_t entries;
};

static int add_step(const struct maker *maker, struct asb_action action)
{
    struct asb_tool_steps *steps = maker->steps;
    const struct asb_deed *deed = maker->deed;

    if (steps->is_app && deed && deed->kind == ASB_DEED_COMMAND)
        return 0;
    if (steps->is_app && deed)
        action.facts |= ASB_FACT_ALIAS;
    if (steps->count == STEPS_MAX)
        return -E2BIG;
    if (asb_array_grow(&steps->items, steps->count, sizeof *steps->items) < 0)
        return -ENOMEM;
    struct asb_tool_step *step = &steps->items[steps->count++];
    int result = asb_list_add(&step->names, action.target);

    for (const char *const *alias = action.aliases; result == 0 && alias && *alias; alias++)
        result = asb_list_add(&step->names, *alias);
    if (result < 0)
        return result;
    step->action = action;
    step->action.target = step->names.items[0];
    step->action.aliases =
        step->names.count > 1 ? (const char *const *)step->names.items + 1 : NULL;
    step->named = step->names.items[step->names.count - 1];
    step->command = deed && deed->kind == ASB_DEED_COMMAND ? deed : NULL;
    step->argv = deed ? (const char *const *)deed->argv.items : NULL;
    return 0;
}

/* Takes one step from `real`, which has `*length` bytes, and none if it is the root. */
static int step_into(char real[PATH_MAX], size_t *length, const char *name)
{
    size_t size = strlen(name);

    if (strcmp(name, "..") == 0) {
        while (*length > 0 && real[--*length] != '/')
            continue;
    } else if (size > 0 && strcmp(name, ".") != 0) {
        if (*length + 1 + size >= PATH_MAX)
            return -ENAMETOOLONG;
        real[(*length)++] = '/';
        *length = (size_t)((char *)mempcpy(real + *length, name, size) - real);
    }
    real[*length] = '\0';
    return asb_effort_is_spent(ASB_EFFORT_ATTEMPT + size) ? -ETIME : 0;
}

/*
 * Like realpath(3), but the end need not exist. A process's links in /proc would lead where they do
 * for us and not for the tool, so a path that enters one's folder stays there. The sandbox picks
 * these paths, so unlike base/way.h this takes linear time, and asks nothing below what is missing.
 */
static int follow_links(const char *path, char real[PATH_MAX])
{
    char pending[PATH_MAX];
    char target[PATH_MAX];
    size_t length = 0;
    size_t absent = PATH_MAX; /* the length of a part of `real` below which nothing can be */
    int followed = 0;
    int result = asb_path_join(pending, path, "");

    real[0] = '\0';
    for (char *rest = pending; result == 0 && rest;) {
        const char *name = strsep(&rest, "/");
        bool in_proc =
            length > 6 && asb_text_starts(real, "/proc/") && strspn(real + 6, "0123456789");

        if (strcmp(real, "/proc") == 0 && asb_text_ends(name, "self"))
            name = "0";
        result = step_into(real, &length, in_proc && strcmp(name, "..") == 0 ? "root" : name);
        absent = length < absent ? PATH_MAX : absent;
        if (result < 0 || in_proc || length == 0 || length >= absent)
            continue;
        if (asb_effort_is_spent(ASB_EFFORT_STEP + length * ASB_EFFORT_ATTEMPT))
            return -ETIME;
        ssize_t size = readlink(real, target, sizeof target - 1);
        absent = size < 0 && (errno == ENOENT || errno == ENOTDIR) ? length : PATH_MAX;
        if (size < 0)
            continue;
        if (++followed > LINKS_MAX)
            return -ELOOP;
        target[size] = '\0';
        if (target[0] == '/')
            length = 0;
        result = step_into(real, &length, "..")
                     ?: asb_path_join(target, target, rest ? rest + strspn(rest, "/") : "");
        stpcpy(pending, target);
        rest = pending;
    }
    if (length == 0)
        stpcpy(real, "/");
    return result;
}

static bool is_fresh(const struct asb_tool_site *site, const char *entry)
{
    struct statx status;

    if (statx(AT_FDCWD, entry, AT_SYMLINK_NOFOLLOW, STATX_UID | STATX_BTIME, &status) < 0)
        return errno == ENOENT;
    return site->since > 0 && status.stx_uid == geteuid() && (status.stx_mask & STATX_BTIME) &&
           status.stx_btime.tv_sec * 1000 + status.stx_btime.tv_nsec / 1000000 >= site->since;
}

static bool is_own(const struct maker *maker, const char *path)
{
    const struct asb_tool_site *site = maker->site;
    const struct asb_layout *layout = maker->context->layout;

    if (asb_path_below(path, layout->workspace))
        return false;
    for (size_t i = 0; site->own && i < site->own->count; i++)
        if (asb_path_below(path, site->own->items[i]))
            return true;
    for (const char *const *folder = asb_shared_folders(); *folder; folder++) {
        const char *rest = asb_path_below(path, *folder);
        char entry[PATH_MAX];

        if (!rest || !rest[0])
            continue;
        *(char *)mempcpy(entry, path, (size_t)(strchrnul(rest, '/') - path)) = '\0';
        return !asb_path_below(layout->workspace, entry) && !asb_path_below(layout->home, entry) &&
               (site->confined || is_fresh(site, entry));
    }
    return false;
}

/* Whether not even its first folder exists, as with the "/v1/users" of a web service. */
static bool is_foreign(const char *path)
{
    char top[PATH_MAX];

    *(char *)mempcpy(top, path, (size_t)(strchrnul(path + 1, '/') - path)) = '\0';
    return path[1] == '\0' || (access(top, F_OK) < 0 && errno == ENOENT);
}

/* A sandbox would refuse it in silence, and the program carry on. Here it could only stop it all.
 */
static bool is_trifle(const struct asb_context *context, const struct asb_action *action)
{
    static const char *const portals[] = {"/proc/*/root*", "/proc/*/cwd*", "/proc/*/fd/*", NULL};
    struct asb_decision decision = asb_decide(context, action);

    if (decision.verdict != ASB_VERDICT_DENY || decision.finding != ASB_FINDING_NONE)
        return false;
    if (strcmp(decision.rule, ASB_RULE_HOST) == 0)
        return !asb_text_among(action->target, portals);
    return asb_decision_is_unlisted(&decision) &&
           !asb_firewall_is_secret(context->layout, action->target);
}

/* Adds a step only if what lies below the name, or would, is guarded. */
static int add_displacement(const struct maker *maker, struct asb_action action)
{
    struct asb_action flat = action;

    action.facts |= ASB_FACT_LINK | ASB_FACT_ALIAS;
    struct asb_decision decision = asb_decide(maker->context, &action);

    /* Our own files guard the folders above them only against what is no folder. */
    flat.facts = action.facts & ~ASB_FACT_FOLDER;
    struct asb_decision fixed = asb_decide(maker->context, &flat);

    if (fixed.verdict == ASB_VERDICT_DENY && asb_text_starts(fixed.rule, "builtin."))
        return add_step(maker, flat);
    return decision.verdict == ASB_VERDICT_DENY ? add_step(maker, action) : 0;
}

static int add_file(const struct maker *maker, const char *path, unsigned traits)
{
    bool writes = maker->deed->kind == ASB_DEED_WRITE;
    bool in_shell = traits & ASB_DEED_IN_SHELL;
    char named[PATH_MAX];
    char real[PATH_MAX];
    const char *aliases[] = {named, NULL};
    struct asb_action action = {writes ? ASB_ACTION_FILE_WRITE : ASB_ACTION_FILE_READ, real,
                                .time = asb_clock_ms(CLOCK_REALTIME)};
    struct stat status;
    int result = follow_links(path, real);

    if (result < 0)
        return result;
    bool exists = lstat(real, &status) == 0;
    if (exists ? traits & ASB_DEED_IF_ABSENT : in_shell && !writes)
        return 0;
    stpcpy(named, path);
    asb_path_normalise(named);
    action.aliases = strcmp(named, real) != 0 ? aliases : NULL;
    if (exists ? S_ISDIR(status.st_mode) : traits & ASB_DEED_FOLDER)
        action.facts |= ASB_FACT_FOLDER;
    if (!asb_path_below(real, maker->context->layout->workspace))
        action.facts |= (traits & ASB_DEED_CLIMBS ? ASB_FACT_ESCAPED : 0) |
                        (exists && !(status.st_mode & S_IROTH) ? ASB_FACT_PRIVATE : 0) |
                        (is_own(maker, real) ? ASB_FACT_OWN : 0);
    if ((traits & ASB_DEED_GUESSED) || ((traits & ASB_DEED_INFERRED) && is_foreign(real))) {
        action.facts |= ASB_FACT_ALIAS;
        if (asb_decide(maker->context, &action).verdict == ASB_VERDICT_ALLOW)
            return 0;
    }
    if (in_shell && is_trifle(maker->context, &action))
        return 0;
    result = add_step(maker, action);
    if (result < 0 || !(traits & ASB_DEED_DISPLACES))
        return result;
    action.facts |= exists ? 0 : ASB_FACT_FOLDER;
    return add_displacement(maker, action);
}

struct search {
    struct maker *maker;
    const char *folder;
    const char *glob; /* of one name */
    const char *rest;
};

static int expand(struct maker *maker, const char *folder, const char *pattern);

static int try_entry(void *context, int folder, const struct dirent *entry)
{
    const struct search *search = context;
    char path[PATH_MAX];

    (void)folder;
    if (++search->maker->entries > ENTRIES_MAX)
        return -E2BIG;
    if (fnmatch(search->glob, entry->d_name, FNM_PERIOD) != 0 ||
        asb_path_join(path, search->folder, entry->d_name) < 0)
        return 0;
    return expand(search->maker, path, search->rest);
}

/* Adds each file that `pattern` matches below `folder`, as a shell would. */
static int expand(struct maker *maker, const char *folder, const char *pattern)
{
    const char *wild = pattern + strcspn(pattern, WILDCARDS);
    const char *slash = memrchr(pattern, '/', (size_t)(wild - pattern));
    const char *start = !*wild ? wild : slash ? slash + 1 : pattern;
    const char *end = strchrnul(start, '/');
    char glob[NAME_MAX + 1];
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s%.*s%s", folder, (int)(start - pattern), pattern,
                 *wild ? "." : "") >= (int)sizeof path)
        return -ENAMETOOLONG;
    if (!*wild)
        return access(path, F_OK) < 0 ? 0 : add_file(maker, path, maker->deed->traits);
    snprintf(glob, sizeof glob, "%.*s", (int)(end - start), start);
    int result =
        asb_each_entry(AT_FDCWD, path, try_entry, &(struct search){maker, path, glob, end});
    return result == -ENOENT || result == -ENOTDIR || result == -EACCES ? 0 : result;
}

static int add_files(struct maker *maker)
{
    const struct asb_deed *deed = maker->deed;

    /* In a sandbox, the firewall and the kernel do it better. */
    if (maker->site->confined && (deed->traits & ASB_DEED_IN_SHELL))
        return 0;
    if (!(deed->traits & ASB_DEED_PATTERN) || !strpbrk(deed->target, WILDCARDS))
        return add_file(maker, deed->target, deed->traits);
    /* A pattern that matches nothing stands for itself. */
    bool literal = access(deed->target, F_OK) == 0;
    int result = add_file(maker, deed->target, deed->traits | (literal ? 0 : ASB_DEED_GUESSED));
    if (result < 0 || maker->site->confined)
        return result;
    /* The workspace's own name is no pattern, whatever it holds. */
    const char *workspace = maker->context->layout->workspace;
    bool inside = asb_path_below(deed->target, workspace);
    return expand(maker, inside ? workspace : "", deed->target + (inside ? strlen(workspace) : 0));
}

static int add_place(const struct maker *maker)
{
    ASB_AUTO(asb_query_release) struct asb_query query = {0};
    const struct asb_deed *deed = maker->deed;
    bool request = deed->kind == ASB_DEED_REQUEST;
    struct asb_wording wording = {request ? ASB_ACTION_HTTP_REQUEST : ASB_ACTION_NET_CONNECT,
                                  deed->target, .method = request ? deed->method : NULL};
    struct asb_error ignored;

    if ((deed->traits & ASB_DEED_UNCLEAR) || asb_query_make(&query, &wording, &ignored) < 0)
        query.action = (struct asb_action){wording.kind, deed->target, .facts = ASB_FACT_MALFORMED};
    query.action.method = wording.method;
    query.action.time = asb_clock_ms(CLOCK_REALTIME);
    /* Nothing here can tell a server that the agent started from the host's. */
    if ((maker->site->confined || (deed->traits & ASB_DEED_IN_SHELL)) &&
        strcmp(asb_decide(maker->context, &query.action).rule, ASB_RULE_HOST_PORT) == 0)
        return 0;
    return add_step(maker, query.action);
}

/* With no kernel in the way, these would let the agent approve its own calls, or drop its hooks. */
static bool commands_us(const struct asb_deed *deed)
{
    static const char *const harmless[] = {"-*",     "help",   "inspect", "authorize", "runs",
                                           "show",   "diff",   "verify",  "pending",   "scan",
                                           "redact", "doctor", NULL};
    static const char *const of_policy[] = {"check", "show", "unused", NULL};
    char *const *argv = deed->argv.items;

    if (deed->kind != ASB_DEED_PROGRAM || strcmp(asb_path_name(argv[0]), "agent-sandbox") != 0 ||
        !argv[1] || asb_text_among(argv[1], harmless))
        return false;
    return strcmp(argv[1], "policy") != 0 || !argv[2] || !asb_text_among(argv[2], of_policy);
}

static int add_deed(struct maker *maker)
{
    char *const *argv = maker->deed->argv.items;

    if (argv)
        return add_step(maker, (struct asb_action){ASB_ACTION_PROCESS_EXEC, argv[0],
                                                   (const char *const *)argv + 1});
    if (maker->deed->kind == ASB_DEED_READ || maker->deed->kind == ASB_DEED_WRITE)
        return add_files(maker);
    return add_place(maker);
}

int asb_tool_steps_make(struct asb_tool_steps *steps, const struct asb_context *context,
                        const struct asb_tool_site *site, const struct asb_tool_use *use,
                        struct asb_error *error)
{
    const struct asb_tool_call *call = &steps->call;
    struct maker maker = {steps, context, site};
    int result = asb_tool_call_read(&steps->call, context, use, error);

    steps->is_app = use->is_app;
    if (result == 0 && use->reach)
        result = asb_app_reach_add(&steps->call, context, use->reach, error);
    if (result < 0)
        return result;
    steps->confined = site->confined;
    for (size_t i = 0; result == 0 && i < call->count; i++) {
        maker.deed = &call->deeds[i];
        if (!site->confined && commands_us(maker.deed))
            return asb_fail(error, EPERM, "'agent-sandbox %.40s' is for the user to run",
                            maker.deed->argv.items[1]);
        result = add_deed(&maker);
    }
    maker.deed = NULL;
    if (result == 0)
        result = add_step(&maker, (struct asb_action){asb_tool_steps_kind(steps), call->name,
                                                      .args = call->args.value,
                                                      .args_sha256 = call->args.sha256});
    if (result == -E2BIG)
        return asb_fail(error, EINVAL, "it comes to more than %d files; name fewer", STEPS_MAX);
    if (result < 0)
        asb_fail_system(error, result, "cannot follow its paths");
    return result < 0 ? -EINVAL : 0;
}

struct asb_decision asb_tool_steps_refusal(int result)
{
    return result == -EPERM ? asb_refused(ASB_RULE_STATE, ASB_FINDING_TAMPERING)
                            : asb_refused(ASB_RULE_MALFORMED, ASB_FINDING_TOOL);
}

void asb_tool_steps_release(struct asb_tool_steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        asb_list_release(&steps->items[i].names);
    free(steps->items);
    asb_tool_call_release(&steps->call);
    memset(steps, 0, sizeof *steps);
}

static void foresee_step(const struct asb_tool_step *step, const struct asb_context *context,
                         unsigned facts, struct asb_tool_forecast *forecast)
{
    struct asb_action action = step->action;

    action.facts |= facts;
    action.time = asb_clock_ms(CLOCK_REALTIME);
    if (step->command)
        asb_firewall_argv(context, step->command->target, step->argv, &forecast->answer);
    forecast->decision = step->command ? forecast->answer.decision : asb_decide(context, &action);
}

void asb_tool_steps_foresee(const struct asb_tool_steps *steps, const struct asb_context *context,
                            unsigned facts, struct asb_tool_forecast *forecast)
{
    size_t held = SIZE_MAX;
    size_t unmet = SIZE_MAX; /* a held command that no held step has followed yet */

    forecast->unaskable = false;
    for (forecast->step = 0; forecast->step < steps->count; forecast->step++) {
        const struct asb_tool_step *step = &steps->items[forecast->step];
        bool ends = step->command || step->action.kind == ASB_ACTION_TOOL_CALL;

        if (ends && unmet != SIZE_MAX && !steps->confined) {
            foresee_step(&steps->items[forecast->step = unmet], context, facts, forecast);
            forecast->decision = asb_refused(ASB_RULE_SHELL, ASB_FINDING_COMMAND);
            forecast->unaskable = true;
            return;
        }
        foresee_step(step, context, facts, forecast);
        if (asb_decision_permits(&forecast->decision))
            continue;
        if (!asb_decision_holds(&forecast->decision))
            return;
        unmet = step->command ? forecast->step : SIZE_MAX;
        held = held == SIZE_MAX ? forecast->step : held;
    }
    forecast->step = held == SIZE_MAX ? steps->count - 1 : held;
    if (forecast->step < steps->count - 1)
        foresee_step(&steps->items[held], context, facts, forecast);
}

void asb_tool_step_explain(struct asb_buffer *out, const struct asb_tool_step *step,
                           const struct asb_decision *decision,
                           const struct asb_firewall_answer *answer)
{
    static const char *const verbs[ASB_ACTION_KIND_COUNT] = {
        [ASB_ACTION_FILE_READ] = "read",       [ASB_ACTION_FILE_WRITE] = "write",
        [ASB_ACTION_PROCESS_EXEC] = "run",     [ASB_ACTION_NET_CONNECT] = "connect to",
        [ASB_ACTION_HTTP_REQUEST] = "request", [ASB_ACTION_TOOL_CALL] = "call",
        [ASB_ACTION_APP_CALL] = "call",
    };

    if (step->command && answer->reason[0]) {
        asb_buffer_format(out, "%s %.300s: %s",
                          answer->kind == ASB_ACTION_PROCESS_EXEC ? "to run" : "to use",
                          answer->target, answer->reason);
        if (answer->decision.verdict != decision->verdict)
            asb_buffer_add_text(out, ", and too much of it is computed to ask; spell it out");
        return;
    }
    asb_buffer_format(out, "to %s %.300s", verbs[step->action.kind],
                      strcmp(step->named, ASB_DEED_ANY_HOST) == 0
                          ? "a host that the command does not spell out"
                          : step->named);
    for (size_t i = 1; step->argv && step->argv[i] && out->length < 300; i++)
        asb_buffer_format(out, " %.100s", step->argv[i]);
    asb_buffer_add_text(out, ": ");
    asb_decision_explain(out, decision);
}
