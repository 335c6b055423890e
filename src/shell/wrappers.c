/* Programs that run a command given in their arguments. */
#include "base/path.h"
#include "shell/utilities.h"

#include <string.h>

/* What a wrapper's own arguments came to. */
struct wrapping {
    struct asb_call command;
    struct asb_field code;  /* shell text from an option, if `text.bytes` is set */
    struct asb_field words; /* likewise, for env -S */
    const char *marker;
    bool query;
    bool direct;
    bool has_options;
};

bool asb_is_system_program(struct asb_call call)
{
    static const char *const folders[] = {"",       "/bin/",     "/usr/bin/", "/usr/local/bin/",
                                          "/sbin/", "/usr/sbin/"};
    const char *path = call.fields[0].text.bytes;
    size_t length = (size_t)(asb_path_name(path) - path);

    for (size_t i = 0; i < ASB_COUNT(folders); i++)
        if (strlen(folders[i]) == length && memcmp(path, folders[i], length) == 0)
            return true;
    return false;
}

void asb_report_loose_wrapper(struct asb_walk *walk, const struct asb_field *argument)
{
    asb_report_concern(walk, ASB_CONCERN_LOOSE,
                       "a computed argument could change which command is run", argument->span);
}

static void apply_option(struct asb_walk *walk, struct wrapping *wrapping,
                         const struct asb_argument *argument)
{
    const struct asb_field *value = &argument->value;

    wrapping->has_options = true;
    wrapping->query |= argument->kind == ASB_SWITCH_QUERY;
    wrapping->direct |= argument->kind == ASB_SWITCH_DIRECT;
    if (argument->kind == ASB_OPTION_READ)
        walk->input = (struct asb_stream){
            ASB_STREAM_FILE, asb_report_file(walk, value, ASB_USE_READ), .span = value->span};
    else if (argument->kind == ASB_OPTION_WRITE)
        asb_report_file(walk, value, ASB_USE_WRITE);
    else if (argument->kind == ASB_OPTION_FOLDER)
        walk->scope.folder = asb_locate_folder(walk, value);
    else if (argument->kind == ASB_OPTION_CODE)
        wrapping->code = *value;
    else if (argument->kind == ASB_OPTION_WORDS)
        wrapping->words = *value;
    else if (argument->kind == ASB_OPTION_MARKER || argument->kind == ASB_OPTION_DEFAULT_MARKER)
        wrapping->marker = value->text.length > 0 ? value->text.bytes : "{}";
    if (argument->kind == ASB_OPTION_MARKER && value->traits)
        asb_report_loose_wrapper(walk, value);
}

static bool is_assignment(const struct asb_field *field)
{
    return field->text.bytes[strcspn(field->text.bytes, "=" ASB_UNKNOWN_TEXT)] == '=';
}

static struct wrapping read_wrapping(struct asb_walk *walk, const struct asb_utility *program,
                                     struct asb_call call)
{
    struct asb_option_reader reader = {program, call, 1};
    struct wrapping wrapping = {0};
    unsigned leading = program->leading;

    for (struct asb_argument argument; asb_read_argument(&reader, &argument);) {
        if (argument.kind != ASB_OPERAND) {
            apply_option(walk, &wrapping, &argument);
        } else if (asb_field_is(&argument.value, "-")) {
            wrapping.has_options = true;
        } else if ((program->traits & ASB_UTILITY_ASSIGNS) && is_assignment(&argument.value)) {
            asb_scope_assign(walk, &argument.value, ASB_BOUND_EXPORTED);
        } else if (leading > 0) {
            leading--;
        } else {
            wrapping.command = asb_call_from(call, reader.next - 1);
            break;
        }
        if (argument.loose)
            asb_report_loose_wrapper(walk, &argument.value);
        if (wrapping.words.text.bytes) {
            wrapping.command = asb_call_from(call, reader.next);
            break;
        }
    }
    return wrapping;
}

/* env -S: the words go back in front of the remaining arguments. */
static struct asb_stream walk_split(struct asb_walk *walk, struct asb_call call,
                                    const struct wrapping *wrapping)
{
    struct asb_fields fields = {0};

    asb_fields_add(walk, &fields, call.fields[0]);
    if (!asb_field_split(walk, &wrapping->words, &fields)) {
        asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                           "the words use escapes or variables, so the command cannot be checked",
                           wrapping->words.span);
        return asb_call_output(walk, call);
    }
    asb_fields_add_call(walk, &fields, wrapping->command);
    return asb_walk_call(walk, asb_fields_call(&fields), ASB_LOOKUP_PROGRAMS);
}

/* The command of xargs or parallel, with what their input adds to it. */
static struct asb_call add_input(struct asb_walk *walk, const struct asb_utility *program,
                                 const struct wrapping *wrapping)
{
    struct asb_call command = wrapping->command;
    struct asb_field item = asb_field_text(walk, ASB_UNKNOWN_TEXT, asb_call_span(command));
    bool joins = program->traits & ASB_UTILITY_JOINS;
    const char *marker = wrapping->marker ? wrapping->marker : joins ? "{}" : "";
    struct asb_stream input = walk->input;
    struct asb_fields fields = {0};

    item.taint = input.taint;
    walk->input = (struct asb_stream){ASB_STREAM_FILE};
    for (size_t i = 0; i < command.count; i++) {
        if (joins && strncmp(command.fields[i].text.bytes, ":::", 3) == 0)
            break;
        asb_fields_add(walk, &fields, asb_field_replace(walk, &command.fields[i], marker, &item));
    }
    if (wrapping->marker && !joins)
        return asb_fields_call(&fields);

    size_t count = fields.count;
    if (input.kind == ASB_STREAM_TEXT && !wrapping->has_options && !joins) {
        struct asb_field text = asb_field_of(input.text, input.span, input.taint);

        if (asb_field_split(walk, &text, &fields))
            return asb_fields_call(&fields);
    }
    fields.count = count;
    item.traits |= ASB_WORD_SPLITS;
    asb_fields_add(walk, &fields, item);
    return asb_fields_call(&fields);
}

struct asb_stream asb_walk_wrapper(struct asb_walk *walk, const struct asb_utility *program,
                                   struct asb_call call)
{
    struct wrapping wrapping = read_wrapping(walk, program, call);
    struct asb_call command = wrapping.command;
    bool has_text = wrapping.code.text.bytes || wrapping.words.text.bytes;

    if (!wrapping.query && !has_text && command.count == 0 &&
        (program->traits & ASB_UTILITY_STARTS_SHELL))
        return asb_walk_script(walk, call, NULL, command);
    if (wrapping.query || (!has_text && command.count == 0)) {
        struct asb_stream output = asb_call_output(walk, call);

        asb_report_command(walk, call, false);
        output.taint |= program->traits & ASB_UTILITY_PRINTS_SECRETS ? ASB_TAINT_SECRET : 0;
        return output;
    }
    asb_report_command(walk, call, asb_is_system_program(call));
    walk->scope.opaque |= (program->traits & ASB_UTILITY_RESETS) &&
                          (wrapping.has_options || (program->traits & ASB_UTILITY_STARTS_SHELL));
    if (wrapping.words.text.bytes)
        return walk_split(walk, call, &wrapping);
    if (program->traits & ASB_UTILITY_APPENDS)
        command = add_input(walk, program, &wrapping);
    if (!has_text && (!(program->traits & ASB_UTILITY_JOINS) || wrapping.direct))
        return asb_walk_call(walk, command, ASB_LOOKUP_PROGRAMS);

    struct asb_field code = has_text ? wrapping.code : asb_field_join(walk, command, " ");
    return asb_walk_new_shell(walk, &code, (struct asb_call){0}, false);
}

struct asb_stream asb_walk_interpreter(struct asb_walk *walk, const struct asb_utility *program,
                                       struct asb_call call)
{
    struct asb_stream output = asb_call_output(walk, call);
    struct asb_option_reader reader = {program, call, 1};
    struct asb_argument argument;
    bool supplied = false;
    bool in_place = false;

    asb_report_command(walk, call, false);
    while (asb_read_argument(&reader, &argument) && argument.kind != ASB_OPERAND) {
        const struct asb_field *value = &argument.value;

        if (argument.kind == ASB_OPTION_PATTERN || argument.kind == ASB_SWITCH_QUERY)
            return output;
        in_place |= argument.kind == ASB_OPTION_IN_PLACE;
        supplied |= argument.kind == ASB_OPTION_CODE;
        if (argument.kind == ASB_OPTION_CODE && !asb_check_payload(walk, value->taint, value->span))
            asb_check_foreign_code(walk, value->text, value->span);
    }
    if (!supplied) {
        struct asb_stream script =
            asb_script_stream(walk, argument.kind == ASB_OPERAND ? &argument.value : NULL);
        struct asb_span span = asb_span_join(script.span, asb_call_span(call));

        if (script.kind != ASB_STREAM_FILE && !asb_check_payload(walk, script.taint, span) &&
            script.kind == ASB_STREAM_TEXT)
            asb_check_foreign_code(walk, script.text, span);
    }
    for (size_t i = reader.next - supplied;
         in_place && argument.kind == ASB_OPERAND && i < call.count; i++)
        asb_report_file(walk, &call.fields[i], ASB_USE_READ | ASB_USE_WRITE);
    return output;
}
