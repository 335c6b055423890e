#include "learn/draft.h"

#include "base/list.h"
#include "policy/settings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int asb_draft_list_add(struct asb_draft_list *list, const struct asb_buffer *text, const char *note,
                       ...)
{
    char words[100];
    va_list arguments;

    if (text->status < 0)
        return text->status;
    if (text->length > ASB_ENTRY_LENGTH_MAX)
        return 0;
    va_start(arguments, note);
    vsnprintf(words, sizeof words, note, arguments);
    va_end(arguments);

    struct asb_draft_entry entry = {strdup(asb_buffer_text(text)), strdup(words)};
    if (!entry.text || !entry.note ||
        asb_array_grow(&list->entries, list->count, sizeof entry) < 0) {
        free(entry.text);
        free(entry.note);
        return -ENOMEM;
    }
    list->entries[list->count++] = entry;
    return 1;
}

bool asb_draft_list_has(const struct asb_draft_list *list, size_t first, const char *text)
{
    for (size_t i = first; i < list->count; i++)
        if (strcmp(list->entries[i].text, text) == 0)
            return true;
    return false;
}

void asb_draft_list_cut(struct asb_draft_list *list, size_t count)
{
    while (list->count > count) {
        list->count--;
        free(list->entries[list->count].text);
        free(list->entries[list->count].note);
    }
}

void asb_draft_list_release(struct asb_draft_list *list)
{
    asb_draft_list_cut(list, 0);
    free(list->entries);
    *list = (struct asb_draft_list){0};
}
