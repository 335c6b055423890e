#include "shell/arena.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With a block for each object, the sanitizer can see an overrun. */
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
enum {
    BLOCK_SIZE = 1,
    ALIGNMENT = 1
};
#else
enum {
    BLOCK_SIZE = 32 << 10,
    ALIGNMENT = sizeof(void *)
};
#endif

struct asb_arena_block {
    struct asb_arena_block *next;
    char bytes[];
};

int asb_arena_try(struct asb_arena *arena, void (*job)(void *), void *context)
{
    jmp_buf *outer = arena->escape;
    jmp_buf escape;

    arena->escape = &escape;
    if (setjmp(escape) != 0) {
        arena->escape = outer;
        return -EINVAL;
    }
    job(context);
    arena->escape = outer;
    return 0;
}

void asb_arena_fail(struct asb_arena *arena, struct asb_span place, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(arena->fault, sizeof arena->fault, format, arguments);
    va_end(arguments);
    arena->place = place;
    longjmp(*arena->escape, 1);
}

static void add_block(struct asb_arena *arena, size_t size)
{
    if (size > ASB_SHELL_MEMORY_MAX - arena->memory)
        asb_arena_fail(arena, arena->place, "it needs more than %zu MiB of memory to judge",
                       ASB_SHELL_MEMORY_MAX >> 20);

    struct asb_arena_block *block = malloc(sizeof *block + size);
    if (!block)
        asb_arena_fail(arena, arena->place, "memory ran out");
    block->next = arena->blocks;
    arena->blocks = block;
    arena->next = block->bytes;
    arena->left = size;
    arena->memory += size;
}

void *asb_arena_take(struct asb_arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size >= arena->left)
        add_block(arena, size > BLOCK_SIZE ? size : BLOCK_SIZE);

    void *object = memset(arena->next, 0, size);
    arena->next += size;
    arena->left -= size;
    return object;
}

void *asb_arena_grow(struct asb_arena *arena, void *items, size_t count, size_t more,
                     size_t *capacity, size_t element_size)
{
    if (items && count + more <= *capacity)
        return items;
    *capacity = 2 * count + more + 4;

    void *moved = asb_arena_take(arena, *capacity * element_size);
    return items ? memcpy(moved, items, count * element_size) : moved;
}

char *asb_arena_copy(struct asb_arena *arena, const char *bytes, size_t length)
{
    return memcpy(asb_arena_take(arena, length + 1), bytes, length);
}

void asb_arena_spend(struct asb_arena *arena, size_t steps)
{
    arena->work += steps;
    if (arena->work > ASB_SHELL_WORK_MAX)
        asb_arena_fail(arena, arena->place, "it takes more than %zu steps to judge",
                       ASB_SHELL_WORK_MAX);
}

void asb_arena_release(struct asb_arena *arena)
{
    while (arena->blocks) {
        struct asb_arena_block *block = arena->blocks;

        arena->blocks = block->next;
        free(block);
    }
    arena->left = 0;
}
