#include "policy/paths.h"

#include "base/effort.h"
#include "base/list.h"
#include "base/path.h"
#include "policy/glob.h"
#include "policy/matcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The most components that a path within PATH_MAX has. No exception reaches deeper. */
#define LEVELS_MAX (PATH_MAX / 2)

struct asb_paths {
    struct asb_matcher *matchers;
    size_t count;
    bool names_host;
};

/* A path, and what every pattern needs to know of it. */
struct subject {
    const struct asb_path *path;
    struct asb_signature signature;
    size_t above; /* components of the workspace's own path, where host patterns need them */
};

/* One pattern on its way down one path. */
struct walk {
    const struct asb_matcher *matcher;
    const char *rest;
    uint64_t states;
    uint64_t spelled; /* the states that the last component reached other than by "**" */
    size_t level;     /* components read */
    bool folder;
};

size_t asb_paths_count(const struct asb_paths *paths)
{
    return paths ? paths->count : 0;
}

const struct asb_pattern *asb_paths_at(const struct asb_paths *paths, size_t index)
{
    return &paths->matchers[index].pattern;
}

/* Takes ownership of `matcher`, whose compilation gave `result`. */
static int adopt(struct asb_paths *paths, struct asb_matcher *matcher, int result,
                 struct asb_error *error)
{
    if (result == 0 && asb_array_grow(&paths->matchers, paths->count, sizeof *matcher) < 0)
        result = asb_fail_system(error, ENOMEM, "cannot keep it");
    if (result != 0) {
        asb_matcher_release(matcher);
        return result;
    }
    paths->names_host |= matcher->pattern.anchor == ASB_ANCHOR_HOST;
    paths->matchers[paths->count++] = *matcher;
    return 0;
}

int asb_paths_add(struct asb_paths **paths, const char *text, struct asb_origin origin,
                  const char *home, struct asb_error *error)
{
    struct asb_matcher matcher;

    if (!*paths)
        *paths = calloc(1, sizeof **paths);
    if (!*paths)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    return adopt(*paths, &matcher, asb_matcher_compile(&matcher, text, origin, home, error), error);
}

int asb_paths_add_moved(struct asb_paths *paths, const char *place, struct asb_error *error)
{
    struct asb_matcher copy;
    int result = asb_matcher_move(&copy, &paths->matchers[paths->count - 1], place, error);

    return adopt(paths, &copy, result, error);
}

void asb_paths_free(struct asb_paths **paths)
{
    if (!*paths)
        return;
    for (size_t i = 0; i < (*paths)->count; i++)
        asb_matcher_release(&(*paths)->matchers[i]);
    free((*paths)->matchers);
    free(*paths);
    *paths = NULL;
}

static void describe(struct subject *subject, const struct asb_paths *paths,
                     const struct asb_path *path)
{
    size_t inside = 0;

    *subject = (struct subject){.path = path};
    if (asb_effort_is_spent_on(path->absolute))
        return;
    if (path->relative)
        inside = asb_signature_add(&subject->signature, path->relative);
    if (!path->relative || (paths && paths->names_host)) {
        size_t all = asb_signature_add(&subject->signature, path->absolute);

        subject->above = path->relative && all > inside ? all - inside : 0;
    }
}

/* Reads one component. Returns false if there is none, or nothing further can match. */
static bool advance(struct walk *walk)
{
    const char *name = walk->rest + (walk->rest[0] == '/');

    if (name[0] == '\0' || walk->states == 0)
        return false;
    walk->rest = strchrnul(name, '/');
    if (asb_effort_is_spent(ASB_EFFORT_ATTEMPT + (size_t)(walk->rest - name)))
        return false;
    walk->spelled =
        asb_matcher_spell(walk->matcher, walk->states, name, (size_t)(walk->rest - name));
    walk->states = asb_matcher_follow(walk->matcher, walk->states, walk->spelled);
    walk->level++;
    return true;
}

/* Whether the pattern matches the components read so far. */
static bool matched(const struct walk *walk)
{
    return (walk->states & asb_matcher_final(walk->matcher)) &&
           (!walk->matcher->folder_only || walk->folder || walk->rest[0] != '\0');
}

/* Starts a walk down `text`. If that is NULL, the walk matches nothing. */
static struct walk begin(const struct asb_matcher *matcher, const char *text, bool folder)
{
    return (struct walk){matcher, text ? text : "", text ? asb_matcher_start(matcher) : 0,
                         .folder = folder};
}

static struct walk begin_permitting(const struct asb_matcher *matcher, const struct asb_path *path)
{
    /* An exception anchored anywhere holds inside a permitted host folder too. */
    bool on_host = matcher->pattern.anchor == ASB_ANCHOR_HOST ||
                   (!path->relative && matcher->pattern.negated &&
                    matcher->pattern.anchor == ASB_ANCHOR_ANYWHERE);

    return begin(matcher, on_host ? path->absolute : path->relative, path->folder);
}

/* Levels count from the workspace for a path inside it, whatever the pattern's anchor. */
static struct walk begin_forbidding(const struct asb_matcher *matcher,
                                    const struct subject *subject)
{
    const struct asb_path *path = subject->path;
    enum asb_anchor anchor = matcher->pattern.anchor;

    if (anchor == ASB_ANCHOR_WORKSPACE || (anchor == ASB_ANCHOR_ANYWHERE && path->relative))
        return begin(matcher, path->relative, path->folder);

    struct walk walk = begin(matcher, path->absolute, path->folder);
    while (walk.level < subject->above && advance(&walk))
        if (matched(&walk))
            walk.states = 0;
    walk.level = 0;
    return walk;
}

/* Whether the pattern's last component is a plain name, with no wildcard. */
static bool names_exactly(const struct asb_matcher *matcher)
{
    return !asb_glob_has_wildcard(matcher->parts[matcher->count - 1]);
}

static bool is_broad(const struct asb_pattern *pattern, const char *root)
{
    return root && !pattern->negated &&
           (pattern->anchor != ASB_ANCHOR_HOST || !asb_path_below(pattern->prefix, root));
}

/*
 * Git asks of each folder on the way down, and then of the path, which pattern matched it last.
 * Going through the patterns backwards, that is the first to match at a level.
 */
static const struct asb_pattern *forbid(const struct asb_paths *paths, const struct asb_path *path,
                                        const char *root)
{
    uint64_t excepted[LEVELS_MAX / 64] = {0};
    const struct asb_pattern *found = NULL;
    size_t found_level = SIZE_MAX;
    struct subject subject;

    describe(&subject, paths, path);
    for (size_t i = asb_paths_count(paths); i-- > 0;) {
        const struct asb_matcher *matcher = &paths->matchers[i];

        if (!asb_signature_has(&subject.signature, matcher->key))
            continue;
        bool broad = is_broad(&matcher->pattern, root);
        if (broad && !names_exactly(matcher))
            continue;
        struct walk walk = begin_forbidding(matcher, &subject);
        while (advance(&walk) && walk.level < found_level) {
            if (!matched(&walk) || (broad && walk.rest[0] != '\0'))
                continue;
            uint64_t bit = walk.level < LEVELS_MAX ? (uint64_t)1 << walk.level % 64 : 0;
            uint64_t *word = &excepted[walk.level % LEVELS_MAX / 64];

            if (matcher->pattern.negated) {
                *word |= bit;
            } else if (!(*word & bit)) {
                found = &matcher->pattern;
                found_level = walk.level;
            }
        }
    }
    return found;
}

const struct asb_pattern *asb_paths_forbid(const struct asb_paths *paths,
                                           const struct asb_path *path)
{
    return forbid(paths, path, NULL);
}

const struct asb_pattern *asb_paths_forbid_within(const struct asb_paths *paths,
                                                  const struct asb_path *path, const char *root)
{
    return forbid(paths, path, root);
}

/* Walks on until the pattern matches the path or a folder above it, and says whether it did. */
static bool covers(struct walk *walk)
{
    while (advance(walk))
        if (matched(walk))
            return true;
    /* The top has no name to match, so it goes with a pattern for all that it holds. */
    return walk->level == 0 && asb_matcher_takes_rest(walk->matcher, walk->states);
}

const struct asb_pattern *asb_paths_permit(const struct asb_paths *paths,
                                           const struct asb_path *path)
{
    struct subject subject;

    describe(&subject, paths, path);
    for (size_t i = asb_paths_count(paths); i-- > 0;) {
        const struct asb_matcher *matcher = &paths->matchers[i];

        if (!asb_signature_has(&subject.signature, matcher->key))
            continue;
        struct walk walk = begin_permitting(matcher, path);
        if (covers(&walk))
            return matcher->pattern.negated ? NULL : &matcher->pattern;
    }
    return NULL;
}

const struct asb_pattern *asb_paths_permit_below(const struct asb_paths *paths,
                                                 const struct asb_path *path)
{
    for (size_t i = asb_paths_count(paths); i-- > 0;) {
        const struct asb_matcher *matcher = &paths->matchers[i];
        struct walk walk = begin_permitting(matcher, path);

        walk.folder = true;
        bool all = covers(&walk) || asb_matcher_takes_rest(matcher, walk.states);
        if (matcher->pattern.negated && all)
            return NULL;
        if (!matcher->pattern.negated && (all || walk.states))
            return &matcher->pattern;
    }
    return NULL;
}

static struct walk walk_through(const struct asb_matcher *matcher, const struct subject *subject)
{
    struct walk walk = begin_forbidding(matcher, subject);

    while (advance(&walk))
        continue;
    if (walk.states == 0 || walk.level == 0)
        walk.spelled = 0;
    return walk;
}

/* Whether the exception, where its walk ended, matches all that `guard` does from `part` on. */
static bool takes_out(const struct walk *exception, const struct asb_matcher *guard, unsigned part)
{
    const struct asb_matcher *matcher = exception->matcher;
    unsigned left = guard->count - part;

    if (asb_matcher_takes_rest(matcher, exception->states))
        return true;
    if (left > matcher->count || !(exception->states >> (matcher->count - left) & 1) ||
        (matcher->folder_only && !guard->folder_only))
        return false;
    for (unsigned i = 1; i <= left; i++)
        if (strcmp(matcher->parts[matcher->count - i], guard->parts[guard->count - i]) != 0)
            return false;
    return true;
}

/* Those of `states` of the pattern at `index` that no later exception takes out. */
static uint64_t still_guarded(const struct asb_paths *paths, size_t index, uint64_t states,
                              const struct subject *subject)
{
    for (size_t i = index + 1; i < paths->count && states; i++) {
        if (!paths->matchers[i].pattern.negated)
            continue;
        struct walk exception = walk_through(&paths->matchers[i], subject);
        for (uint64_t left = states; left; left &= left - 1)
            if (takes_out(&exception, &paths->matchers[index], (unsigned)__builtin_ctzll(left)))
                states &= ~(left & -left);
    }
    return states;
}

const struct asb_pattern *asb_paths_lead_through(const struct asb_paths *paths,
                                                 const struct asb_path *path)
{
    struct subject subject;

    describe(&subject, paths, path);
    for (size_t i = asb_paths_count(paths); i-- > 0;) {
        const struct asb_matcher *matcher = &paths->matchers[i];

        if (matcher->pattern.negated)
            continue;
        uint64_t states = walk_through(matcher, &subject).spelled;
        /* A pattern for a folder does not match a link in its place, yet guards its contents. */
        if (!matcher->folder_only)
            states &= ~asb_matcher_final(matcher);
        if (still_guarded(paths, i, states, &subject))
            return &matcher->pattern;
    }
    return NULL;
}
