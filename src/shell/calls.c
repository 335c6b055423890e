/* Simple commands: their assignments and redirections, and what their name turns out to mean. */
#include "base/path.h"
#include "base/text.h"
#include "shell/utilities.h"

#include <string.h>

/* What a decision about a command costs, in the arena's steps. */
enum {
    COMMAND_STEPS = 128
};

struct asb_call asb_call_from(struct asb_call call, size_t first)
{
    if (first >= call.count)
        return (struct asb_call){0};
    return (struct asb_call){call.fields + first, call.count - first};
}

struct asb_span asb_call_span(struct asb_call call)
{
    if (call.count == 0)
        return (struct asb_span){0};
    return asb_span_join(call.fields[0].span, call.fields[call.count - 1].span);
}

struct asb_stream asb_call_output(const struct asb_walk *walk, struct asb_call call)
{
    struct asb_stream output = {ASB_STREAM_PIPE, walk->input.taint, .span = asb_call_span(call)};

    for (size_t i = 0; i < call.count; i++)
        output.taint |= call.fields[i].taint;
    return output;
}

void asb_report_concern(struct asb_walk *walk, enum asb_concern concern, const char *reason,
                        struct asb_span span)
{
    if (walk->observer->concern)
        walk->observer->concern(walk->observer->context, concern, reason, span);
}

static void report_spelling(struct asb_walk *walk, struct asb_call call, bool transparent,
                            const char *home)
{
    const char **argv = asb_arena_take(walk->arena, (call.count + 1) * sizeof *argv);
    unsigned *traits = asb_arena_take(walk->arena, call.count * sizeof *traits);

    for (size_t i = 0; i < call.count; i++) {
        argv[i] =
            asb_field_replace(walk, &call.fields[i], ASB_HOME_TEXT, &(struct asb_field){{home}})
                .text.bytes;
        traits[i] = call.fields[i].traits;
    }
    asb_arena_spend(walk->arena, COMMAND_STEPS);
    walk->observer->command(
        walk->observer->context,
        &(struct asb_shell_command){argv, traits, asb_call_span(call), transparent});
}

void asb_report_command(struct asb_walk *walk, struct asb_call call, bool transparent)
{
    report_spelling(walk, call, transparent, walk->observer->home);
    /* A deny pattern may spell the home folder either way. */
    for (size_t i = 1; i < call.count; i++) {
        if (strchr(call.fields[i].text.bytes, ASB_HOME)) {
            report_spelling(walk, call, true, "~");
            break;
        }
    }
}

static bool names_descriptor(const struct asb_field *target)
{
    return target->text.bytes[strspn(target->text.bytes, "0123456789-")] == '\0';
}

static void redirect_file(struct asb_walk *walk, const struct asb_redirect *redirect,
                          const struct asb_field *target)
{
    static const unsigned uses[] = {
        [ASB_REDIRECT_READ] = ASB_USE_READ,
        [ASB_REDIRECT_WRITE] = ASB_USE_WRITE,
        [ASB_REDIRECT_UPDATE] = ASB_USE_READ | ASB_USE_WRITE,
        [ASB_REDIRECT_COPY_IN] = ASB_USE_READ,
        [ASB_REDIRECT_COPY_OUT] = ASB_USE_WRITE,
    };
    const char *name = target->text.bytes;
    bool copies = redirect->kind >= ASB_REDIRECT_COPY_IN &&
                  (names_descriptor(target) || (target->traits & ASB_WORD_COMPUTED));
    struct asb_stream stream = {ASB_STREAM_PIPE, target->taint, .span = redirect->span};

    if (asb_text_starts(name, "/dev/tcp/") || asb_text_starts(name, "/dev/udp/")) {
        asb_report_concern(walk, ASB_CONCERN_ATTACK,
                           "the redirection opens a raw network connection", redirect->span);
    } else if (target->feed) {
        stream = *target->feed;
    } else if (redirect->standard_input && !copies && !(uses[redirect->kind] & ASB_USE_WRITE)) {
        stream = asb_script_stream(walk, target);
    } else if (!copies) {
        stream.taint = asb_report_file(walk, target, uses[redirect->kind]);
    } else if (asb_field_is(target, "0")) {
        stream = walk->input;
    }
    if (redirect->standard_input)
        walk->input = stream;
}

void asb_walk_redirects(struct asb_walk *walk, const struct asb_redirect *redirects)
{
    for (const struct asb_redirect *redirect = redirects; redirect; redirect = redirect->next) {
        struct asb_fields targets = {0};

        if (redirect->kind != ASB_REDIRECT_TEXT) {
            asb_expand_word(walk, redirect->word, &targets);
            for (size_t i = 0; i < targets.count; i++)
                redirect_file(walk, redirect, &targets.items[i]);
            continue;
        }

        struct asb_field text = asb_expand_whole(walk, redirect->word);
        enum asb_stream_kind kind = text.traits & ASB_WORD_GLOB ? ASB_STREAM_PIPE : ASB_STREAM_TEXT;
        if (redirect->standard_input)
            walk->input = (struct asb_stream){kind, text.taint, text.text, redirect->span};
    }
}

static struct asb_stream walk_program(struct asb_walk *walk, struct asb_call call)
{
    const struct asb_field *name = &call.fields[0];
    const struct asb_utility *program = asb_utility_find(asb_path_name(name->text.bytes));
    struct asb_scope scope = walk->scope;
    struct asb_stream input = walk->input;

    if (strchr(name->text.bytes, '/'))
        asb_report_file(walk, name, ASB_USE_READ);
    if (!program) {
        asb_report_command(walk, call, false);
        return asb_call_output(walk, call);
    }

    struct asb_stream output = program->walk(walk, program, call);
    walk->scope = scope;
    walk->input = input;
    return output;
}

/* Returns whether only the folder is computed, as in "$VIRTUAL_ENV/bin/python". */
static bool vet_computed_name(struct asb_walk *walk, const struct asb_field *name)
{
    if (asb_check_payload(walk, name->taint, name->span))
        return false;
    if (name->traits != ASB_WORD_COMPUTED || strchr(asb_path_name(name->text.bytes), ASB_UNKNOWN)) {
        asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                           "the command's name is computed, so it cannot be checked", name->span);
        return false;
    }
    asb_report_concern(walk, ASB_CONCERN_LOOSE,
                       "the program's folder is computed, so it cannot be checked", name->span);
    return true;
}

static struct asb_stream dispatch(struct asb_walk *walk, struct asb_call call,
                                  enum asb_lookup lookup)
{
    const struct asb_field *name = &call.fields[0];
    struct asb_stream output = {0};
    unsigned taint = 0;

    if (name->traits && !vet_computed_name(walk, name))
        return asb_call_output(walk, call);
    if (lookup == ASB_LOOKUP_ALL) {
        struct asb_binding found = asb_scope_find(walk, ASB_BINDING_FUNCTION, name->text.bytes);
        struct asb_scope before = walk->scope;

        if (found.function)
            output = asb_walk_function(walk, found.function, call);
        /* A POSIX shell lets no function take the place of these. */
        if (found.function && (found.flags & ASB_BOUND_KNOWN) &&
            !asb_name_among(name->text.bytes, ". eval exec trap export readonly set unset shift"))
            return output;
        if (found.function)
            asb_scope_doubt(walk, &before);
        taint = output.taint;
    }
    if (lookup == ASB_LOOKUP_PROGRAMS || !asb_walk_builtin(walk, call, &output))
        output = walk_program(walk, call);
    output.taint |= taint;
    return output;
}

struct asb_stream asb_walk_call(struct asb_walk *walk, struct asb_call call, enum asb_lookup lookup)
{
    if (call.count == 0)
        return (struct asb_stream){0};
    asb_walk_descend(walk, asb_call_span(call));
    asb_arena_spend(walk->arena, call.count);

    struct asb_stream output = dispatch(walk, call, lookup);
    walk->depth--;
    return output;
}

struct asb_stream asb_walk_simple(struct asb_walk *walk, const struct asb_node *node)
{
    struct asb_stream input = walk->input;
    struct asb_fields fields = {0};

    for (const struct asb_word *word = node->words; word; word = word->next)
        asb_expand_word(walk, word, &fields);
    asb_walk_redirects(walk, node->redirects);

    /* In "IFS=, read", IFS is the builtin's own business. */
    bool reads = fields.count > 0 && asb_field_is(fields.items, "read") &&
                 !asb_scope_find(walk, ASB_BINDING_FUNCTION, "read").function;
    for (const struct asb_word *word = node->assignments; word; word = word->next) {
        struct asb_field assignment = asb_expand_whole(walk, word);

        if (!reads)
            asb_scope_assign(walk, &assignment, fields.count > 0 ? ASB_BOUND_EXPORTED : 0);
    }

    struct asb_stream output = asb_walk_call(walk, asb_fields_call(&fields), ASB_LOOKUP_ALL);
    /* Whether an assignment outlasts its command depends on the shell and its mode. */
    for (const struct asb_word *word = node->assignments; word && fields.count > 0 && !reads;
         word = word->next)
        asb_scope_set(walk, word->name, NULL, 0, 0);
    /* $(< file) reads the file, and a bare "exec" keeps its redirections. */
    if (fields.count == 0)
        output.taint = walk->input.taint;
    if (fields.count != 1 || !asb_field_is(fields.items, "exec"))
        walk->input = input;
    output.span = node->span;
    return output;
}
