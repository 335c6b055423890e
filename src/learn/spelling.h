/* Hostile names, written so that they stay literal in a policy's patterns and comments. */
#pragma once

#include "base/buffer.h"

/*
 * Appends a glob for `length` bytes of a path or of one word of a command. A policy cannot hold a
 * control character or an invalid byte, so each becomes a set of all bytes but printable ASCII.
 */
void asb_spell_literal(struct asb_buffer *out, const char *text, size_t length);

/* Appends the pattern for one path: `relative` if that is not NULL, else the host's `path`. */
void asb_spell_path(struct asb_buffer *out, const char *path, const char *relative,
                    const char *home);

/* Appends a relative glob so that it starts at the top of the workspace, whatever it begins with.
 */
void asb_spell_anchored(struct asb_buffer *out, const char *glob);

/* Appends text for one line of a YAML comment, with "..." in place of what passes `most` bytes. */
void asb_spell_comment(struct asb_buffer *out, const char *text, size_t most);
