/* What a file's name gives away about how it was made. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/*
 * Whether a file made as `source` and renamed to `target` is one that the broker lets through
 * with no entry of its own. Both paths are absolute, or both are relative to the workspace.
 */
bool asb_name_is_stepping_stone(const char *source, const char *target);

/*
 * Appends a glob for a name that a run made, with wildcards for what will differ the next time:
 * a random part and, if the file was `transient`, long numbers such as a process id.
 */
void asb_name_stencil(struct asb_buffer *out, const char *name, bool transient);

/* The extension with its dot, or NULL if there is none that tells a kind of file. */
const char *asb_name_extension(const char *name);
