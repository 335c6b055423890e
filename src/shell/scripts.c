/* Shell text within shell text: eval, sh -c, and what is fed to a shell. */
#include "base/path.h"
#include "base/text.h"
#include "shell/utilities.h"

#include <string.h>

/* Returns false if the code must not be taken at its word. */
static bool vet(struct asb_walk *walk, const struct asb_field *code)
{
    if (asb_check_payload(walk, code->taint, code->span))
        return false;
    if (code->traits)
        asb_report_concern(walk, ASB_CONCERN_LOOSE,
                           "a computed value becomes shell text, so it could hold any command",
                           code->span);
    return true;
}

static struct asb_stream walk_reading(struct asb_walk *walk, const struct asb_field *code,
                                      struct asb_script *script)
{
    struct asb_stream output = {ASB_STREAM_PIPE, .span = code->span};

    script->source = code->text;
    if (asb_shell_parse(walk->arena, script) == 0)
        output = asb_walk_node(walk, script->tree);
    else if (!script->posix)
        asb_report_concern(walk, ASB_CONCERN_INVALID, walk->arena->fault, walk->arena->place);
    output.taint |= code->taint;
    return output;
}

/* Walks the code as bash reads it, and also as dash does where that may differ. */
static struct asb_stream walk_readings(struct asb_walk *walk, const struct asb_field *code)
{
    struct asb_script script = {0};
    struct asb_scope before = walk->scope;

    if (!vet(walk, code))
        return (struct asb_stream){ASB_STREAM_PIPE, code->taint, .span = code->span};

    struct asb_stream output = walk_reading(walk, code, &script);
    if (script.divergent && walk->maybe_dash) {
        struct asb_scope after = walk->scope;

        walk->scope = before;
        output.taint |= walk_reading(walk, code, &(struct asb_script){.posix = true}).taint;
        walk->scope = after;
    }
    return output;
}

struct asb_stream asb_walk_code(struct asb_walk *walk, const struct asb_field *code)
{
    struct asb_scope before = walk->scope;
    struct asb_stream output = walk_readings(walk, code);

    if (code->traits)
        asb_scope_doubt(walk, &before);
    return output;
}

struct asb_stream asb_walk_new_shell(struct asb_walk *walk, const struct asb_field *code,
                                     struct asb_call arguments, bool surely_bash)
{
    struct asb_walk shell = *walk;
    struct asb_fields zero = {0};

    shell.functions = NULL;
    shell.maybe_dash = !surely_bash;
    asb_scope_bind(&shell, (struct asb_binding){.kind = ASB_BINDING_NEW_SHELL});
    asb_scope_set_arguments(&shell, asb_call_from(arguments, 1));
    if (arguments.count > 0)
        asb_fields_add(&shell, &zero, arguments.fields[0]);
    if (arguments.count > 0 && (arguments.fields[0].traits & (ASB_WORD_SPLITS | ASB_WORD_GLOB)))
        shell.scope.arguments = NULL;
    asb_scope_set(&shell, "0", zero.count > 0 ? &zero : NULL, 0, 0);

    struct asb_stream output = walk_readings(&shell, code);
    asb_walk_uncalled(&shell);
    return output;
}

struct asb_stream asb_script_stream(struct asb_walk *walk, const struct asb_field *script)
{
    if (!script || asb_field_is(script, "-"))
        return walk->input;
    if (script->feed)
        return *script->feed;

    const char *path = asb_locate(walk, walk->scope.folder, script->text.bytes).path;
    if (asb_name_among(path, "/dev/stdin /dev/fd/0 /proc/self/fd/0"))
        return walk->input;

    bool descriptor = asb_text_starts(path, "/dev/fd/") || asb_text_starts(path, "/dev/std") ||
                      (asb_text_starts(path, "/proc/") && strstr(path, "/fd/"));
    return (struct asb_stream){descriptor ? ASB_STREAM_PIPE : ASB_STREAM_FILE,
                               asb_report_file(walk, script, ASB_USE_READ) & ASB_TAINT_SECRET,
                               .span = script->span};
}

/*
 * Whether the shell runs nothing but the text that it is given. Start-up files are scripts, so a
 * shell that the text points at some needs an allow entry, as "bash script.sh" does.
 */
static bool is_mere_wrapper(struct asb_walk *walk, struct asb_call call)
{
    static const char *const pointers[] = {"BASH_ENV", "HOME", "ZDOTDIR"};

    for (size_t i = 0; i < ASB_COUNT(pointers); i++)
        if (asb_scope_find(walk, ASB_BINDING_VARIABLE, pointers[i]).name)
            return false;
    return asb_is_system_program(call);
}

/* Judges a call that takes its commands from `stream`. Returns true if they are in `code`. */
static bool open_script(struct asb_walk *walk, struct asb_call call, struct asb_stream stream,
                        struct asb_field *code)
{
    struct asb_span span = asb_span_join(stream.span, asb_call_span(call));

    asb_report_command(walk, call, stream.kind != ASB_STREAM_FILE && is_mere_wrapper(walk, call));
    if (stream.kind == ASB_STREAM_FILE || asb_check_payload(walk, stream.taint, span))
        return false;
    if (stream.kind == ASB_STREAM_PIPE) {
        asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                           "the shell reads commands that are not known", span);
        return false;
    }
    *code = asb_field_of(stream.text, stream.span, stream.taint);
    return true;
}

static bool is_bash(struct asb_call call)
{
    return asb_name_among(asb_path_name(call.fields[0].text.bytes), "bash rbash zsh ksh mksh");
}

struct asb_stream asb_walk_script(struct asb_walk *walk, struct asb_call call,
                                  const struct asb_field *script, struct asb_call arguments)
{
    struct asb_stream output = asb_call_output(walk, call);
    struct asb_fields words = {0};
    struct asb_field code;

    if (!open_script(walk, call, asb_script_stream(walk, script), &code)) {
        output.taint |= script ? 0 : ASB_TAINT_SHELL;
        return output;
    }
    /* The commands read the rest of their own text, if anything. */
    if (!script)
        walk->input = (struct asb_stream){ASB_STREAM_PIPE, .span = code.span};
    asb_fields_add(walk, &words, script ? *script : call.fields[0]);
    asb_fields_add_call(walk, &words, arguments);
    return asb_walk_new_shell(walk, &code, asb_fields_call(&words), is_bash(call));
}

struct asb_stream asb_walk_source(struct asb_walk *walk, struct asb_call call)
{
    size_t first = call.count > 1 && asb_field_is(&call.fields[1], "--") ? 2 : 1;
    struct asb_field code;

    if (first >= call.count ||
        !open_script(walk, call, asb_script_stream(walk, &call.fields[first]), &code))
        return asb_call_output(walk, call);
    if (first + 1 < call.count)
        walk->scope.arguments = NULL;
    return asb_walk_code(walk, &code);
}

struct shell_options {
    size_t end;
    bool command;     /* -c */
    bool input;       /* -s */
    bool informs;     /* --version */
    bool interactive; /* -i, with which $ENV or --rcfile is run first */
};

static struct shell_options read_shell_options(struct asb_walk *walk, struct asb_call call)
{
    struct shell_options options = {1};

    while (options.end < call.count) {
        const struct asb_field *field = &call.fields[options.end];
        const char *text = field->text.bytes;
        size_t values = 0;

        if (text[0] != '-' && text[0] != '+')
            break;
        options.end++;
        if (asb_name_among(text, "- --"))
            break;
        if (text[1] == '-' || asb_name_among(text, "-rcfile -init-file -norc -noprofile -posix")) {
            values = asb_text_ends(text, "-rcfile") || asb_text_ends(text, "-init-file");
            options.informs |= asb_name_among(text, "--version --help");
        } else {
            options.command |= strchr(text, 'c') != NULL;
            options.input |= strchr(text, 's') != NULL;
            options.interactive |= strchr(text, 'i') != NULL;
            for (; *text; text++)
                values += *text == 'o' || *text == 'O';
        }
        if (field->traits)
            asb_report_loose_wrapper(walk, field);
        for (; values > 0 && options.end < call.count; values--, options.end++)
            if (call.fields[options.end].traits & ASB_WORD_SPLITS)
                asb_report_loose_wrapper(walk, &call.fields[options.end]);
    }
    return options;
}

struct asb_stream asb_walk_shell(struct asb_walk *walk, const struct asb_utility *program,
                                 struct asb_call call)
{
    struct shell_options options = read_shell_options(walk, call);
    struct asb_call operands = asb_call_from(call, options.end);
    const struct asb_field *first = operands.fields;

    (void)program;
    if (options.interactive)
        asb_report_command(walk, call, false);
    if (options.command && first) {
        asb_report_command(walk, call, is_mere_wrapper(walk, call));
        return asb_walk_new_shell(walk, first, asb_call_from(operands, 1), is_bash(call));
    }
    if (options.command || options.informs) {
        asb_report_command(walk, call, false);
        return asb_call_output(walk, call);
    }
    if (!first || options.input)
        return asb_walk_script(walk, call, NULL, operands);

    /* What looks like a script's name could turn out to be -c. */
    if (first->text.bytes[0] == ASB_UNKNOWN &&
        ((first->traits & ASB_WORD_SPLITS) ||
         (operands.count > 1 && !strchr(first->text.bytes, '/'))))
        asb_report_loose_wrapper(walk, first);
    return asb_walk_script(walk, call, first, asb_call_from(operands, 1));
}
