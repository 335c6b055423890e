/* Growing arrays, and a list of owned strings. A zeroed list is empty and ready. */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stddef.h>

/*
 * Makes room for element number `count` in the array whose pointer is at `address`, and zeroes
 * that element. The capacity is implied by the count, so only this function may size the array.
 */
ASB_MUST_CHECK int asb_array_grow(void *address, size_t count, size_t element_size);

struct asb_list {
    char **items; /* ends with NULL once anything was added, so it can serve as argv */
    size_t count;
};

ASB_MUST_CHECK int asb_list_add(struct asb_list *list, const char *text);
ASB_MUST_CHECK ASB_PRINTF(2, 3) int asb_list_format(struct asb_list *list, const char *format, ...);
ASB_MUST_CHECK int asb_list_add_all(struct asb_list *list, const struct asb_list *more);
/* Removes the first item that is `text`, if there is one. */
void asb_list_remove(struct asb_list *list, const char *text);
bool asb_list_has(const struct asb_list *list, const char *text);
/* Sorts by bytes. */
void asb_list_sort(struct asb_list *list);
void asb_list_release(struct asb_list *list);
