/* Ignore rules, as gitignore(5) gives them. Matching touches no file. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* The patterns of one file, on top of those that it overrides. NULL ignores nothing. */
struct asb_ignore;

/*
 * Parses `text`, which came from the folder whose path, with its final slash, is `base` bytes long.
 * `outer` is borrowed. Malformed patterns match nothing, as in git. Free the result with free().
 */
ASB_MUST_CHECK struct asb_ignore *asb_ignore_parse(const struct asb_buffer *text, size_t base,
                                                   bool ignore_case,
                                                   const struct asb_ignore *outer);

/*
 * Whether the rules name `path` itself. That a folder above it is ignored is the caller's to know.
 * If finding out would take long, they do not.
 */
bool asb_ignore_covers(const struct asb_ignore *rules, const char *path, bool folder);

/* Matches a whole path against a checked glob, in which only a double star crosses a slash. */
bool asb_git_path_match(const char *glob, const char *path);

/* Makes ASCII letters lower case. */
void asb_git_fold_case(char *text);
