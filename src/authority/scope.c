/* Matching actions against a scope, and proving that one scope lies within another. */
#include "authority/scope.h"

#include "policy/glob.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

const char *asb_right_name(enum asb_right right)
{
    static const char *const names[] = {
        [ASB_RIGHT_READ] = "read",   [ASB_RIGHT_WRITE] = "write", [ASB_RIGHT_COMMANDS] = "commands",
        [ASB_RIGHT_HOSTS] = "hosts", [ASB_RIGHT_TOOLS] = "tools",
    };

    return names[right];
}

static bool is_host_path(const struct asb_scope_entry *entry)
{
    return entry->text[0] == '/';
}

static bool holds_path(const struct asb_scope_entry *entry, const char *path, size_t length)
{
    if (length < entry->length || memcmp(path, entry->stem, entry->length) != 0)
        return false;
    return length == entry->length ||
           (entry->open && (entry->length == 0 || path[entry->length] == '/'));
}

static bool leads_to(const struct asb_scope_entry *entry, const char *folder, size_t length)
{
    return length == 0 || (length < entry->length && entry->stem[length] == '/' &&
                           memcmp(folder, entry->stem, length) == 0);
}

/* A folder of the workspace on the way to an entry counts, or the entry could not be reached. */
static bool allows_path(const struct asb_scope_list *list, const struct asb_path *path)
{
    const char *const forms[] = {path->relative, path->absolute};
    const size_t lengths[] = {path->relative ? strlen(path->relative) : 0, strlen(path->absolute)};
    bool passable = path->folder && path->relative;

    for (size_t i = 0; i < list->count; i++) {
        const struct asb_scope_entry *entry = &list->entries[i];
        bool form = is_host_path(entry);

        if (forms[form] && (holds_path(entry, forms[form], lengths[form]) ||
                            (passable && leads_to(entry, forms[form], lengths[form]))))
            return true;
    }
    return false;
}

/* An open entry's stem is empty, or starts with the dot that keeps labels whole. */
static bool holds_host(const struct asb_scope_entry *entry, const char *name, size_t length)
{
    return (entry->open ? length > entry->length : length == entry->length) &&
           strncasecmp(name + length - entry->length, entry->stem, entry->length) == 0;
}

static bool allows_host(const struct asb_scope_list *list, const char *name, unsigned port)
{
    size_t length = strlen(name);

    if (length > 2 && name[0] == '[' && name[length - 1] == ']') {
        name++;
        length -= 2;
    } else if (length > 1 && name[length - 1] == '.') {
        length--;
    }
    for (size_t i = 0; i < list->count; i++) {
        const struct asb_scope_entry *entry = &list->entries[i];

        if ((!port || !entry->port || port == entry->port) && holds_host(entry, name, length))
            return true;
    }
    return false;
}

static bool allows_tool(const struct asb_scope_list *list, const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < list->count; i++)
        if (asb_glob_match(list->entries[i].text, name, length))
            return true;
    return false;
}

bool asb_scope_allows(const struct asb_scope *scope, const struct asb_scope_use *use)
{
    const struct asb_scope_list *list = &scope->lists[use->right];

    switch (use->right) {
    case ASB_RIGHT_READ:
        /* Programs open a folder to make something in it. */
        return allows_path(list, &use->path) ||
               (use->path.folder && allows_path(&scope->lists[ASB_RIGHT_WRITE], &use->path));
    case ASB_RIGHT_WRITE:
        return allows_path(list, &use->path);
    case ASB_RIGHT_COMMANDS:
        return scope->commands && asb_commands_match(scope->commands, use->name, use->arguments);
    case ASB_RIGHT_HOSTS:
        return allows_host(list, use->name, use->port);
    case ASB_RIGHT_TOOLS:
        return allows_tool(list, use->name);
    case ASB_RIGHT_COUNT:
        break;
    }
    return false;
}

static bool path_within(const struct asb_scope_entry *child, const struct asb_scope_entry *parent)
{
    /* Where the workspace lies is not known until a run, so only all of the host holds it. */
    if (is_host_path(child) != is_host_path(parent))
        return is_host_path(parent) && parent->open && parent->length == 0;
    return (parent->open || !child->open) && holds_path(parent, child->stem, child->length);
}

static bool host_within(const struct asb_scope_entry *child, const struct asb_scope_entry *parent)
{
    if (parent->port && parent->port != child->port)
        return false;
    if (child->open && !parent->open)
        return false;
    return holds_host(parent, child->stem, child->length) ||
           (child->open && child->length == parent->length &&
            memcmp(child->stem, parent->stem, child->length) == 0);
}

/*
 * One glob is never matched against another as text. The proof is that they are the same, or that
 * the parent is plain text and a final star, and the child starts with that text.
 */
static bool glob_within(const char *child, size_t child_length, const char *parent,
                        size_t parent_length)
{
    size_t plain = strcspn(parent, "*?[\\");

    if (child_length == parent_length && memcmp(child, parent, child_length) == 0)
        return true;
    return plain + 1 == parent_length && parent[plain] == '*' && child_length >= plain &&
           memcmp(child, parent, plain) == 0;
}

static bool tool_within(const struct asb_scope_entry *child, const struct asb_scope_entry *parent)
{
    if (!strpbrk(child->text, "*?[\\"))
        return asb_glob_match(parent->text, child->text, child->length);
    return glob_within(child->text, child->length, parent->text, parent->length);
}

/* A command's stem is its program and its arguments, and `length` that of the program. */
static bool command_within(const struct asb_scope_entry *child,
                           const struct asb_scope_entry *parent)
{
    const char *mine = child->stem + child->length + 1;
    const char *theirs = parent->stem + parent->length + 1;
    size_t length = strlen(mine);
    /* A program with a slash is matched by its path, and one without by its name. */
    bool pathed =
        memchr(child->stem, '/', child->length) || memchr(parent->stem, '/', parent->length);
    bool same =
        child->length == parent->length && !memcmp(child->stem, parent->stem, child->length);

    if (strcmp(parent->stem, "* *") == 0)
        return true;
    if (!same && (pathed || !glob_within(child->stem, child->length, parent->stem, parent->length)))
        return false;
    return glob_within(mine, length, theirs, strlen(theirs)) ||
           (!strpbrk(mine, "*?[\\") && strncmp(mine, theirs, length) == 0 &&
            strcmp(theirs + length, " *") == 0);
}

static bool entry_within(enum asb_right right, const struct asb_scope_entry *child,
                         const struct asb_scope_list *parents)
{
    static bool (*const proofs[])(const struct asb_scope_entry *,
                                  const struct asb_scope_entry *) = {
        [ASB_RIGHT_READ] = path_within,        [ASB_RIGHT_WRITE] = path_within,
        [ASB_RIGHT_COMMANDS] = command_within, [ASB_RIGHT_HOSTS] = host_within,
        [ASB_RIGHT_TOOLS] = tool_within,
    };

    for (size_t i = 0; i < parents->count; i++)
        if (proofs[right](child, &parents->entries[i]))
            return true;
    return false;
}

/* Puts the place, if there is one, before the message. */
static int refuse_at(struct asb_origin origin, struct asb_error *error)
{
    return origin.file ? asb_fail_within(error, -EPERM, "%s:%u", origin.file, origin.line) : -EPERM;
}

static int refuse_entry(enum asb_right right, const struct asb_scope_entry *entry,
                        const struct asb_scope_list *parents, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer held = {0};

    for (size_t i = 0; i < parents->count && i < 5; i++)
        asb_buffer_format(&held, "%s\"%.80s\"", i ? ", " : "", parents->entries[i].text);
    asb_fail(error, EPERM, "%s: \"%.200s\" would widen the parent's scope, which has %s%s",
             asb_right_name(right), entry->text, held.length ? held.data : "none",
             parents->count > 5 ? " and more" : "");
    return refuse_at(entry->origin, error);
}

static int bound_within(const char *name, int64_t child, int64_t parent, struct asb_origin origin,
                        struct asb_error *error)
{
    if (parent == ASB_UNSET || (child != ASB_UNSET && child <= parent))
        return 0;
    if (child == ASB_UNSET)
        asb_fail(error, EPERM, "no %s would widen the parent's %" PRId64, name, parent);
    else
        asb_fail(error, EPERM, "%s: %" PRId64 " would widen the parent's %" PRId64, name, child,
                 parent);
    return refuse_at(origin, error);
}

int asb_scope_within(const struct asb_scope *child, const struct asb_scope *parent,
                     struct asb_error *error)
{
    for (enum asb_right right = 0; right < ASB_RIGHT_COUNT; right++) {
        const struct asb_scope_list *list = &child->lists[right];

        for (size_t i = 0; i < list->count; i++)
            if (!entry_within(right, &list->entries[i], &parent->lists[right]))
                return refuse_entry(right, &list->entries[i], &parent->lists[right], error);
    }
    int result = bound_within("max_actions", child->max_actions, parent->max_actions,
                              child->max_actions_origin, error);
    return result < 0 ? result
                      : bound_within("max_depth", child->max_depth, parent->max_depth,
                                     child->max_depth_origin, error);
}
