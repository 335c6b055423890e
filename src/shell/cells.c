/* The expansions that turn one word into several: braces, then splitting. Also the tilde. */
#include "shell/cells.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEQUENCE_TEXT_MAX = 48
};

struct splitter {
    struct asb_walk *walk;
    struct asb_span span;
    struct asb_fields *out;
    size_t words; /* made by braces so far */
};

/* A pair of braces, by cell numbers. */
struct braces {
    size_t open;
    size_t close;
};

struct sequence {
    intmax_t first;
    intmax_t last;
    intmax_t step;
    int width;
    bool letters;
};

void asb_cells_add(struct asb_arena *arena, struct asb_cells *cells, const struct asb_cell *items,
                   size_t count)
{
    cells->items =
        asb_arena_grow(arena, cells->items, cells->count, count, &cells->capacity, sizeof *items);
    if (count > 0)
        memcpy(cells->items + cells->count, items, count * sizeof *items);
    cells->count += count;
}

static bool is_bare(const struct asb_cells *cells, size_t at, char byte)
{
    return at < cells->count && cells->items[at].byte == byte &&
           cells->items[at].mark == ASB_MARK_BARE;
}

/* Adds what a tilde at `at` stands for. Returns how many cells that takes the place of. */
static size_t add_tilde(struct asb_walk *walk, const struct asb_cells *cells, size_t at,
                        struct asb_draft *text)
{
    size_t end = at + 1;

    if (!is_bare(cells, at, '~'))
        return 0;
    for (; end < cells->count && !is_bare(cells, end, '/'); end++)
        if (cells->items[end].mark != ASB_MARK_BARE)
            return 0;

    struct asb_span place = asb_span_join(cells->items[at].place, cells->items[end - 1].place);
    struct asb_binding home = asb_scope_find(walk, ASB_BINDING_VARIABLE, "HOME");
    if (end == at + 1) {
        bool known = (home.flags & ASB_BOUND_KNOWN) && home.values.count == 1;

        asb_draft_add_text(text,
                           known       ? home.values.items[0].text.bytes
                           : home.name ? ASB_UNKNOWN_TEXT
                                       : ASB_HOME_TEXT,
                           place);
    } else if (strchr("+-0123456789", cells->items[at + 1].byte)) {
        asb_draft_add_byte(text, ASB_UNKNOWN, place);
    } else {
        /* Another user's home is out of reach wherever it is. */
        asb_draft_add_text(text, "/home/", place);
        return 1;
    }
    return end - at;
}

/* The traits that a cell gives its field. `bracket` remembers an open one. */
static unsigned cell_traits(const struct asb_cell *cell, bool *bracket)
{
    if (cell->byte == ASB_UNKNOWN)
        return ASB_WORD_COMPUTED | (cell->mark == ASB_MARK_LOOSE ? ASB_WORD_SPLITS : 0);
    if (cell->mark == ASB_MARK_QUOTED)
        return 0;
    *bracket |= cell->byte == '[';

    bool wild = cell->byte == '*' || cell->byte == '?' || (cell->byte == ']' && *bracket) ||
                (cell->byte == '(' && cell->mark == ASB_MARK_BARE);
    return wild ? ASB_WORD_GLOB : 0;
}

static bool parts_fields(const struct asb_cell *cell)
{
    return cell->mark == ASB_MARK_BREAK ||
           (cell->mark == ASB_MARK_LOOSE &&
            (cell->byte == ' ' || cell->byte == '\t' || cell->byte == '\n'));
}

static struct asb_draft draft_for(struct asb_walk *walk, size_t length)
{
    return (struct asb_draft){walk->arena,
                              asb_arena_take(walk->arena, length + 1),
                              asb_arena_take(walk->arena, length * sizeof(struct asb_span)),
                              0,
                              length + 1,
                              length};
}

/* Whether the cells before `at` are "name=". Bash expands a tilde there in any word. */
static bool follows_assignment(const struct asb_cells *cells, size_t at,
                               const struct asb_draft *text)
{
    return at > 1 && is_bare(cells, at - 1, '=') && text->length == at &&
           asb_name_length(text->bytes, at) == at - 1;
}

static void add_fields(struct splitter *splitter, const struct asb_cells *cells)
{
    struct asb_walk *walk = splitter->walk;

    for (size_t at = 0; at < cells->count; at++) {
        size_t end = at;
        unsigned traits = 0;
        bool bracket = false;

        while (end < cells->count && !parts_fields(&cells->items[end]))
            end++;
        if (end == at)
            continue;

        struct asb_draft text = draft_for(walk, end - at);
        while (at < end) {
            const struct asb_cell *cell = &cells->items[at];
            bool tilde = cell->byte == '~' && (at == 0 || follows_assignment(cells, at, &text));
            size_t taken = tilde ? add_tilde(walk, cells, at, &text) : 0;

            at += taken ? taken : 1;
            if (taken || cell->mark == ASB_MARK_EMPTY)
                continue;
            traits |= cell_traits(cell, &bracket);
            asb_draft_add_byte(&text, cell->byte, cell->place);
        }

        struct asb_field field =
            asb_field_of(asb_draft_finish(&text), splitter->span, cells->taint);
        field.traits |= traits;
        field.feed = cells->feed;
        asb_fields_add(walk, splitter->out, field);
    }
}

struct asb_field asb_cells_join(struct asb_walk *walk, const struct asb_cells *cells, size_t start,
                                struct asb_span span)
{
    struct asb_draft text = draft_for(walk, cells->count);
    unsigned traits = 0;
    bool bracket = false;

    for (size_t at = 0; at < cells->count;) {
        const struct asb_cell *cell = &cells->items[at];
        size_t taken = at == start ? add_tilde(walk, cells, at, &text) : 0;

        at += taken ? taken : 1;
        if (cell->mark == ASB_MARK_PATTERN)
            traits |= cell_traits(cell, &bracket);
        if (!taken && cell->mark != ASB_MARK_EMPTY)
            asb_draft_add_byte(&text, cell->byte, cell->place);
    }

    struct asb_field field = asb_field_of(asb_draft_finish(&text), span, cells->taint);
    field.traits |= traits;
    field.feed = cells->feed;
    return field;
}

/* The bare comma or closing brace that ends the alternative starting at `at`, or the count. */
static size_t alternative_end(struct asb_arena *arena, const struct asb_cells *cells, size_t at)
{
    size_t start = at;

    for (size_t depth = 0; at < cells->count; at++) {
        if (depth == 0 && (is_bare(cells, at, ',') || is_bare(cells, at, '}')))
            break;
        depth += is_bare(cells, at, '{') - is_bare(cells, at, '}');
    }
    asb_arena_spend(arena, at - start);
    return at;
}

static bool read_bound(const char **text, intmax_t *value, struct sequence *sequence)
{
    const char *digits = *text + (**text == '-');
    size_t count = strspn(digits, "0123456789");

    if (sequence->letters) {
        *value = (unsigned char)**text;
        return asb_name_length((*text)++, 1) == 1;
    }
    if (count == 0 || count > 18)
        return false;
    if (count > 1 && digits[0] == '0' && digits + count - *text > sequence->width)
        sequence->width = (int)(digits + count - *text);
    *value = strtoimax(*text, NULL, 10);
    *text = digits + count;
    return true;
}

/* Reads {1..9}, {01..10..2} or {a..z}. */
static bool read_sequence(const struct asb_cells *cells, struct braces braces,
                          struct sequence *sequence)
{
    char copy[SEQUENCE_TEXT_MAX] = "";
    const char *text = copy;
    size_t length = braces.close - braces.open - 1;

    if (length >= sizeof copy)
        return false;
    for (size_t i = 0; i < length; i++) {
        if (cells->items[braces.open + 1 + i].mark != ASB_MARK_BARE)
            return false;
        copy[i] = cells->items[braces.open + 1 + i].byte;
    }
    *sequence = (struct sequence){.step = 1, .letters = asb_name_length(text, 1) == 1};
    if (!read_bound(&text, &sequence->first, sequence) || strncmp(text, "..", 2) != 0)
        return false;
    text += 2;
    if (!read_bound(&text, &sequence->last, sequence))
        return false;
    if (strncmp(text, "..", 2) == 0) {
        text += 2;
        if (!read_bound(&text, &sequence->step, &(struct sequence){0}))
            return false;
    }
    sequence->step = sequence->step ? imaxabs(sequence->step) : 1;
    return *text == '\0';
}

static void expand_braces(struct splitter *splitter, const struct asb_cells *cells, size_t from);

static void substitute(struct splitter *splitter, const struct asb_cells *cells,
                       struct braces braces, const struct asb_cell *items, size_t count)
{
    struct asb_arena *arena = splitter->walk->arena;
    struct asb_cells word = {.taint = cells->taint, .feed = cells->feed};

    asb_cells_add(arena, &word, cells->items, braces.open);
    asb_cells_add(arena, &word, items, count);
    asb_cells_add(arena, &word, cells->items + braces.close + 1, cells->count - braces.close - 1);
    asb_walk_descend(splitter->walk, splitter->span);
    expand_braces(splitter, &word, braces.open);
    splitter->walk->depth--;
}

static void substitute_unknown(struct splitter *splitter, const struct asb_cells *cells,
                               struct braces braces)
{
    substitute(splitter, cells, braces,
               &(struct asb_cell){ASB_UNKNOWN, ASB_MARK_LOOSE, cells->items[braces.open].place}, 1);
}

static void expand_sequence(struct splitter *splitter, const struct asb_cells *cells,
                            struct braces braces, struct sequence sequence)
{
    intmax_t steps = imaxabs(sequence.last - sequence.first) / sequence.step;
    intmax_t step = sequence.last < sequence.first ? -sequence.step : sequence.step;

    for (intmax_t i = 0; i <= steps; i++) {
        struct asb_cell items[SEQUENCE_TEXT_MAX];
        char text[SEQUENCE_TEXT_MAX] = {(char)(sequence.first + i * step)};
        size_t count = 0;

        if (steps >= ASB_SHELL_BRACES_MAX || splitter->words >= ASB_SHELL_BRACES_MAX) {
            substitute_unknown(splitter, cells, braces);
            return;
        }
        if (!sequence.letters)
            snprintf(text, sizeof text, "%0*jd", sequence.width, sequence.first + i * step);
        /* {Z..a} passes a backslash and a backquote, which bash goes on to obey. */
        if (text[0] == '\\' || text[0] == '`')
            asb_report_concern(splitter->walk, ASB_CONCERN_UNRESOLVED,
                               "these braces expand to quoting", splitter->span);
        for (; text[count]; count++)
            items[count] =
                (struct asb_cell){text[count], ASB_MARK_QUOTED, cells->items[braces.open].place};
        substitute(splitter, cells, braces, items, count);
    }
}

static void expand_alternatives(struct splitter *splitter, const struct asb_cells *cells,
                                struct braces braces)
{
    for (size_t start = braces.open + 1; start <= braces.close;) {
        size_t end = alternative_end(splitter->walk->arena, cells, start);

        if (splitter->words >= ASB_SHELL_BRACES_MAX) {
            substitute_unknown(splitter, cells, braces);
            return;
        }
        /* Bash takes a closing brace that comes before any comma as a letter. */
        while (start == braces.open + 1 && is_bare(cells, end, '}'))
            end = alternative_end(splitter->walk->arena, cells, end + 1);
        substitute(splitter, cells, braces, cells->items + start, end - start);
        start = end + 1;
    }
}

static void expand_braces(struct splitter *splitter, const struct asb_cells *cells, size_t from)
{
    struct asb_arena *arena = splitter->walk->arena;

    for (size_t open = from; open < cells->count; open++) {
        if (!is_bare(cells, open, '{') || (open == 0 && is_bare(cells, 1, '}')))
            continue;

        struct braces braces = {open, alternative_end(arena, cells, open + 1)};
        struct sequence sequence;
        if (is_bare(cells, braces.close, '}') && read_sequence(cells, braces, &sequence)) {
            expand_sequence(splitter, cells, braces, sequence);
            return;
        }
        while (is_bare(cells, braces.close, '}'))
            braces.close = alternative_end(arena, cells, braces.close + 1);
        while (is_bare(cells, braces.close, ','))
            braces.close = alternative_end(arena, cells, braces.close + 1);
        if (braces.close < cells->count) {
            expand_alternatives(splitter, cells, braces);
            return;
        }
    }
    splitter->words++;
    add_fields(splitter, cells);
}

void asb_cells_split(struct asb_walk *walk, const struct asb_cells *cells, struct asb_span span,
                     struct asb_fields *out)
{
    expand_braces(&(struct splitter){walk, span, out}, cells, 0);
}
