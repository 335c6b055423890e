/* Draws the process tree, folding what a reader of a large build would skip. */
#include "report/tree.h"

#include "report/wording.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* A tree, or a branch of a larger one, is folded only if it has more processes than this. */
    SMALL_TREE = 30,
    SMALL_BRANCH = 3,
    MOST_ROWS = 12,
    /* Past this many lines, only branches with findings are opened; past twice, none. */
    LINE_BUDGET = 150,
    NOTES_OF_A_FOLD = 3,
};

struct drawing {
    const struct asb_tree *tree;
    struct asb_buffer *out;
    struct asb_buffer indent;
    size_t lines;
};

/* One child, or several that ran the same program. The last row may mix programs. */
struct row {
    const struct asb_process *first;
    bool mixed;
    uint64_t members;
    uint64_t processes;
    uint64_t totals[ASB_NOTE_KINDS];
};

static const char *program_of(const struct asb_process *process)
{
    return process->program ? process->program : "(unknown)";
}

static const struct asb_process *process_at(const struct drawing *drawing, uint32_t at)
{
    return at ? &drawing->tree->processes[at] : NULL;
}

static bool is_folding(const struct asb_tree *tree)
{
    return !tree->unfolded && tree->processes[0].processes > SMALL_TREE;
}

static void start_line(struct drawing *drawing, const char *branch)
{
    asb_buffer_format(drawing->out, "%s%s", asb_buffer_text(&drawing->indent), branch);
    drawing->lines++;
}

static void draw_notes(struct drawing *drawing, const struct asb_process *process)
{
    static const struct {
        const char *mark;
        const char *one;
        const char *many;
    } kinds[ASB_NOTE_KINDS] = {
        [ASB_NOTE_FINDING] = {"!", "refusal", "refusals"},
        [ASB_NOTE_REMARK] = {"*", "notice", "notices"},
        [ASB_NOTE_CHANGE] = {"+", "change", "changes"},
        [ASB_NOTE_CONTACT] = {"@", "contact", "contacts"},
        [ASB_NOTE_PROBE] = {"·", "probe refused", "probes refused"},
    };
    const char *stem = process->depth == 0 ? "" : process->first_child ? "│ " : "  ";

    for (size_t kind = 0; kind < ASB_NOTE_KINDS; kind++) {
        const struct asb_notes *notes = &process->notes[kind];

        for (size_t i = 0; i < notes->lines.count; i++) {
            start_line(drawing, stem);
            asb_buffer_format(drawing->out, "%s %s\n", kinds[kind].mark, notes->lines.items[i]);
        }
        if (notes->unlisted == 0)
            continue;
        start_line(drawing, stem);
        asb_buffer_format(drawing->out, "%s %s", kinds[kind].mark,
                          notes->lines.count > 0 ? "and a further " : "");
        asb_wording_count(drawing->out, notes->unlisted, kinds[kind].one, kinds[kind].many);
        asb_buffer_add_byte(drawing->out, '\n');
    }
}

/* Lists the first few changes made at or below `process`. */
static void add_examples(const struct drawing *drawing, const struct asb_process *process,
                         size_t *added)
{
    const struct asb_list *lines = &process->notes[ASB_NOTE_CHANGE].lines;

    for (size_t i = 0; i < lines->count && *added < NOTES_OF_A_FOLD; i++)
        asb_buffer_format(drawing->out, "%s%s", (*added)++ ? ", " : ": ", lines->items[i]);
    for (const struct asb_process *child = process_at(drawing, process->first_child);
         child && *added < NOTES_OF_A_FOLD; child = process_at(drawing, child->next_sibling))
        if (child->totals[ASB_NOTE_CHANGE] > 0)
            add_examples(drawing, child, added);
}

static void add_label(struct asb_buffer *out, const struct asb_process *process)
{
    if (process->command)
        asb_buffer_add_text(out, process->command);
    else
        asb_buffer_format(out, "%s (forked)", program_of(process));
    if (process->run)
        asb_buffer_format(out, "  [run %s]", process->run);
}

static void draw_fold(struct drawing *drawing, const struct row *row)
{
    struct asb_buffer *out = drawing->out;
    size_t added = 0;

    if (row->members == 1)
        add_label(out, row->first);
    else
        asb_buffer_format(out, "%s%s ×%" PRIu64, program_of(row->first),
                          row->mixed ? " and others" : "", row->members);
    asb_buffer_add_text(out, "  (");
    asb_wording_count(out, row->processes, "process", "processes");
    if (row->totals[ASB_NOTE_FINDING] > 0) {
        asb_buffer_add_text(out, "; ! ");
        asb_wording_count(out, row->totals[ASB_NOTE_FINDING], "refusal", "refusals");
    }
    if (row->totals[ASB_NOTE_CONTACT] > 0) {
        asb_buffer_add_text(out, "; @ ");
        asb_wording_count(out, row->totals[ASB_NOTE_CONTACT], "contact", "contacts");
    }
    if (row->totals[ASB_NOTE_CHANGE] > 0) {
        asb_buffer_add_text(out, "; ");
        asb_wording_count(out, row->totals[ASB_NOTE_CHANGE], "change", "changes");
        add_examples(drawing, row->first, &added);
        asb_buffer_add_text(out, added && added < row->totals[ASB_NOTE_CHANGE] ? ", ..." : "");
    }
    asb_buffer_add_text(out, ")\n");
}

static void add_to_row(struct row *row, const struct asb_process *child)
{
    if (!row->first)
        row->first = child;
    row->mixed |= strcmp(program_of(row->first), program_of(child)) != 0;
    row->members++;
    row->processes += child->processes;
    for (size_t kind = 0; kind < ASB_NOTE_KINDS; kind++)
        row->totals[kind] += child->totals[kind];
}

/* Children with findings get rows of their own, which those without cannot use up. */
static size_t make_rows(const struct drawing *drawing, const struct asb_process *parent,
                        struct row rows[2 * MOST_ROWS])
{
    size_t made[2] = {0, 0};
    size_t last[2] = {0, 0};

    for (const struct asb_process *child = process_at(drawing, parent->first_child); child;
         child = process_at(drawing, child->next_sibling)) {
        bool flagged = child->totals[ASB_NOTE_FINDING] > 0;
        size_t count = made[0] + made[1];
        size_t at = flagged ? count : 0;

        while (at < count && (rows[at].totals[ASB_NOTE_FINDING] > 0 ||
                              strcmp(program_of(rows[at].first), program_of(child)) != 0))
            at++;
        if (at == count && made[flagged] < MOST_ROWS) {
            made[flagged]++;
            last[flagged] = at;
        } else if (at == count) {
            at = last[flagged];
        }
        add_to_row(&rows[at], child);
    }
    return made[0] + made[1];
}

static bool should_open(const struct drawing *drawing, const struct row *row)
{
    if (!is_folding(drawing->tree))
        return true;
    if (row->members > 1)
        return false;
    if (row->totals[ASB_NOTE_FINDING] > 0)
        return drawing->lines < 2 * LINE_BUDGET;
    return drawing->lines < LINE_BUDGET &&
           (row->first->depth == 1 || row->processes <= SMALL_BRANCH ||
            row->totals[ASB_NOTE_CHANGE] > 0 || row->totals[ASB_NOTE_CONTACT] > 0);
}

static void draw_below(struct drawing *drawing, const struct asb_process *parent);

static void draw_row(struct drawing *drawing, const struct row *row, bool is_last)
{
    const struct asb_process *process = row->first;
    size_t indent = drawing->indent.length;
    bool is_top = process->depth == 1;

    start_line(drawing, is_top ? "" : is_last ? "└─ " : "├─ ");
    if (!should_open(drawing, row)) {
        draw_fold(drawing, row);
        return;
    }
    add_label(drawing->out, process);
    if (process->ended)
        asb_buffer_format(drawing->out, "  (exit %d)", process->exit_code);
    asb_buffer_add_byte(drawing->out, '\n');
    asb_buffer_add_text(&drawing->indent, is_top ? "" : is_last ? "   " : "│  ");
    draw_below(drawing, process);
    asb_buffer_truncate(&drawing->indent, indent);
}

static void draw_below(struct drawing *drawing, const struct asb_process *parent)
{
    struct row rows[2 * MOST_ROWS] = {0};
    size_t count = is_folding(drawing->tree) ? make_rows(drawing, parent, rows) : 0;

    draw_notes(drawing, parent);
    for (size_t i = 0; i < count; i++)
        draw_row(drawing, &rows[i], i + 1 == count);
    for (const struct asb_process *child = process_at(drawing, parent->first_child);
         child && count == 0; child = process_at(drawing, child->next_sibling))
        draw_row(drawing, &(struct row){.first = child}, !child->next_sibling);
}

void asb_tree_draw(const struct asb_tree *tree, struct asb_buffer *out)
{
    struct drawing drawing = {tree, out};

    if (tree->count > 0)
        draw_below(&drawing, &tree->processes[0]);
    asb_buffer_release(&drawing.indent);
}
