/* Builtins: those that need no entry in an allow list, and what they do to the scope. */
#include "shell/utilities.h"

#include <stdlib.h>
#include <string.h>

static bool is_option(const struct asb_field *field)
{
    return (field->text.bytes[0] == '-' || field->text.bytes[0] == '+') && field->text.length > 1;
}

/* What follows the builtin's name and options. */
static struct asb_call operands_of(struct asb_call call)
{
    size_t first = 1;

    while (first < call.count && is_option(&call.fields[first]))
        if (asb_field_is(&call.fields[first++], "--"))
            break;
    return asb_call_from(call, first);
}

static bool has_option(struct asb_call call, const char *letters)
{
    for (size_t i = 1; i < call.count && is_option(&call.fields[i]); i++)
        if (strpbrk(call.fields[i].text.bytes, letters))
            return true;
    return false;
}

static void enter_folder(struct asb_walk *walk, struct asb_location folder)
{
    walk->scope.previous = walk->scope.folder;
    walk->scope.folder = folder;
    if (asb_scope_find(walk, ASB_BINDING_VARIABLE, "PWD").name)
        asb_scope_set(walk, "PWD", NULL, 0, 0);
}

static void change_folder(struct asb_walk *walk, struct asb_call call)
{
    struct asb_call operands = operands_of(call);

    if (operands.count == 0)
        enter_folder(walk, asb_locate(walk, walk->scope.folder, ASB_HOME_TEXT));
    else if (asb_field_is(operands.fields, "-"))
        enter_folder(walk, walk->scope.previous);
    else
        enter_folder(walk, asb_locate_folder(walk, operands.fields));
}

static void push_folder(struct asb_walk *walk, struct asb_call call)
{
    struct asb_folder_stack *pushed = asb_arena_take(walk->arena, sizeof *pushed);

    *pushed = (struct asb_folder_stack){walk->scope.pushed, walk->scope.folder};
    if (call.count == 2 && !is_option(&call.fields[1])) {
        walk->scope.pushed = pushed;
        change_folder(walk, call);
    } else {
        walk->scope.pushed = NULL;
        enter_folder(walk, asb_locate_unknown(walk));
    }
}

static void pop_folder(struct asb_walk *walk, struct asb_call call)
{
    const struct asb_folder_stack *pushed = call.count == 1 ? walk->scope.pushed : NULL;

    walk->scope.pushed = pushed ? pushed->next : NULL;
    enter_folder(walk, pushed ? pushed->folder : asb_locate_unknown(walk));
}

/* Changes the flags of a name that is already bound. */
static void mark(struct asb_walk *walk, enum asb_binding_kind kind, const char *name,
                 unsigned added, unsigned removed)
{
    struct asb_binding binding = asb_scope_find(walk, kind, name);

    binding.flags = (binding.flags | added) & ~removed;
    if (binding.name)
        asb_scope_bind(walk, binding);
}

static void declare(struct asb_walk *walk, struct asb_call call)
{
    struct asb_call operands = operands_of(call);
    bool exports = asb_field_is(call.fields, "export");
    bool fixes = asb_field_is(call.fields, "readonly");
    bool converts =
        has_option(call, "ilucA+" ASB_UNKNOWN_TEXT) || (exports && has_option(call, "n"));
    unsigned flags = (exports || has_option(call, "x") ? ASB_BOUND_EXPORTED : 0) |
                     (fixes || converts || has_option(call, "r") ? ASB_BOUND_FIXED : 0) |
                     (exports || fixes || has_option(call, "g") ? 0 : ASB_BOUND_LOCAL);
    bool functions = has_option(call, "fF");
    bool arrays = has_option(call, "aA");

    /* Through a name reference, an assignment may reach any variable. */
    walk->scope.opaque |= !exports && has_option(call, "n" ASB_UNKNOWN_TEXT);
    for (size_t i = 0; i < operands.count; i++) {
        const struct asb_field *operand = &operands.fields[i];
        size_t length = asb_name_length(operand->text.bytes, operand->text.length);
        const char *name = asb_arena_copy(walk->arena, operand->text.bytes, length);

        if (functions)
            mark(walk, ASB_BINDING_FUNCTION, operand->text.bytes, flags & ASB_BOUND_EXPORTED, 0);
        else if (length == operand->text.length && exports)
            mark(walk, ASB_BINDING_VARIABLE, name, flags, 0);
        else
            asb_scope_assign(walk, operand, flags);
        if (converts)
            mark(walk, ASB_BINDING_VARIABLE, name, 0, ASB_BOUND_KNOWN);
        /* With -a, a quoted value is parsed as an array, substitutions and all. */
        if (!operand->array && arrays && strstr(operand->text.bytes, "=(") &&
            strpbrk(operand->text.bytes, "$`<>"))
            asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                               "a quoted array is expanded again, and may run any command",
                               operand->span);
    }
}

static void unset(struct asb_walk *walk, struct asb_call call)
{
    struct asb_call operands = operands_of(call);

    for (size_t i = 0; i < operands.count; i++) {
        const struct asb_field *operand = &operands.fields[i];

        asb_scope_assign(walk, operand, 0);
        mark(walk, ASB_BINDING_FUNCTION, operand->text.bytes, 0, ASB_BOUND_KNOWN);
        for (const struct asb_function *function = walk->functions; function && operand->traits;
             function = function->next)
            mark(walk, ASB_BINDING_FUNCTION, function->definition->name, 0, ASB_BOUND_KNOWN);
    }
}

static void read_into(struct asb_walk *walk, struct asb_call call)
{
    static const struct asb_utility plain_reader = {
        .options = {[ASB_OPTION_VALUE] = "-d -i -n -N -p -t -u", [ASB_OPTION_WRITE] = "-a"}};
    static const struct asb_utility array_reader = {
        .options = {[ASB_OPTION_VALUE] = "-d -n -u -O -s -c", [ASB_OPTION_CODE] = "-C"}};
    bool arrays = !asb_field_is(call.fields, "read");
    struct asb_option_reader options = {arrays ? &array_reader : &plain_reader, call, 1};

    for (struct asb_argument argument; asb_read_argument(&options, &argument);) {
        argument.value.taint |= walk->input.taint;
        if (argument.kind == ASB_OPERAND || argument.kind == ASB_OPTION_WRITE)
            asb_scope_assign(walk, &argument.value, 0);
        if (argument.kind == ASB_OPTION_CODE)
            asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                               "the callback is run with words that are not known",
                               argument.value.span);
    }
}

static void forget_names(struct asb_walk *walk, struct asb_call call)
{
    for (size_t i = 1; i < call.count; i++)
        asb_scope_forget_names(walk, &call.fields[i]);
}

static void test(struct asb_walk *walk, struct asb_call call)
{
    for (size_t i = 2; i < call.count; i++) {
        if (asb_field_is(&call.fields[i - 1], "-v"))
            asb_check_subscript(walk, &call.fields[i]);
        asb_note_tested(walk, &call.fields[i - 1], &call.fields[i]);
    }
}

static void set(struct asb_walk *walk, struct asb_call call)
{
    size_t first = 1;
    bool ended = false;

    for (; !ended && first < call.count && is_option(&call.fields[first]); first++) {
        ended = asb_field_is(&call.fields[first], "--");
        first += strchr(call.fields[first].text.bytes, 'o') != NULL;
    }
    if (!ended && first < call.count &&
        (call.fields[first].traits || asb_field_is(&call.fields[first], "-")))
        walk->scope.arguments = NULL;
    else if (ended || first < call.count)
        asb_scope_set_arguments(walk, asb_call_from(call, first));
}

static void shift(struct asb_walk *walk, struct asb_call call)
{
    const struct asb_binding *arguments = walk->scope.arguments;
    char *end = "";
    size_t count = call.count > 1 ? strtoul(call.fields[1].text.bytes, &end, 10) : 1;

    walk->scope.arguments = NULL;
    if (!arguments || *end != '\0' || count > arguments->values.count)
        return;
    for (size_t i = 0; i < count; i++)
        if (arguments->values.items[i].traits & (ASB_WORD_SPLITS | ASB_WORD_GLOB))
            return;
    asb_scope_set_arguments(walk, asb_call_from(asb_fields_call(&arguments->values), count));
}

static void jump(struct asb_walk *walk, struct asb_call call)
{
    (void)call;
    walk->jumps++;
}

/* Walks code that runs at some later time, when variables may have other values. */
static void walk_later(struct asb_walk *walk, const struct asb_field *code)
{
    struct asb_scope scope = walk->scope;

    asb_scope_forget(walk, NULL, 0);
    walk->scope.arguments = NULL;

    const struct asb_binding *before = walk->scope.bindings;
    asb_walk_code(walk, code);
    scope.opaque |= walk->scope.opaque || walk->scope.bindings != before;
    walk->scope = scope;
}

static void trap(struct asb_walk *walk, struct asb_call call)
{
    struct asb_call operands = operands_of(call);

    if (operands.count > 0 && !has_option(call, "lp") && !asb_field_is(operands.fields, "-") &&
        (operands.count > 1 || (operands.fields->traits & ASB_WORD_SPLITS)))
        walk_later(walk, operands.fields);
}

static void alias(struct asb_walk *walk, struct asb_call call)
{
    for (size_t i = 1; i < call.count; i++) {
        const struct asb_field *operand = &call.fields[i];
        size_t name = strcspn(operand->text.bytes, "=" ASB_UNKNOWN_TEXT);

        if (name == operand->text.length)
            continue;

        /* Any words may follow where it is used. */
        struct asb_field pieces[] = {
            asb_field_from(operand, name + (operand->text.bytes[name] == '=')),
            asb_field_text(walk, "\"$@\"", operand->span)};
        struct asb_field code = asb_field_join(walk, (struct asb_call){pieces, 2}, " ");
        walk_later(walk, &code);
    }
}

static void hash(struct asb_walk *walk, struct asb_call call)
{
    if (has_option(call, "p"))
        asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                           "it makes one command's name stand for another program",
                           asb_call_span(call));
}

static struct asb_stream eval(struct asb_walk *walk, struct asb_call call)
{
    size_t first = call.count > 1 && asb_field_is(&call.fields[1], "--") ? 2 : 1;
    struct asb_field code = asb_field_join(walk, asb_call_from(call, first), " ");

    return asb_walk_code(walk, &code);
}

static struct asb_stream command(struct asb_walk *walk, struct asb_call call)
{
    if (has_option(call, "vV"))
        return asb_call_output(walk, call);
    if (has_option(call, ASB_UNKNOWN_TEXT))
        asb_report_loose_wrapper(walk, &call.fields[1]);
    return asb_walk_call(walk, operands_of(call), ASB_LOOKUP_NO_FUNCTIONS);
}

static struct asb_stream exec(struct asb_walk *walk, struct asb_call call)
{
    static const struct asb_utility options = {.options = {[ASB_OPTION_VALUE] = "-a"}};
    struct asb_option_reader reader = {&options, call, 1};
    struct asb_argument argument;

    while (asb_read_argument(&reader, &argument) && argument.kind != ASB_OPERAND)
        if (argument.loose)
            asb_report_loose_wrapper(walk, &argument.value);
    if (argument.kind != ASB_OPERAND)
        return asb_call_output(walk, call);
    walk->scope.opaque |= has_option(call, "c");
    return asb_walk_call(walk, asb_call_from(call, reader.next - 1), ASB_LOOKUP_PROGRAMS);
}

static const struct builtin {
    const char *names;
    void (*effect)(struct asb_walk *walk, struct asb_call call);
    struct asb_stream (*output)(struct asb_walk *walk, struct asb_call call);
    bool lists_variables; /* when it has no operand */
} builtins[] = {
    {": true false pwd exit type times umask ulimit shopt dirs jobs disown caller help unalias"},
    {"echo", .output = asb_walk_echo},
    {"printf", .output = asb_walk_printf},
    {"test [ [[", test},
    {"cd", change_folder},
    {"pushd", push_folder},
    {"popd", pop_folder},
    {"export declare typeset local readonly", declare, .lists_variables = true},
    {"unset", unset},
    {"read mapfile readarray", read_into},
    {"let getopts wait", forget_names},
    {"set", set, .lists_variables = true},
    {"shift", shift},
    {"return break continue", jump},
    {"trap", trap},
    {"alias", alias},
    {"hash", hash},
    {"eval", .output = eval},
    {"command builtin", .output = command},
    {"exec", .output = exec},
};

bool asb_walk_builtin(struct asb_walk *walk, struct asb_call call, struct asb_stream *output)
{
    const char *name = call.fields[0].text.bytes;

    if (asb_name_among(name, ". source")) {
        *output = asb_walk_source(walk, call);
        return true;
    }
    for (const struct builtin *builtin = builtins; builtin < builtins + ASB_COUNT(builtins);
         builtin++) {
        if (!asb_name_among(name, builtin->names))
            continue;
        asb_report_command(walk, call, true);
        if (builtin->effect)
            builtin->effect(walk, call);
        *output = builtin->output ? builtin->output(walk, call) : (struct asb_stream){0};
        if (builtin->lists_variables &&
            (call.count == 1 || (call.count == 2 && asb_field_is(&call.fields[1], "-p"))))
            output->taint |= ASB_TAINT_SECRET;
        return true;
    }
    return false;
}
