/* Compound commands: which parts run, how often, and in which shell. */
#include "shell/walk.h"

enum {
    NODE_STEPS = 16,
    /* Loops are unrolled while, taken together, they repeat their body at most this often. */
    REPEATS_MAX = 64,
    /* A recursive call is walked once more, with unknown arguments, which covers all the rest. */
    ACTIVE_CALLS_MAX = 2,
};

void asb_walk_descend(struct asb_walk *walk, struct asb_span span)
{
    walk->arena->place = span;
    asb_arena_spend(walk->arena, NODE_STEPS);
    if (++walk->depth > ASB_SHELL_CALL_DEPTH_MAX)
        asb_arena_fail(walk->arena, span, "its commands are nested more than %d deep",
                       ASB_SHELL_CALL_DEPTH_MAX);
}

static struct asb_stream unknown_output(const struct asb_node *node, unsigned taint)
{
    return (struct asb_stream){ASB_STREAM_PIPE, taint, .span = node->span};
}

struct asb_stream asb_walk_subshell(struct asb_walk *walk, const struct asb_node *node)
{
    struct asb_scope scope = walk->scope;
    struct asb_stream input = walk->input;
    struct asb_stream output = asb_walk_node(walk, node);

    walk->scope = scope;
    walk->input = input;
    return output;
}

static struct asb_stream walk_list(struct asb_walk *walk, const struct asb_node *node)
{
    struct asb_stream output = unknown_output(node, 0);
    unsigned taint = 0;

    for (const struct asb_node *child = node->children; child; child = child->next) {
        bool detached = walk->detached;

        walk->detached |= child->background && child->kind == ASB_NODE_PIPELINE;
        output = (child->background ? asb_walk_subshell : asb_walk_node)(walk, child);
        walk->detached = detached;
        taint |= output.taint;
    }
    return node->children && node->children->next ? unknown_output(node, taint) : output;
}

/*
 * A command after && may rely on all before it. For paths, each `cd` is taken to succeed, since
 * that is what its author meant.
 */
static struct asb_stream walk_chain(struct asb_walk *walk, const struct asb_node *node)
{
    unsigned taint = asb_walk_node(walk, node->children).taint;
    struct asb_scope certain = walk->scope;

    for (const struct asb_node *child = node->children->next; child; child = child->next) {
        struct asb_location folder = walk->scope.folder;
        bool settles = child->after_or || !child->next || child->next->after_or;

        taint |= asb_walk_node(walk, child).taint;
        if (!settles)
            continue;
        if (child->after_or)
            walk->scope.folder = folder;
        certain.folder = walk->scope.folder;
        asb_scope_doubt(walk, &certain);
        certain = walk->scope;
    }
    return unknown_output(node, taint);
}

static struct asb_stream walk_pipeline(struct asb_walk *walk, const struct asb_node *node)
{
    struct asb_scope before = walk->scope;
    struct asb_stream input = walk->input;
    const struct asb_node *child = node->children;

    for (; child->next; child = child->next) {
        walk->input = asb_walk_subshell(walk, child);
        walk->input.span = asb_span_join(node->children->span, child->span);
    }

    /* Some shells run the last command themselves. */
    struct asb_stream output = asb_walk_node(walk, child);
    walk->scope.folder = before.folder;
    asb_scope_doubt(walk, &before);
    walk->input = input;
    return output;
}

/* Walks `first` and its successors, any of which may not run. */
static unsigned walk_branches(struct asb_walk *walk, const struct asb_node *first)
{
    struct asb_location folder = walk->scope.folder;
    struct asb_scope start = walk->scope;
    struct asb_location elsewhere = folder;
    unsigned taint = 0;

    for (const struct asb_node *branch = first; branch; branch = branch->next) {
        struct asb_scope before = walk->scope;

        taint |= asb_walk_node(walk, branch).taint;
        asb_scope_doubt(walk, &before);
        if (walk->scope.folder.floating)
            elsewhere = walk->scope.folder;
        walk->scope.folder = start.folder;
    }
    walk->scope.folder = elsewhere;
    return taint;
}

static struct asb_stream walk_if(struct asb_walk *walk, const struct asb_node *node)
{
    unsigned taint = asb_walk_node(walk, node->children).taint;

    return unknown_output(node, taint | walk_branches(walk, node->children->next));
}

static struct asb_stream walk_case(struct asb_walk *walk, const struct asb_node *node)
{
    for (const struct asb_word *word = node->words; word; word = word->next)
        asb_expand_whole(walk, word);
    return unknown_output(node, walk_branches(walk, node->children));
}

/* Walks the loop until one more round could change nothing that is known. */
static struct asb_stream walk_loop(struct asb_walk *walk, const struct asb_node *node)
{
    struct asb_scope before;
    unsigned taint = 0;

    do {
        if (node->kind == ASB_NODE_LOOP && node->words)
            asb_expand_arithmetic(walk, node->words);
        before = walk->scope;
        for (const struct asb_node *child = node->children; child; child = child->next)
            taint |= asb_walk_node(walk, child).taint;
    } while (asb_scope_doubt(walk, &before));
    return unknown_output(node, taint);
}

static unsigned walk_round(struct asb_walk *walk, const struct asb_node *node,
                           struct asb_field value)
{
    bool several = value.traits & (ASB_WORD_SPLITS | ASB_WORD_GLOB);
    struct asb_scope before = walk->scope;
    struct asb_fields values = {0};
    unsigned jumps = walk->jumps;

    value.traits &= ~ASB_WORD_SPLITS;
    asb_check_subscript(walk, &value);
    asb_fields_add(walk, &values, value);
    asb_scope_set(walk, node->name, &values, 0, value.taint);

    unsigned taint = (several ? walk_loop(walk, node) : asb_walk_node(walk, node->children)).taint;
    if (several || walk->jumps != jumps)
        asb_scope_doubt(walk, &before);
    return taint;
}

static struct asb_stream walk_for(struct asb_walk *walk, const struct asb_node *node)
{
    const struct asb_binding *arguments = walk->scope.arguments;
    struct asb_fields values = {0};
    unsigned repeats = walk->repeats;
    unsigned taint = 0;

    for (const struct asb_word *word = node->words; word; word = word->next)
        asb_expand_word(walk, word, &values);
    if (!node->listed && arguments)
        values = arguments->values;
    asb_arena_spend(walk->arena, values.count);

    /* A body that never runs is judged all the same. */
    if (values.count == 0 || values.count > REPEATS_MAX / repeats || node->chooses) {
        struct asb_field any = asb_field_text(walk, ASB_UNKNOWN_TEXT, node->span);

        any.traits |= ASB_WORD_SPLITS;
        for (size_t i = 0; i < values.count; i++)
            any.taint |= values.items[i].taint;
        return unknown_output(node, walk_round(walk, node, any));
    }
    walk->repeats *= values.count;
    for (size_t i = 0; i < values.count; i++)
        taint |= walk_round(walk, node, values.items[i]);
    walk->repeats = repeats;
    return unknown_output(node, taint);
}

static struct asb_stream walk_definition(struct asb_walk *walk, const struct asb_node *node)
{
    struct asb_function *function = asb_arena_take(walk->arena, sizeof *function);
    struct asb_binding binding = asb_scope_find(walk, ASB_BINDING_FUNCTION, node->name);

    *function = (struct asb_function){walk->functions, node};
    walk->functions = function;
    binding.name = node->name;
    binding.function = function;
    binding.flags |= ASB_BOUND_KNOWN;
    asb_scope_bind(walk, binding);
    /* The shell calls this one by itself, with the words of any command that it cannot find. */
    function->implicit = asb_name_among(node->name, "command_not_found_handle");
    return unknown_output(node, 0);
}

static struct asb_stream walk_test(struct asb_walk *walk, const struct asb_node *node)
{
    struct asb_field previous = asb_field_text(walk, "", node->span);

    for (const struct asb_word *word = node->words; word; word = word->next) {
        struct asb_field operand = asb_expand_whole(walk, word);

        asb_check_subscript(walk, &operand);
        asb_note_tested(walk, &previous, &operand);
        previous = operand;
    }
    return unknown_output(node, 0);
}

static struct asb_stream walk_arithmetic(struct asb_walk *walk, const struct asb_node *node)
{
    return unknown_output(node, asb_expand_arithmetic(walk, node->words));
}

static struct asb_stream walk_bracketed(struct asb_walk *walk, const struct asb_node *node)
{
    return asb_walk_subshell(walk, node->children);
}

struct asb_stream asb_walk_node(struct asb_walk *walk, const struct asb_node *node)
{
    static struct asb_stream (*const walkers[])(struct asb_walk *, const struct asb_node *) = {
        [ASB_NODE_SIMPLE] = asb_walk_simple,  [ASB_NODE_LIST] = walk_list,
        [ASB_NODE_CHAIN] = walk_chain,        [ASB_NODE_PIPELINE] = walk_pipeline,
        [ASB_NODE_SUBSHELL] = walk_bracketed, [ASB_NODE_IF] = walk_if,
        [ASB_NODE_LOOP] = walk_loop,          [ASB_NODE_FOR] = walk_for,
        [ASB_NODE_CASE] = walk_case,          [ASB_NODE_FUNCTION] = walk_definition,
        [ASB_NODE_TEST] = walk_test,          [ASB_NODE_ARITHMETIC] = walk_arithmetic,
    };
    bool redirected = node->redirects && node->kind != ASB_NODE_SIMPLE;
    struct asb_stream input = walk->input;

    asb_walk_descend(walk, node->span);
    if (redirected)
        asb_walk_redirects(walk, node->redirects);

    struct asb_stream output = walkers[node->kind](walk, node);
    if (redirected)
        walk->input = input;
    walk->depth--;
    return output;
}

struct asb_stream asb_walk_function(struct asb_walk *walk, struct asb_function *function,
                                    struct asb_call call)
{
    struct asb_scope before = walk->scope;
    unsigned jumps = walk->jumps;

    if (function->active > 0 && walk->detached && walk->input.kind != ASB_STREAM_FILE)
        asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                           "the function pipes into itself in the background, as a fork bomb does",
                           function->definition->span);
    if (function->active >= ACTIVE_CALLS_MAX)
        return unknown_output(function->definition, 0);
    walk->scope.arguments = NULL;
    if (function->active > 0)
        asb_scope_forget(walk, NULL, 0);
    else if (call.count > 0)
        asb_scope_set_arguments(walk, asb_call_from(call, 1));
    function->called = true;
    function->active++;

    struct asb_stream output = asb_walk_node(walk, function->definition->children);
    function->active--;
    walk->scope.arguments = before.arguments;
    asb_scope_forget(walk, before.bindings, ASB_BOUND_LOCAL);
    if (walk->jumps != jumps)
        asb_scope_doubt(walk, &before);
    return output;
}

void asb_walk_uncalled(struct asb_walk *walk)
{
    if (walk->functions)
        asb_scope_forget(walk, NULL, 0);
    while (walk->functions) {
        struct asb_function *function = walk->functions;
        struct asb_scope scope = walk->scope;

        walk->functions = function->next;
        if (!function->called || function->implicit)
            asb_walk_function(walk, function, (struct asb_call){0});
        walk->scope = scope;
    }
}
