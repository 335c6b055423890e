/* A run's processes, with what each changed, reached and was refused, built from its events. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "base/map.h"
#include "ledger/event.h"
#include "ledger/facts.h"

/* Past these, a process is counted with its parent, or drawn beside it. */
#define ASB_TREE_MAX_PROCESSES 200000
#define ASB_TREE_MAX_DEPTH 40

enum asb_note_kind {
    ASB_NOTE_FINDING,
    ASB_NOTE_REMARK,
    ASB_NOTE_CHANGE,
    ASB_NOTE_CONTACT, /* a host, request, tool or app that it reached */
    ASB_NOTE_PROBE,
    ASB_NOTE_KINDS,
};

struct asb_notes {
    struct asb_list lines; /* printable, and without repeats */
    uint64_t unlisted;     /* events past the lines kept */
};

/* Processes refer to one another by their place in the tree's array. 0 is the run itself. */
struct asb_process {
    uint32_t parent;
    uint32_t first_child;
    uint32_t last_child;
    uint32_t previous_sibling;
    uint32_t next_sibling;
    uint32_t depth;
    int32_t pid;
    uint64_t born;
    char *command; /* printable; NULL if it only forked */
    char *program; /* printable base name of the last it ran; NULL if not known */
    char *run;     /* printable: the id of the child run that it stands for, or NULL */
    bool ended;    /* an entry command or child run, whose exit code is known */
    int exit_code;
    struct asb_notes notes[ASB_NOTE_KINDS];

    /* Of it and all below it. */
    uint64_t processes;
    uint64_t totals[ASB_NOTE_KINDS];
};

/* Zero it and set the first two members, and it is ready. */
struct asb_tree {
    const struct asb_run_facts *run;
    bool unfolded; /* keep and draw all that the limits allow */
    size_t count;
    struct asb_process *processes;
    size_t note_bytes;
    struct asb_map by_pid;
    struct asb_map by_run;
};

/* An asb_event_visitor, whose context is a struct asb_tree. */
ASB_MUST_CHECK int asb_tree_add(void *tree, const struct asb_event *event);

/* Appends the drawing. Unless `unfolded`, like processes are folded and probes only counted. */
void asb_tree_draw(const struct asb_tree *tree, struct asb_buffer *out);

void asb_tree_release(struct asb_tree *tree);
