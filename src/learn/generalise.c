#include "learn/generalise.h"

#include "base/cleanup.h"
#include "base/list.h"
#include "base/path.h"
#include "base/text.h"
#include "learn/names.h"
#include "learn/spelling.h"

#include <stdio.h>
#include <string.h>

enum {
    KINDS_MAX = 2
};

struct coarseness {
    size_t alike;   /* this many files of one kind in a folder become one pattern */
    size_t entries; /* a folder that needs more entries than this is taken as a whole */
};

static const struct coarseness steps[] = {{3, 8}, {2, 4}, {2, 2}, {2, 1}};

/* Tools fill these with names of their own choosing. */
static const char *const managed[] = {
    ".git",   "node_modules", "site-packages", ".venv", "venv",  ".tox",          "build",
    "_build", "dist",         "target",        "out",   ".next", "*.egg-info",    "CMakeFiles",
    ".cache", ".gradle",      "coverage",      "obj",   "_deps", "cmake-build-*", NULL,
};

/* What was used below a folder. */
struct tally {
    size_t files;
    const char *kinds[KINDS_MAX];
    bool mixed; /* it takes more than those extensions to cover them */
};

struct child {
    const char *name;
    const char *extension; /* NULL unless it is a used file with one */
    const struct asb_trail *trail;
};

struct children {
    struct child *items;
    size_t count;
    const struct walk *walk;
};

struct walk {
    struct asb_draft_list *list;
    unsigned uses;
    struct coarseness coarseness;
    const char *home;       /* NULL in the workspace */
    struct asb_buffer glob; /* of the present place; on the host it starts with a slash */
    struct asb_buffer path; /* the same place, unescaped */
    int result;
};

static void add(struct walk *walk, const char *sign, const char *suffix, const char *note)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const struct asb_draft_list *list = walk->list;
    const char *place = asb_buffer_text(&walk->glob);

    asb_buffer_add_text(&text, sign);
    if (walk->home && strcmp(walk->home, "/") != 0 &&
        asb_path_below(asb_buffer_text(&walk->path), walk->home)) {
        asb_spell_literal(&glob, walk->home, strlen(walk->home));
        asb_buffer_format(
            &text, "~%s%s",
            asb_text_starts(place, asb_buffer_text(&glob)) ? place + glob.length : "/", suffix);
    } else if (walk->home) {
        asb_buffer_format(&text, "%s%s", place, suffix);
    } else {
        asb_buffer_format(&glob, "%s%s", place, suffix);
        asb_spell_anchored(&text, asb_buffer_text(&glob) + (glob.length > 0));
    }
    if (glob.status < 0 || walk->glob.status < 0 || walk->path.status < 0)
        walk->result = -ENOMEM;
    /* Names that differ only in a random part are neighbours, and give the same pattern. */
    if (walk->result < 0 ||
        asb_draft_list_has(list, list->count - (list->count > 0), asb_buffer_text(&text)))
        return;
    if (asb_draft_list_add(walk->list, &text, "%s", note) < 0)
        walk->result = -ENOMEM;
}

static void add_files(struct walk *walk, const char *wildcards, const char *extension, size_t files)
{
    char suffix[32];
    char note[32];

    snprintf(suffix, sizeof suffix, "%s%s", wildcards, extension);
    snprintf(note, sizeof note, "%zu files", files);
    add(walk, "", suffix, files > 1 ? note : "");
}

static void count_kind(struct tally *tally, const char *extension)
{
    for (size_t i = 0; extension && i < KINDS_MAX; i++) {
        if (!tally->kinds[i])
            tally->kinds[i] = extension;
        if (strcmp(tally->kinds[i], extension) == 0)
            return;
    }
    tally->mixed = true;
}

static void count_tally(struct tally *tally, const struct tally *part)
{
    tally->files += part->files;
    tally->mixed |= part->mixed;
    for (size_t i = 0; i < KINDS_MAX && part->kinds[i]; i++)
        count_kind(tally, part->kinds[i]);
}

static bool is_used(const struct walk *walk, const struct asb_trail *trail)
{
    /* A temporary file that stayed was taken away by the broker. */
    return (trail->marks & walk->uses) &&
           (trail->marks & (ASB_MARK_TEMPORARY | ASB_MARK_GONE)) != ASB_MARK_TEMPORARY;
}

static bool is_folder(const struct asb_trail *trail)
{
    return trail->size > 0 || trail->overflow || (trail->marks & ASB_MARK_FOLDER);
}

/* Whether a wildcard may stand in this folder. On the host, credentials lie in the others. */
static bool may_widen(const struct walk *walk)
{
    static const char *const guarded[] = {
        "*/.*", "/etc/*", "/dev/*", "/proc/*", "/sys/*", "/run/*", "/var/lib/*", NULL,
    };
    const char *path = asb_buffer_text(&walk->path);

    return !walk->home || (path[0] != '\0' && strchr(path + 1, '/') &&
                           !asb_path_below(walk->home, path) && !asb_text_among(path, guarded));
}

static int gather(void *context, const char *name, void *value)
{
    struct children *children = context;
    const struct asb_trail *trail = value;
    bool file = is_used(children->walk, trail) && !is_folder(trail) &&
                (trail->marks & (ASB_MARK_FILE | ASB_MARK_MOVED));

    if (asb_array_grow(&children->items, children->count, sizeof *children->items) < 0)
        return -ENOMEM;
    children->items[children->count++] =
        (struct child){name, file ? asb_name_extension(name) : NULL, trail};
    return 0;
}

static int compare_kinds(const struct child *one, const struct child *other)
{
    if (!one->extension || !other->extension)
        return !!other->extension - !!one->extension;
    return strcmp(one->extension, other->extension);
}

static int compare_children(const void *first, const void *second)
{
    const struct child *one = first;
    const struct child *other = second;
    int order = compare_kinds(one, other);

    return order ? order : strcmp(one->name, other->name);
}

static struct tally describe(struct walk *walk, const struct child *child);

static struct tally describe_contents(struct walk *walk, const struct asb_trail *folder)
{
    struct children children = {.walk = walk};
    struct tally tally = {0};

    if (asb_map_each(&folder->children, gather, &children) < 0)
        walk->result = -ENOMEM;
    if (children.count > 0)
        qsort(children.items, children.count, sizeof *children.items, compare_children);
    for (size_t first = 0, end = 0; first < children.count; first = end) {
        const char *extension = children.items[first].extension;

        while (end < children.count &&
               compare_kinds(children.items + first, children.items + end) == 0)
            end++;
        if (extension && end - first >= walk->coarseness.alike && may_widen(walk)) {
            add_files(walk, "/*", extension, end - first);
            count_tally(&tally, &(struct tally){end - first, {extension}});
            continue;
        }
        for (size_t i = first; i < end; i++) {
            struct tally part = describe(walk, children.items + i);

            count_tally(&tally, &part);
        }
    }
    free(children.items);
    return tally;
}

/* A pattern for a folder covers all that it holds, unless that is excepted again. */
static void add_name_alone(struct walk *walk)
{
    size_t before = walk->list->count;

    add(walk, "", "", "the name alone,");
    add(walk, "!", "/*", "not what it may hold");
    if (walk->list->count != before + 2)
        asb_draft_list_cut(walk->list, before);
}

/* Whether to cover all of a folder, however few entries it would take. */
static bool is_one_thing(const struct walk *walk, const struct child *folder, size_t entries)
{
    const struct asb_trail *trail = folder->trail;

    if (is_used(walk, trail) && (trail->marks & (ASB_MARK_MADE | ASB_MARK_MOVED)))
        return true;
    if (walk->home)
        return false;
    /* "git status" refreshes the index, which is no reason to let history be rewritten. */
    if (strcmp(folder->name, ".git") == 0 && walk->uses == ASB_MARK_WRITTEN)
        for (size_t i = walk->list->count - entries; i < walk->list->count; i++)
            entries -= asb_text_starts(asb_path_name(walk->list->entries[i].text), "index");
    return (trail->overflow & walk->uses) || (entries > 0 && asb_text_among(folder->name, managed));
}

static struct tally describe_folder(struct walk *walk, const struct child *folder)
{
    struct asb_draft_list *list = walk->list;
    bool used = is_used(walk, folder->trail);
    /* As is a linked worktree's ".git", which also stands for the repository. */
    bool also_file = used && (folder->trail->marks & ASB_MARK_FILE);
    size_t first = list->count;

    /* In the workspace, any folder may be listed, and changed for the sake of what it holds. */
    if (also_file || (used && walk->home))
        add_name_alone(walk);
    struct tally tally = describe_contents(walk, folder->trail);
    bool crowded = !walk->home && list->count - first > walk->coarseness.entries;

    tally.mixed |= also_file;
    if (is_one_thing(walk, folder, list->count - first) || (crowded && tally.mixed)) {
        asb_draft_list_cut(list, first);
        add_files(walk, also_file ? "" : "/**", "", folder->trail->overflow ? 0 : tally.files);
        tally.mixed = true;
    } else if (crowded) {
        asb_draft_list_cut(list, first);
        for (size_t i = 0; i < KINDS_MAX && tally.kinds[i]; i++)
            add_files(walk, "/**/*", tally.kinds[i], tally.kinds[1] ? 0 : tally.files);
    } else if (used && list->count == first && walk->uses == ASB_MARK_WRITTEN) {
        add_name_alone(walk);
        tally.mixed = true;
    }
    return tally;
}

static struct tally describe(struct walk *walk, const struct child *child)
{
    unsigned marks = child->trail->marks;
    size_t glob_length = walk->glob.length;
    size_t path_length = walk->path.length;
    struct tally tally = {0};

    asb_buffer_format(&walk->path, "/%s", child->name);
    asb_buffer_add_byte(&walk->glob, '/');
    if (marks & ASB_MARK_MADE)
        asb_name_stencil(&walk->glob, child->name, marks & ASB_MARK_GONE);
    else
        asb_spell_literal(&walk->glob, child->name, strlen(child->name));

    if (is_folder(child->trail)) {
        tally = describe_folder(walk, child);
    } else if (is_used(walk, child->trail)) {
        if (marks & (ASB_MARK_FILE | ASB_MARK_MOVED))
            add(walk, "", "", "");
        else
            add_name_alone(walk);
        tally.files = 1;
        count_kind(&tally, child->extension);
    }
    asb_buffer_truncate(&walk->glob, glob_length);
    asb_buffer_truncate(&walk->path, path_length);
    return tally;
}

/* Leaves the first patterns that are few enough, or else the coarsest. */
static int generalise(struct walk walk, const struct asb_trail *top, size_t most)
{
    size_t first = walk.list->count;

    for (size_t step = 0; walk.result == 0 && step < ASB_COUNT(steps); step++) {
        asb_draft_list_cut(walk.list, first);
        walk.coarseness = steps[step];
        describe_contents(&walk, top);
        if (walk.list->count - first <= most)
            break;
    }
    asb_buffer_release(&walk.glob);
    asb_buffer_release(&walk.path);
    return walk.result;
}

int asb_generalise_workspace(const struct asb_trail *top, unsigned uses, size_t most,
                             struct asb_draft_list *list)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer all = {0};
    size_t first = list->count;
    int result = generalise((struct walk){list, uses}, top, most);

    if (result < 0 || (list->count - first <= most && !(top->overflow & uses)))
        return result;
    asb_draft_list_cut(list, first);
    asb_buffer_add_text(&all, "**");
    result = asb_draft_list_add(list, &all, "the whole workspace: too many places to list");
    return result < 0 ? result : 0;
}

int asb_generalise_host(const struct asb_trail *top, unsigned uses, size_t most, const char *home,
                        struct asb_draft_list *list)
{
    size_t end = list->count + most;
    int result = generalise((struct walk){list, uses, .home = home}, top, most);

    /* A name must not be parted from the exception that follows it. */
    if (list->count > end && list->entries[end].text[0] == '!')
        end--;
    asb_draft_list_cut(list, end);
    return result;
}
