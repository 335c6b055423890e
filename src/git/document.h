/* One configuration file, parsed, for looking keys up. */
#pragma once

#include "git/parse.h"

/* Settings and headers together. */
#define ASB_GIT_DOCUMENT_ITEMS 10000

struct asb_git_document {
    const char *text;           /* borrowed */
    struct asb_git_item *items; /* in the text's order */
    size_t count;
    const struct asb_git_item **sorted; /* by key, then by order; a header's key has no name */
};

/* The items that share a key. */
struct asb_git_values {
    const struct asb_git_item *const *items;
    size_t count;
};

/* NULL `text` gives an empty document. Release `document` even on failure. */
ASB_MUST_CHECK int asb_git_document_load(struct asb_git_document *document,
                                         const struct asb_buffer *text, struct asb_error *error);

/* `subsection` may be NULL. With NULL `name` it finds the section's headers. */
struct asb_git_values asb_git_document_find(const struct asb_git_document *document,
                                            const char *section, const char *subsection,
                                            const char *name);

/* strcmp() for strings that may be NULL, which sorts first. */
int asb_git_compare(const char *left, const char *right);

void asb_git_document_release(struct asb_git_document *document);
