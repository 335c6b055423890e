#include "base/list.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 8
};

int asb_array_grow(void *address, size_t count, size_t element_size)
{
    char *array;

    memcpy(&array, address, sizeof array);
    if (!array || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0)) {
        size_t capacity = count < FIRST_CAPACITY ? FIRST_CAPACITY : count * 2;

        array = reallocarray(array, capacity, element_size);
        if (!array)
            return -ENOMEM;
        memcpy(address, &array, sizeof array);
    }
    memset(array + count * element_size, 0, element_size);
    return 0;
}

/* Takes ownership of `item`, which is NULL if it could not be made. */
static int adopt(struct asb_list *list, char *item)
{
    if (!item || asb_array_grow(&list->items, list->count + 1, sizeof *list->items) < 0) {
        free(item);
        return -ENOMEM;
    }
    list->items[list->count++] = item;
    return 0;
}

int asb_list_add(struct asb_list *list, const char *text)
{
    return adopt(list, strdup(text));
}

int asb_list_format(struct asb_list *list, const char *format, ...)
{
    va_list arguments;
    char *item;

    va_start(arguments, format);
    if (vasprintf(&item, format, arguments) < 0)
        item = NULL;
    va_end(arguments);
    return adopt(list, item);
}

int asb_list_add_all(struct asb_list *list, const struct asb_list *more)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < more->count; i++)
        result = asb_list_add(list, more->items[i]);
    return result;
}

void asb_list_remove(struct asb_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], text) == 0) {
            free(list->items[i]);
            memmove(list->items + i, list->items + i + 1,
                    (list->count-- - i) * sizeof *list->items);
            return;
        }
    }
}

bool asb_list_has(const struct asb_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static int compare_items(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void asb_list_sort(struct asb_list *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

void asb_list_release(struct asb_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct asb_list){0};
}
