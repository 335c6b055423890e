/* The syntax of git's configuration files, as git-config(1) gives it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

/* A setting, or a section's header. */
struct asb_git_item {
    const char *section;    /* in lower case; "" before the first header */
    const char *subsection; /* NULL if there is none */
    const char *name;       /* in lower case; NULL for a header */
    const char *value;      /* NULL for a name alone, which means true */
    size_t start;           /* its bytes in the text; a setting's run to the end of its line */
    size_t end;
};

typedef int asb_git_visitor(void *context, const struct asb_git_item *item);

/*
 * Calls `visit` for each item until it returns non-zero, and returns that. An item's strings last
 * until the call returns. Beyond what git rejects, a NUL byte is an error, and so is a header
 * of more than 4096 bytes.
 */
ASB_MUST_CHECK int asb_git_parse(const struct asb_buffer *text, asb_git_visitor *visit,
                                 void *context, struct asb_error *error);

/* Whether `item` is the setting `section`.`name`, with no subsection. */
bool asb_git_item_is(const struct asb_git_item *item, const char *section, const char *name);

/* Whether git reads `value` as true. */
bool asb_git_true(const char *value);

/* Appends the line that parses to `item`: a header, or a setting without its header. */
void asb_git_write(struct asb_buffer *out, const struct asb_git_item *item);
