/*
 * The memory and the work that one piece of shell text may cost. Everything is freed at once, so
 * a fault needs no unwinding: asb_arena_fail() returns straight to the nearest asb_arena_try().
 */
#pragma once

#include "base/attributes.h"

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

#define ASB_SHELL_MEMORY_MAX ((size_t)128 << 20)
/* In steps of roughly one byte scanned or one name compared. */
#define ASB_SHELL_WORK_MAX ((size_t)32 << 20)

/* Bytes [start, end) of the outermost text. */
struct asb_span {
    uint32_t start;
    uint32_t end;
};

struct asb_arena_block;

/* A zeroed arena is empty and ready. */
struct asb_arena {
    struct asb_arena_block *blocks;
    char *next;
    size_t left;
    size_t memory;
    size_t work;
    jmp_buf *escape;
    struct asb_span place; /* what is being worked on; after a fault, where it lies */
    char fault[160];
};

/* Calls `job`. Returns 0, or -EINVAL with `fault` and `place` set if it failed. */
ASB_MUST_CHECK int asb_arena_try(struct asb_arena *arena, void (*job)(void *), void *context);

/* The rest may be called only within asb_arena_try(). */

ASB_PRINTF(3, 4)
_Noreturn void asb_arena_fail(struct asb_arena *arena, struct asb_span place, const char *format,
                              ...);

/* Zeroed memory; never NULL. */
void *asb_arena_take(struct asb_arena *arena, size_t size);

/* Returns `items`, moved if need be so that it has room for `count` + `more` elements. */
void *asb_arena_grow(struct asb_arena *arena, void *items, size_t count, size_t more,
                     size_t *capacity, size_t element_size);

/* A C string of these bytes. */
char *asb_arena_copy(struct asb_arena *arena, const char *bytes, size_t length);

void asb_arena_spend(struct asb_arena *arena, size_t steps);

void asb_arena_release(struct asb_arena *arena);
