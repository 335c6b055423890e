#include "report/tree.h"

#include "base/path.h"
#include "report/wording.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    FOLDED_WIDTH = 100,
    UNFOLDED_WIDTH = 400,
    FOLDED_NOTES = 6,
    UNFOLDED_NOTES = 500,
    /* Past this, only findings are still listed, up to twice as much. */
    MOST_NOTE_BYTES = 32 << 20,
    MOST_PASSED = 32, /* siblings, by one that was announced late */
    /* The map's key for a jail's entry command, whose pid is not known at first. */
    ENTRY_PID = 0,
};

static size_t width(const struct asb_tree *tree)
{
    return tree->unfolded ? UNFOLDED_WIDTH : FOLDED_WIDTH;
}

/* The link that leads forward from the child `at` of `parent`, or from before its first if 0. */
static uint32_t *forward(struct asb_process *all, uint32_t parent, uint32_t at)
{
    return at ? &all[at].next_sibling : &all[parent].first_child;
}

static uint32_t *backward(struct asb_process *all, uint32_t parent, uint32_t at)
{
    return at ? &all[at].previous_sibling : &all[parent].last_child;
}

static void link_child(struct asb_process *all, uint32_t at, uint32_t after)
{
    uint32_t parent = all[at].parent;

    all[at].previous_sibling = after;
    all[at].next_sibling = *forward(all, parent, after);
    *forward(all, parent, after) = at;
    *backward(all, parent, all[at].next_sibling) = at;
}

static bool is_older(const struct asb_process *one, const struct asb_process *other)
{
    return one->born != other->born ? one->born < other->born : one->pid < other->pid;
}

/* A process is announced at its first action, and the parts of a pipeline race for that. */
static void order_by_birth(struct asb_process *all, uint32_t at)
{
    uint32_t parent = all[at].parent;
    uint32_t after = all[at].previous_sibling;

    *forward(all, parent, after) = all[at].next_sibling;
    *backward(all, parent, all[at].next_sibling) = after;
    for (int passed = 0; after && passed < MOST_PASSED && is_older(&all[at], &all[after]); passed++)
        after = all[after].previous_sibling;
    link_child(all, at, after);
}

/* Returns the new process's place, or that of its parent if the tree is full. */
static int64_t add_process(struct asb_tree *tree, uint32_t parent)
{
    uint32_t at = (uint32_t)tree->count;

    if (at == ASB_TREE_MAX_PROCESSES)
        return parent;
    if (asb_array_grow(&tree->processes, at, sizeof *tree->processes) < 0)
        return -ENOMEM;
    tree->count++;
    if (at == 0)
        return 0;

    struct asb_process *all = tree->processes;
    if (all[parent].depth == ASB_TREE_MAX_DEPTH)
        parent = all[parent].parent;
    all[at] = (struct asb_process){.parent = parent, .depth = all[parent].depth + 1};
    link_child(all, at, all[parent].last_child);
    for (uint32_t above = at; above != 0; above = all[above].parent)
        all[above].processes++;
    all[0].processes++;
    return at;
}

/* 0 if the process is not known. */
static uint32_t find(const struct asb_tree *tree, int32_t jail, int32_t pid)
{
    const uint32_t *at = asb_map_find(&tree->by_pid, (int32_t[]){jail, pid}, 2 * sizeof(int32_t));

    return at ? *at : 0;
}

static int64_t remember(struct asb_tree *tree, int32_t jail, int32_t pid, int64_t at)
{
    if (at < 0 || tree->by_pid.count >= 2 * ASB_TREE_MAX_PROCESSES)
        return at;
    uint32_t *value = asb_map_insert(&tree->by_pid, (int32_t[]){jail, pid}, 2 * sizeof(int32_t));
    if (!value)
        return -ENOMEM;
    *value = (uint32_t)at;
    if (tree->processes[at].pid == 0)
        tree->processes[at].pid = pid;
    return at;
}

/* A process that was never announced is drawn under its jail's entry command. */
static int64_t find_or_add(struct asb_tree *tree, int32_t jail, int32_t pid)
{
    uint32_t at = find(tree, jail, pid);

    if (at != 0 || pid == ENTRY_PID)
        return at;
    return remember(tree, jail, pid, add_process(tree, find(tree, jail, ENTRY_PID)));
}

static int set_program(struct asb_process *process, const char *path)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer name = {0};

    asb_wording_text(&name, asb_path_name(path), FOLDED_WIDTH);
    free(process->program);
    process->program = strdup(asb_buffer_text(&name));
    return process->program ? 0 : -ENOMEM;
}

static int start_process(struct asb_tree *tree, const struct asb_event *event)
{
    int64_t at = find(tree, event->jail, event->pid);
    uint32_t entry = find(tree, event->jail, ENTRY_PID);

    if (at == 0 && event->parent == 0 && entry != 0 && tree->processes[entry].pid == 0) {
        at = remember(tree, event->jail, event->pid, entry);
    } else if (at == 0 || (tree->processes[at].born && tree->processes[at].born != event->born)) {
        int64_t parent = find_or_add(tree, event->jail, event->parent);

        at = parent < 0 ? parent : add_process(tree, (uint32_t)parent);
        at = remember(tree, event->jail, event->pid, at);
    }
    if (at < 0)
        return (int)at;
    struct asb_process *process = &tree->processes[at];
    process->born = event->born;
    if (process->depth > 1)
        order_by_birth(tree->processes, (uint32_t)at);
    /* Until it runs another, a process runs its parent's program. */
    const char *program =
        event->target[0] ? event->target : tree->processes[process->parent].program;
    return process->program || !program ? 0 : set_program(process, program);
}

/* A process that runs one program after another is shown by its first and its last. */
static int set_command(const struct asb_tree *tree, struct asb_process *process,
                       const struct asb_event *event)
{
    static const char arrow[] = " → ";
    ASB_AUTO(asb_buffer_release) struct asb_buffer raw = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (process->command) {
        asb_buffer_add_text(&text, process->command);
        const char *second = strstr(asb_buffer_text(&text), arrow);
        asb_buffer_truncate(&text, second ? (size_t)(second - text.data) : text.length);
        asb_buffer_add_text(&text, arrow);
    } else if (process->program && (process->first_child || process->totals[ASB_NOTE_CHANGE] ||
                                    process->totals[ASB_NOTE_FINDING])) {
        /* What a subshell did first is not the work of its last command. */
        asb_buffer_format(&text, "%s%s", process->program, arrow);
    }
    size_t start = text.length;
    asb_wording_subject(&raw, event, width(tree));
    asb_wording_text(&text, asb_buffer_text(&raw), width(tree));
    if (process->command && strcmp(process->command, asb_buffer_text(&text) + start) == 0)
        return 0;
    free(process->command);
    process->command = strdup(asb_buffer_text(&text));
    if (!process->command)
        return -ENOMEM;
    return set_program(process, event->argv && event->argv[0] ? event->argv[0] : event->target);
}

static const char *change_verb(const char *operation)
{
    static const char *const verbs[][2] = {
        {"create", "wrote"},   {"write", "wrote"}, {"truncate", "wrote"},     {"delete", "deleted"},
        {"rmdir", "deleted"},  {"mkdir", "made"},  {"mkfifo", "made"},        {"bind", "made"},
        {"symlink", "linked"}, {"link", "linked"}, {"exchange", "exchanged"}, {"rename", "renamed"},
    };

    for (size_t i = 0; operation && i < ASB_COUNT(verbs); i++)
        if (strcmp(verbs[i][0], operation) == 0)
            return verbs[i][1];
    return operation ? "set attributes of" : "wrote";
}

/* NULL unless the event, if permitted, is a contact. */
static const char *contact_verb(const struct asb_event *event)
{
    if (event->type == ASB_EVENT_TOOL_CALL || event->type == ASB_EVENT_APP_CALL)
        return "called";
    if (event->decision.facts & (ASB_FACT_AGAIN | ASB_FACT_CLAIMED))
        return NULL;
    if (event->type == ASB_EVENT_HTTP_REQUEST)
        return "sent";
    if (event->type != ASB_EVENT_NET_CONNECT)
        return NULL;
    return event->decision.facts & ASB_FACT_OWN ? "served" : "connected to";
}

static void describe(const struct asb_tree *tree, enum asb_note_kind kind,
                     const struct asb_event *event, struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer subject = {0};
    const char *finding = asb_finding_kind(event->decision.finding)->id;
    const char *rule = event->decision.rule ? event->decision.rule : "";

    if (kind == ASB_NOTE_REMARK) {
        asb_wording_remark(out, event, tree->run);
        return;
    }
    if (kind == ASB_NOTE_CHANGE)
        asb_buffer_add_text(out, change_verb(event->operation));
    else if (kind == ASB_NOTE_CONTACT)
        asb_buffer_add_text(out, contact_verb(event));
    else
        asb_wording_refusal(out, event->type, event->operation, &event->decision);
    asb_buffer_add_byte(out, ' ');
    if (kind == ASB_NOTE_CHANGE && event->source) {
        asb_wording_text(out, event->source, width(tree));
        asb_buffer_add_text(out, " to ");
    }
    asb_wording_subject(&subject, event, width(tree));
    asb_wording_text(out, asb_buffer_text(&subject), width(tree));
    asb_wording_fault(out, event->type, asb_buffer_text(&subject), event->target, tree->run);
    for (size_t i = 0; kind == ASB_NOTE_CONTACT && event->credentials && event->credentials[i];
         i++) {
        asb_buffer_add_text(out, i == 0 ? ", with " : ", ");
        asb_wording_text(out, event->credentials[i], FOLDED_WIDTH);
    }
    if (kind == ASB_NOTE_CHANGE || kind == ASB_NOTE_CONTACT || event->type == ASB_EVENT_LIMIT)
        return;
    asb_buffer_format(out, " [%s%s", finding ? finding : "", finding && rule[0] ? ", " : "");
    asb_wording_text(out, rule, FOLDED_WIDTH);
    asb_buffer_add_byte(out, ']');
}

static int add_note(struct asb_tree *tree, uint32_t at, enum asb_note_kind kind,
                    const struct asb_event *event)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer line = {0};
    struct asb_notes *notes = &tree->processes[at].notes[kind];
    size_t most = tree->unfolded ? UNFOLDED_NOTES : kind == ASB_NOTE_PROBE ? 0 : FOLDED_NOTES;

    describe(tree, kind, event, &line);
    if (asb_list_has(&notes->lines, asb_buffer_text(&line)))
        return 0;
    for (; at != 0; at = tree->processes[at].parent)
        tree->processes[at].totals[kind]++;
    tree->processes[0].totals[kind]++;
    if (notes->lines.count >= most ||
        tree->note_bytes > (kind == ASB_NOTE_FINDING ? 2 * MOST_NOTE_BYTES : MOST_NOTE_BYTES)) {
        notes->unlisted++;
        return 0;
    }
    tree->note_bytes += line.length;
    return asb_list_add(&notes->lines, asb_buffer_text(&line));
}

/* A child run is drawn as one process. Its own receipt has the rest. */
static int start_child(struct asb_tree *tree, uint32_t asker, const struct asb_event *event)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer raw = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (asker == 0)
        asker = find(tree, event->jail ? event->jail : 1, ENTRY_PID);
    int64_t at = add_process(tree, asker);
    if (at < 0 || at == asker)
        return at < 0 ? (int)at : 0;
    uint32_t *place = asb_map_insert(&tree->by_run, event->target, strlen(event->target));
    struct asb_process *process = &tree->processes[at];

    asb_wording_text(&text, event->target, FOLDED_WIDTH);
    process->run = strdup(asb_buffer_text(&text));
    asb_buffer_truncate(&text, 0);
    asb_buffer_add_text(&text, event->agent ? "sub-agent " : "sub-agent");
    asb_wording_text(&text, event->agent ? event->agent : "", width(tree));
    asb_buffer_add_text(&text, ": ");
    asb_wording_subject(&raw, event, width(tree));
    asb_wording_text(&text, asb_buffer_text(&raw), width(tree));
    process->command = strdup(asb_buffer_text(&text));
    if (!place || !process->run || !process->command)
        return -ENOMEM;
    *place = (uint32_t)at;
    return set_program(process, "sub-agent");
}

static uint32_t find_child(const struct asb_tree *tree, const char *id)
{
    const uint32_t *at = asb_map_find(&tree->by_run, id, strlen(id));

    return at ? *at : 0;
}

static int apply(struct asb_tree *tree, uint32_t at, const struct asb_event *event)
{
    struct asb_process *process = &tree->processes[at];
    bool permitted = asb_decision_permits(&event->decision);
    /* An answer to `authorize` changes nothing by itself. */
    bool done = permitted && !(event->decision.facts & ASB_FACT_CLAIMED);
    int result = 0;

    if (event->type == ASB_EVENT_COMMAND_START ||
        (event->type == ASB_EVENT_PROCESS_EXEC && done && event->pid != ENTRY_PID))
        result = set_command(tree, process, event);
    else if (event->type == ASB_EVENT_FILE_WRITE && done)
        result = add_note(tree, at, ASB_NOTE_CHANGE, event);
    else if (permitted && contact_verb(event))
        result = add_note(tree, at, ASB_NOTE_CONTACT, event);
    else if (event->type == ASB_EVENT_CHILD_START && permitted)
        result = start_child(tree, at, event);
    if (at != 0 && (event->type == ASB_EVENT_COMMAND_END || event->type == ASB_EVENT_CHILD_END)) {
        process->ended = true;
        process->exit_code = event->exit_code;
    }
    if (result < 0)
        return result;
    if (event->decision.finding != ASB_FINDING_NONE || event->type == ASB_EVENT_LIMIT)
        return add_note(tree, at, ASB_NOTE_FINDING, event);
    if (asb_wording_is_remark(event))
        return add_note(tree, at, ASB_NOTE_REMARK, event);
    /* A call that was refused for one of its actions is told by that. */
    if (event->type == ASB_EVENT_TOOL_CALL && event->imposed && event->cause)
        return 0;
    return event->decision.verdict != ASB_VERDICT_DENY ? 0
                                                       : add_note(tree, at, ASB_NOTE_PROBE, event);
}

/* In a jail that runs already, it is a tool's command, and goes under the process that asked. */
static int64_t start_command(struct asb_tree *tree, const struct asb_event *event)
{
    uint32_t entry = find(tree, event->jail, ENTRY_PID);
    uint32_t asker = find(tree, event->jail, event->pid);

    if (entry != 0 && tree->processes[entry].pid != 0)
        return add_process(tree, asker != 0 ? asker : entry);
    return remember(tree, event->jail, ENTRY_PID, add_process(tree, 0));
}

int asb_tree_add(void *context, const struct asb_event *event)
{
    struct asb_tree *tree = context;
    int64_t at;

    tree->by_pid.value_size = tree->by_run.value_size = sizeof(uint32_t);
    if (tree->count == 0 && add_process(tree, 0) < 0)
        return -ENOMEM;
    if (event->type == ASB_EVENT_PROCESS_START)
        return start_process(tree, event);
    if (event->type == ASB_EVENT_COMMAND_START)
        at = start_command(tree, event);
    else if (event->type == ASB_EVENT_COMMAND_END)
        at = find(tree, event->jail, ENTRY_PID);
    else if (event->type == ASB_EVENT_CHILD_END)
        at = find_child(tree, event->target);
    else
        at = find_or_add(tree, event->jail, event->pid);
    return at < 0 ? (int)at : apply(tree, (uint32_t)at, event);
}

void asb_tree_release(struct asb_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        free(tree->processes[i].command);
        free(tree->processes[i].program);
        free(tree->processes[i].run);
        for (size_t kind = 0; kind < ASB_NOTE_KINDS; kind++)
            asb_list_release(&tree->processes[i].notes[kind].lines);
    }
    free(tree->processes);
    asb_map_release(&tree->by_pid);
    asb_map_release(&tree->by_run);
    *tree = (struct asb_tree){0};
}
