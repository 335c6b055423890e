/* The expansions that put values into a word: parameters, commands and arithmetic. */
#include "base/path.h"
#include "shell/cells.h"

#include <stdlib.h>
#include <string.h>

static void add_cell(struct asb_walk *walk, struct asb_cells *cells, char byte, enum asb_mark mark,
                     struct asb_span place)
{
    asb_cells_add(walk->arena, cells, &(struct asb_cell){byte, mark, place}, 1);
}

static void add_text(struct asb_walk *walk, struct asb_cells *cells, const char *text,
                     enum asb_mark mark, struct asb_span place)
{
    for (; *text; text++)
        add_cell(walk, cells, *text, mark, place);
}

static void add_literal(struct asb_walk *walk, struct asb_cells *cells, const struct asb_part *part)
{
    struct asb_source text = part->text;
    enum asb_mark mark = part->quoted ? ASB_MARK_QUOTED : ASB_MARK_BARE;

    if (text.length == 0)
        add_cell(walk, cells, '\0', ASB_MARK_EMPTY, part->span);
    cells->items = asb_arena_grow(walk->arena, cells->items, cells->count, text.length,
                                  &cells->capacity, sizeof *cells->items);
    for (size_t i = 0; i < text.length; i++)
        cells->items[cells->count++] = (struct asb_cell){text.bytes[i], mark, text.places[i]};
}

static void add_unknown(struct asb_walk *walk, struct asb_cells *cells, const struct asb_part *part,
                        bool splits)
{
    add_cell(walk, cells, ASB_UNKNOWN, splits ? ASB_MARK_LOOSE : ASB_MARK_QUOTED, part->span);
}

/* Whether IFS might split `text` in other places than at its blanks. */
static bool splits_strangely(struct asb_walk *walk, const char *text)
{
    struct asb_binding separators = asb_scope_find(walk, ASB_BINDING_VARIABLE, "IFS");

    if (!separators.name)
        return walk->scope.opaque;
    if (!(separators.flags & ASB_BOUND_KNOWN) || separators.values.count != 1 ||
        separators.values.items[0].traits)
        return true;
    return strpbrk(text, " \t\n") || strpbrk(text, separators.values.items[0].text.bytes);
}

static void add_value(struct asb_walk *walk, struct asb_cells *cells, const struct asb_part *part,
                      const struct asb_field *value)
{
    enum asb_mark mark = value->traits & ASB_WORD_GLOB ? ASB_MARK_PATTERN : ASB_MARK_QUOTED;

    cells->taint |= value->taint;
    cells->feed = value->feed;
    if (!part->quoted && splits_strangely(walk, value->text.bytes)) {
        add_unknown(walk, cells, part, true);
        return;
    }
    if (part->quoted)
        add_cell(walk, cells, '\0', ASB_MARK_EMPTY, part->span);
    for (const char *byte = value->text.bytes; *byte; byte++) {
        bool loose = !part->quoted || (*byte == ASB_UNKNOWN && (value->traits & ASB_WORD_SPLITS));

        add_cell(walk, cells, *byte, loose ? ASB_MARK_LOOSE : mark, part->span);
    }
}

static void add_folder(struct asb_walk *walk, struct asb_cells *cells, const struct asb_part *part)
{
    struct asb_location folder = walk->scope.folder;
    const char *below = folder.from_home ? asb_path_below(folder.path, walk->observer->home) : NULL;

    if (folder.floating) {
        add_unknown(walk, cells, part, !part->quoted);
        return;
    }
    if (below)
        add_text(walk, cells, below[0] ? ASB_HOME_TEXT "/" : ASB_HOME_TEXT, ASB_MARK_QUOTED,
                 part->span);
    add_text(walk, cells, below ? below : folder.path,
             part->quoted ? ASB_MARK_QUOTED : ASB_MARK_LOOSE, part->span);
}

/* A variable that the text never set. */
static void add_inherited(struct asb_walk *walk, struct asb_cells *cells,
                          const struct asb_part *part, const char *name)
{
    if (strcmp(name, "HOME") == 0)
        add_cell(walk, cells, ASB_HOME, ASB_MARK_QUOTED, part->span);
    else if (strcmp(name, "TMPDIR") == 0)
        add_text(walk, cells, "/tmp", ASB_MARK_QUOTED, part->span);
    else if (strcmp(name, "PWD") == 0)
        add_folder(walk, cells, part);
    else
        add_unknown(walk, cells, part, !part->quoted && !asb_name_among(name, "$ ? # RANDOM"));
}

static void add_element(struct asb_walk *walk, struct asb_cells *cells, const struct asb_part *part,
                        const struct asb_fields *values, size_t index)
{
    /* One element that stands for several moves all that follow it. */
    for (size_t i = 0; i < values->count && i < index; i++) {
        asb_arena_spend(walk->arena, 1);
        if (values->items[i].traits & (ASB_WORD_SPLITS | ASB_WORD_GLOB)) {
            cells->taint |= values->items[i].taint;
            add_unknown(walk, cells, part, !part->quoted);
            return;
        }
    }
    if (index < values->count) {
        struct asb_field value = values->items[index];

        value.traits &= ~ASB_WORD_SPLITS;
        add_value(walk, cells, part, &value);
    } else if (part->quoted) {
        add_cell(walk, cells, '\0', ASB_MARK_EMPTY, part->span);
    }
}

static void add_elements(struct asb_walk *walk, struct asb_cells *cells,
                         const struct asb_part *part, const struct asb_fields *values, bool joined)
{
    if (joined && splits_strangely(walk, " ")) {
        add_unknown(walk, cells, part, false);
        return;
    }
    if (joined)
        add_cell(walk, cells, '\0', ASB_MARK_EMPTY, part->span);
    for (size_t i = 0; i < values->count; i++) {
        if (i > 0)
            add_cell(walk, cells, ' ', joined ? ASB_MARK_QUOTED : ASB_MARK_BREAK, part->span);
        add_value(walk, cells, part, &values->items[i]);
    }
}

/* Walks the operand of ${name...}, and returns its taint. */
static unsigned expand_operand(struct asb_walk *walk, const struct asb_part *part, const char *name,
                               unsigned taint)
{
    struct asb_scope before = walk->scope;
    struct asb_field operand = asb_expand_whole(walk, part->words);
    const char *sign = operand.text.bytes + (operand.text.bytes[0] == ':');

    asb_scope_doubt(walk, &before);
    if (asb_field_is(&operand, "@P"))
        asb_report_concern(walk, ASB_CONCERN_UNRESOLVED,
                           "a value expanded as a prompt may run any command", part->span);
    if (sign[0] == '=' && part->indirect)
        walk->scope.opaque = true;
    else if (sign[0] == '=')
        asb_scope_set(walk, name, NULL, 0, taint | operand.taint);
    asb_check_subscript(walk, &operand);
    return operand.taint;
}

static bool is_number(const char *text)
{
    return text[0] && text[strspn(text, "0123456789")] == '\0' && (text[0] != '0' || !text[1]);
}

static void add_parameter(struct asb_walk *walk, struct asb_cells *cells,
                          const struct asb_part *part)
{
    const char *name = asb_arena_copy(walk->arena, part->text.bytes, part->text.length);
    bool numbered = is_number(name) && name[0] != '0';
    bool positional = numbered || name[0] == '@' || name[0] == '*';
    const char *index = part->subscript ? asb_expand_whole(walk, part->subscript).text.bytes
                        : positional    ? name
                                        : "0";
    bool all = asb_name_among(index, "@ *");
    struct asb_binding binding = {.name = name};
    /* Braces are expanded first, so $a{b,c} means $ab $ac. */
    bool renamed = !part->braced && !part->quoted && part->next && !part->next->quoted &&
                   part->next->kind == ASB_PART_TEXT && part->next->text.bytes[0] == '{';

    if (!positional)
        binding = asb_scope_find(walk, ASB_BINDING_VARIABLE, name);
    else if (walk->scope.arguments)
        binding = *walk->scope.arguments;
    cells->taint |= binding.taint | (asb_is_secret_variable(name) ? ASB_TAINT_SECRET : 0);
    if (part->words)
        cells->taint |= expand_operand(walk, part, name, binding.taint);

    bool plain = !part->words && !part->indirect && !renamed;
    if (plain && !positional && !binding.name && !part->subscript)
        add_inherited(walk, cells, part, name);
    else if (!plain || !(binding.flags & ASB_BOUND_KNOWN) || !(all || is_number(index)))
        add_unknown(walk, cells, part, !part->quoted || index[0] == '@');
    else if (all)
        add_elements(walk, cells, part, &binding.values, index[0] == '*' && part->quoted);
    else
        add_element(walk, cells, part, &binding.values, strtoul(index, NULL, 10) - numbered);
}

/* The word's text if it has no quotes or expansions, or else "". */
static const char *bare_text(struct asb_walk *walk, const struct asb_word *word)
{
    const struct asb_part *part = word->parts;

    if (!part || part->next || part->kind != ASB_PART_TEXT || part->quoted)
        return "";
    return asb_arena_copy(walk->arena, part->text.bytes, part->text.length);
}

/* Whether `list` is just the program or builtin `name`, with no words but those among `options`. */
static bool only_calls(struct asb_walk *walk, const struct asb_node *list, const char *name,
                       const char *options)
{
    const struct asb_node *node = list->children;

    if (!node || node->next || node->kind != ASB_NODE_SIMPLE || node->redirects ||
        node->assignments || !node->words || strcmp(bare_text(walk, node->words), name) != 0)
        return false;
    for (const struct asb_word *word = node->words->next; word; word = word->next)
        if (!asb_name_among(bare_text(walk, word), options))
            return false;
    return !asb_scope_find(walk, ASB_BINDING_FUNCTION, name).function;
}

static void add_command(struct asb_walk *walk, struct asb_cells *cells, const struct asb_part *part)
{
    /* ${ command; } runs in the current shell. */
    cells->taint |= (part->braced ? asb_walk_node : asb_walk_subshell)(walk, part->body).taint;
    if (only_calls(walk, part->body, "pwd", "-L"))
        add_folder(walk, cells, part);
    else if (only_calls(walk, part->body, "mktemp", "-d -q --directory") && !walk->scope.opaque &&
             !asb_scope_find(walk, ASB_BINDING_VARIABLE, "TMPDIR").name)
        add_value(walk, cells, part, &(struct asb_field){{"/tmp/tmp.XXXXXXXXXX"}});
    else
        add_unknown(walk, cells, part,
                    !part->quoted && !only_calls(walk, part->body, "nproc", "--all"));
}

static void add_process(struct asb_walk *walk, struct asb_cells *cells, const struct asb_part *part)
{
    struct asb_stream *feed = asb_arena_take(walk->arena, sizeof *feed);
    struct asb_stream input = walk->input;

    if (part->kind == ASB_PART_PROCESS_OUT)
        walk->input = (struct asb_stream){ASB_STREAM_PIPE, input.taint, .span = part->span};
    *feed = asb_walk_subshell(walk, part->body);
    feed->span = part->span;
    walk->input = input;
    cells->taint |= feed->taint;
    cells->feed = feed;
    add_text(walk, cells, "/dev/fd/63", ASB_MARK_QUOTED, part->span);
}

unsigned asb_expand_arithmetic(struct asb_walk *walk, const struct asb_word *expression)
{
    struct asb_field text = asb_expand_whole(walk, expression);

    asb_scope_forget_names(walk, &text);
    return text.taint;
}

static void add_parts(struct asb_walk *walk, struct asb_cells *cells, const struct asb_word *word)
{
    asb_walk_descend(walk, word->span);
    for (const struct asb_part *part = word->parts; part; part = part->next) {
        switch (part->kind) {
        case ASB_PART_TEXT:
            add_literal(walk, cells, part);
            break;
        case ASB_PART_PARAMETER:
            add_parameter(walk, cells, part);
            break;
        case ASB_PART_ARITHMETIC:
            cells->taint |= asb_expand_arithmetic(walk, part->words);
            add_unknown(walk, cells, part, false);
            break;
        case ASB_PART_COMMAND:
            add_command(walk, cells, part);
            break;
        case ASB_PART_PROCESS_IN:
        case ASB_PART_PROCESS_OUT:
            add_process(walk, cells, part);
            break;
        case ASB_PART_ARRAY:
            add_unknown(walk, cells, part, false);
            break;
        }
    }
    walk->depth--;
}

static void add_array(struct asb_walk *walk, struct asb_field *field, const struct asb_word *word)
{
    struct asb_fields *elements = asb_arena_take(walk->arena, sizeof *elements);
    bool listed = !word->parts->next;

    for (const struct asb_word *element = word->parts->words; element; element = element->next)
        asb_expand_word(walk, element, elements);
    for (size_t i = 0; i < elements->count; i++) {
        asb_check_subscript(walk, &elements->items[i]);
        field->taint |= elements->items[i].taint;
        listed &= elements->items[i].text.bytes[0] != '[';
    }
    /* With [key]=value among them, their order is not evident. */
    if (!listed) {
        elements->count = 0;
        asb_fields_add(walk, elements, asb_field_text(walk, ASB_UNKNOWN_TEXT, word->span));
        elements->items[0].traits |= ASB_WORD_SPLITS;
    }
    field->array = elements;
}

struct asb_field asb_expand_whole(struct asb_walk *walk, const struct asb_word *word)
{
    struct asb_cells cells = {0};

    if (word->name) {
        add_text(walk, &cells, word->name, ASB_MARK_QUOTED, word->span);
        if (word->subscript) {
            asb_expand_arithmetic(walk, word->subscript);
            add_text(walk, &cells, "[]", ASB_MARK_QUOTED, word->span);
        }
        add_text(walk, &cells, word->appends ? "+=" : "=", ASB_MARK_QUOTED, word->span);
    }

    size_t start = cells.count;
    add_parts(walk, &cells, word);

    struct asb_field field = asb_cells_join(walk, &cells, start, word->span);
    if (word->parts && word->parts->kind == ASB_PART_ARRAY)
        add_array(walk, &field, word);
    return field;
}

void asb_expand_word(struct asb_walk *walk, const struct asb_word *word, struct asb_fields *out)
{
    struct asb_cells cells = {0};

    if (!word->name) {
        add_parts(walk, &cells, word);
        asb_cells_split(walk, &cells, word->span, out);
        return;
    }

    /* An argument of "declare" is not split, but its braces are expanded. */
    struct asb_field assignment = asb_expand_whole(walk, word);
    for (const struct asb_part *part = word->parts; part; part = part->next)
        if (part->kind == ASB_PART_TEXT && !part->quoted &&
            memchr(part->text.bytes, '{', part->text.length))
            assignment = asb_field_replace(
                walk, &assignment, "{",
                &(struct asb_field){{ASB_UNKNOWN_TEXT}, .traits = ASB_WORD_COMPUTED});
    asb_fields_add(walk, out, assignment);
}
