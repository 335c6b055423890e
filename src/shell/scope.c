/* Variables and functions. */
#include "shell/walk.h"

#include <string.h>

/* Most names that are looked up are commands, bound to nothing. This ends their search at once. */
static uint64_t filter_bit(enum asb_binding_kind kind, const char *name)
{
    unsigned hash = 0;

    if (kind != ASB_BINDING_VARIABLE)
        return 1;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return (uint64_t)2 << hash % 63;
}

static struct asb_binding find(struct asb_arena *arena, const struct asb_binding *bindings,
                               enum asb_binding_kind kind, const char *name)
{
    size_t cost = 2 + strlen(name) / 16;
    uint64_t bit = filter_bit(kind, name);
    bool inherited = false;

    for (const struct asb_binding *binding = bindings; binding && (binding->filter & bit);
         binding = binding->next) {
        asb_arena_spend(arena, cost);
        inherited |= binding->kind == ASB_BINDING_NEW_SHELL;
        if (binding->kind != kind || strcmp(binding->name, name) != 0)
            continue;

        struct asb_binding found = *binding;
        if (!inherited)
            return found;
        /* Only bash passes functions on, and nothing passes on an array or an attribute. */
        if (!(found.flags & ASB_BOUND_EXPORTED))
            found.function = NULL;
        if (!(found.flags & ASB_BOUND_EXPORTED) || found.values.count != 1)
            found.flags &= ~ASB_BOUND_KNOWN;
        found.flags &= ASB_BOUND_KNOWN | ASB_BOUND_EXPORTED;
        return found;
    }
    return (struct asb_binding){.kind = kind};
}

struct asb_binding asb_scope_find(struct asb_walk *walk, enum asb_binding_kind kind,
                                  const char *name)
{
    struct asb_binding found = find(walk->arena, walk->scope.bindings, kind, name);

    if (walk->scope.opaque && kind == ASB_BINDING_VARIABLE)
        found.flags &= ~ASB_BOUND_KNOWN;
    return found;
}

void asb_scope_bind(struct asb_walk *walk, struct asb_binding binding)
{
    struct asb_binding *added = asb_arena_take(walk->arena, sizeof *added);

    *added = binding;
    added->next = walk->scope.bindings;
    added->filter =
        filter_bit(binding.kind, binding.name) | (added->next ? added->next->filter : 0);
    walk->scope.bindings = added;
}

/* The shell sets these itself, whatever was assigned. */
#define VOLATILE_VARIABLES                                                                         \
    "_ REPLY OPTARG OPTIND MAPFILE OLDPWD RANDOM SECONDS LINENO BASH_REMATCH BASH_COMMAND "        \
    "BASH_ARGV0 PIPESTATUS FUNCNAME DIRSTACK COPROC"

void asb_scope_set(struct asb_walk *walk, const char *name, const struct asb_fields *values,
                   unsigned flags, unsigned taint)
{
    struct asb_binding old = asb_scope_find(walk, ASB_BINDING_VARIABLE, name);
    struct asb_binding binding = {.kind = ASB_BINDING_VARIABLE, .name = name, .taint = taint};

    binding.flags = (old.flags | flags) & ~ASB_BOUND_KNOWN;
    if (values && !(old.flags & ASB_BOUND_FIXED) && !asb_name_among(name, VOLATILE_VARIABLES)) {
        binding.flags |= ASB_BOUND_KNOWN;
        binding.values = *values;
    }
    asb_scope_bind(walk, binding);
}

/* The values after `old` has `value` assigned or appended. False if they are unknown. */
static bool combine(struct asb_walk *walk, const struct asb_binding *old, struct asb_field value,
                    bool appends, struct asb_fields *values)
{
    bool known = old->flags & ASB_BOUND_KNOWN;

    if (appends && known)
        asb_fields_add_call(walk, values, asb_fields_call(&old->values));
    if (value.array) {
        asb_fields_add_call(walk, values, asb_fields_call(value.array));
        return known || !appends;
    }
    /* Either way a plain value changes only an array's first element. */
    if (old->values.count > 1 || (appends && !known))
        return false;
    asb_fields_add(walk, values, value);
    if (appends)
        values->items[0] = asb_field_join(walk, asb_fields_call(values), "");
    values->count = 1;
    return true;
}

void asb_scope_assign(struct asb_walk *walk, const struct asb_field *assignment, unsigned flags)
{
    size_t length = asb_name_length(assignment->text.bytes, assignment->text.length);
    const char *name = asb_arena_copy(walk->arena, assignment->text.bytes, length);
    const char *rest = assignment->text.bytes + length;
    bool appends = rest[0] == '+' && rest[1] == '=';
    struct asb_binding old = asb_scope_find(walk, ASB_BINDING_VARIABLE, name);
    struct asb_fields values = {0};

    asb_check_assignment(walk, name, assignment);
    if (rest[0] == ASB_UNKNOWN || (assignment->traits & ASB_WORD_SPLITS) ||
        ((assignment->traits & ASB_WORD_GLOB) && rest[0] != '=' && rest[0] != '['))
        walk->scope.opaque = true;

    bool known =
        (appends || rest[0] == '=') &&
        combine(walk, &old, asb_field_from(assignment, length + 1 + appends), appends, &values);
    if (length > 0)
        asb_scope_set(walk, name, known ? &values : NULL, flags,
                      assignment->taint | (rest[0] == '=' ? 0 : old.taint));
}

void asb_scope_forget_names(struct asb_walk *walk, const struct asb_field *expression)
{
    struct asb_source text = expression->text;

    asb_check_subscript(walk, expression);
    for (size_t at = 0; at < text.length; at++) {
        size_t length = asb_name_length(text.bytes + at, text.length - at);

        if (length == 0)
            continue;

        const char *name = asb_arena_copy(walk->arena, text.bytes + at, length);
        if (asb_scope_find(walk, ASB_BINDING_VARIABLE, name).flags & ASB_BOUND_KNOWN)
            asb_scope_set(walk, name, NULL, 0, 0);
        at += length;
    }
}

void asb_scope_set_arguments(struct asb_walk *walk, struct asb_call arguments)
{
    struct asb_binding *binding = asb_arena_take(walk->arena, sizeof *binding);

    binding->flags = ASB_BOUND_KNOWN;
    asb_fields_add_call(walk, &binding->values, arguments);
    walk->scope.arguments = binding;
}

/* Puts the newest binding of that name in doubt, unless it is so already. */
static void unsettle(struct asb_walk *walk, const struct asb_binding *binding, unsigned taint)
{
    struct asb_binding newest =
        find(walk->arena, walk->scope.bindings, binding->kind, binding->name);

    if (!(newest.flags & ASB_BOUND_KNOWN) && (newest.taint | taint) == newest.taint)
        return;
    newest.name = binding->name;
    newest.flags &= ~ASB_BOUND_KNOWN;
    newest.taint |= taint;
    asb_scope_bind(walk, newest);
}

void asb_scope_forget(struct asb_walk *walk, const struct asb_binding *base, unsigned flags)
{
    for (const struct asb_binding *binding = walk->scope.bindings; binding != base;
         binding = binding->next) {
        asb_arena_spend(walk->arena, 1);
        if (binding->kind == ASB_BINDING_VARIABLE && (binding->flags & flags) == flags)
            unsettle(walk, binding, binding->taint);
    }
}

bool asb_scope_doubt(struct asb_walk *walk, const struct asb_scope *base)
{
    struct asb_scope *scope = &walk->scope;
    bool lost = scope->opaque != base->opaque;

    for (const struct asb_binding *binding = scope->bindings; binding != base->bindings;
         binding = binding->next) {
        struct asb_binding before = find(walk->arena, base->bindings, binding->kind, binding->name);

        lost |= (before.flags & ASB_BOUND_KNOWN) || (binding->taint & ~before.taint);
        unsettle(walk, binding, binding->taint | before.taint);
    }
    if (scope->arguments != base->arguments) {
        lost |= base->arguments != NULL;
        scope->arguments = NULL;
    }
    if (strcmp(scope->folder.path, base->folder.path) != 0) {
        lost |= !base->folder.floating;
        scope->folder = asb_locate_unknown(walk);
        scope->previous = scope->folder;
        scope->pushed = NULL;
    }
    return lost;
}
