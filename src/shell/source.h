/*
 * Text in which every byte remembers its place in the outermost text, however many layers of
 * quoting were taken off it on the way.
 */
#pragma once

#include "shell/arena.h"

#include <stdbool.h>

/* Two bytes stand for values. They pass through nested shells like any other letter. */
#define ASB_UNKNOWN '\001' /* any bytes, known only when the text runs */
#define ASB_UNKNOWN_TEXT "\001"
#define ASB_HOME '\002' /* the home folder */
#define ASB_HOME_TEXT "\002"

struct asb_source {
    const char *bytes;
    const struct asb_span *places; /* one for each byte */
    size_t length;
};

/* A source being put together. Set `arena` in a zeroed one and it is ready. */
struct asb_draft {
    struct asb_arena *arena;
    char *bytes;
    struct asb_span *places;
    size_t length;
    size_t byte_capacity;
    size_t place_capacity;
};

/* Bytes that lie at `offset` in the outermost text. They are not copied. */
struct asb_source asb_source_at(struct asb_arena *arena, const char *bytes, size_t length,
                                size_t offset);

struct asb_source asb_source_slice(struct asb_source source, size_t start, size_t end);

/* Where bytes [start, end) lie. An empty range is a point. */
struct asb_span asb_source_span(struct asb_source source, size_t start, size_t end);

/* Decodes the escapes of $'...'. Like bash, it stops at a NUL. */
struct asb_source asb_source_unescape(struct asb_arena *arena, struct asb_source source);

void asb_draft_add(struct asb_draft *draft, struct asb_source source);

/* Appends a C string whose bytes all stand for what is at `place`. */
void asb_draft_add_text(struct asb_draft *draft, const char *text, struct asb_span place);
void asb_draft_add_byte(struct asb_draft *draft, char byte, struct asb_span place);

/* The bytes of the result are followed by a NUL. */
struct asb_source asb_draft_finish(const struct asb_draft *draft);

/* The smallest span that holds both. */
struct asb_span asb_span_join(struct asb_span one, struct asb_span other);

/* How many of the leading bytes make a variable's name. */
size_t asb_name_length(const char *bytes, size_t length);

/* Whether `name` is one of the words of `list`, which single spaces part and which may be NULL. */
bool asb_name_among(const char *name, const char *list);
