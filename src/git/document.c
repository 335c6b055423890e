#include "git/document.h"

#include "base/list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int asb_git_compare(const char *left, const char *right)
{
    if (left == right)
        return 0;
    return left && right ? strcmp(left, right) : (left != NULL) - (right != NULL);
}

static int compare_keys(const struct asb_git_item *left, const struct asb_git_item *right)
{
    int order = asb_git_compare(left->section, right->section);

    if (order == 0)
        order = asb_git_compare(left->subsection, right->subsection);
    return order ? order : asb_git_compare(left->name, right->name);
}

static int compare_items(const void *left_address, const void *right_address)
{
    const struct asb_git_item *left = *(const struct asb_git_item *const *)left_address;
    const struct asb_git_item *right = *(const struct asb_git_item *const *)right_address;
    int order = compare_keys(left, right);

    return order ? order : (left > right) - (left < right);
}

static bool duplicate(const char **copy, const char *text)
{
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

/* A header owns the names of its section, and the settings under it borrow them. */
static int add_item(void *context, const struct asb_git_item *item)
{
    struct asb_git_document *document = context;

    if (document->count == ASB_GIT_DOCUMENT_ITEMS)
        return E2BIG;
    if (asb_array_grow(&document->items, document->count, sizeof *document->items) < 0)
        return ENOMEM;
    struct asb_git_item *copy = &document->items[document->count++];
    copy->start = item->start;
    copy->end = item->end;
    if (!item->name) {
        bool copied = duplicate(&copy->section, item->section) &&
                      duplicate(&copy->subsection, item->subsection);
        return copied ? 0 : ENOMEM;
    }
    if (!duplicate(&copy->name, item->name))
        return ENOMEM;
    copy->section = document->count > 1 ? copy[-1].section : "";
    copy->subsection = document->count > 1 ? copy[-1].subsection : NULL;
    return duplicate(&copy->value, item->value) ? 0 : ENOMEM;
}

int asb_git_document_load(struct asb_git_document *document, const struct asb_buffer *text,
                          struct asb_error *error)
{
    const size_t pointer_size = sizeof(const struct asb_git_item *);

    *document = (struct asb_git_document){.text = text ? asb_buffer_text(text) : ""};
    int result = text ? asb_git_parse(text, add_item, document, error) : 0;
    if (result < 0)
        return result;
    if (result == E2BIG)
        return asb_fail(error, EFBIG, "git configuration is limited to %d settings and sections",
                        ASB_GIT_DOCUMENT_ITEMS);
    document->sorted = calloc(document->count + 1, pointer_size);
    if (result != 0 || !document->sorted)
        return asb_fail_system(error, ENOMEM, "cannot read git configuration");
    for (size_t i = 0; i < document->count; i++)
        document->sorted[i] = &document->items[i];
    qsort(document->sorted, document->count, pointer_size, compare_items);
    return 0;
}

/* How many items sort before `key`; with `inclusive`, before it or with it. */
static size_t rank(const struct asb_git_document *document, const struct asb_git_item *key,
                   bool inclusive)
{
    size_t low = 0;

    for (size_t high = document->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (compare_keys(document->sorted[middle], key) < (int)inclusive)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct asb_git_values asb_git_document_find(const struct asb_git_document *document,
                                            const char *section, const char *subsection,
                                            const char *name)
{
    struct asb_git_item key = {.section = section, .subsection = subsection, .name = name};
    size_t first = rank(document, &key, false);

    return (struct asb_git_values){document->sorted + first, rank(document, &key, true) - first};
}

void asb_git_document_release(struct asb_git_document *document)
{
    for (size_t i = 0; i < document->count; i++) {
        const struct asb_git_item *item = &document->items[i];

        free((char *)(item->name ? item->name : item->section));
        free((char *)(item->name ? item->value : item->subsection));
    }
    free(document->items);
    free(document->sorted);
    *document = (struct asb_git_document){0};
}
