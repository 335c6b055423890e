/* A word in the middle of expansion: bytes that still know how they were quoted. */
#pragma once

#include "shell/walk.h"

/* Past this many words, braces are taken as one computed word. */
#define ASB_SHELL_BRACES_MAX 256

enum asb_mark {
    ASB_MARK_QUOTED,
    ASB_MARK_BARE,    /* written without quotes */
    ASB_MARK_LOOSE,   /* from an unquoted expansion: it is split and globbed */
    ASB_MARK_PATTERN, /* from a value that was a glob */
    ASB_MARK_EMPTY,   /* no byte, but quotes that make a word */
    ASB_MARK_BREAK,   /* no byte, but the gap between two elements of "$@" */
};

struct asb_cell {
    char byte;
    unsigned char mark;
    struct asb_span place;
};

struct asb_cells {
    struct asb_cell *items;
    size_t count;
    size_t capacity;
    unsigned taint;
    const struct asb_stream *feed;
};

void asb_cells_add(struct asb_arena *arena, struct asb_cells *cells, const struct asb_cell *items,
                   size_t count);

/* Expands braces and tildes, splits, and adds the fields to `out`. */
void asb_cells_split(struct asb_walk *walk, const struct asb_cells *cells, struct asb_span span,
                     struct asb_fields *out);

/* One field, in which only a tilde at cell number `start` is expanded. */
struct asb_field asb_cells_join(struct asb_walk *walk, const struct asb_cells *cells, size_t start,
                                struct asb_span span);
