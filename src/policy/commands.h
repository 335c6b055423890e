/* Sets of command globs, over a program's base name and its arguments. */
#pragma once

#include "base/error.h"
#include "policy/origin.h"

#include <stdbool.h>
#include <stddef.h>

struct asb_command_pattern {
    const char *text;
    struct asb_origin origin;
};

struct asb_commands;

size_t asb_commands_count(const struct asb_commands *commands);
const struct asb_command_pattern *asb_commands_at(const struct asb_commands *commands,
                                                  size_t index);

/* Whether the set matches every command, as "*" does. */
bool asb_commands_match_all(const struct asb_commands *commands);

/*
 * The pattern that matches the program, named by any path, with `arguments` (which end with NULL
 * and do not include the program), or NULL. It sees past the program's global options.
 */
const struct asb_command_pattern *asb_commands_match(const struct asb_commands *commands,
                                                     const char *program,
                                                     const char *const *arguments);

/* What a set is for. An entry that refuses is read broadly, and one that permits narrowly. */
enum asb_commands_role {
    ASB_COMMANDS_ALLOW,
    ASB_COMMANDS_DENY,
};

/* An empty set, or NULL. Patterns written with a path start from `workspace` or `home`. */
ASB_MUST_CHECK struct asb_commands *asb_commands_new(enum asb_commands_role role,
                                                     const char *workspace, const char *home);

/*
 * Appends a pattern; one that starts with "!" excepts what it matches from those before it.
 * `text` and `origin` must outlast the set. The message of an error gives the cause alone.
 */
ASB_MUST_CHECK int asb_commands_add(struct asb_commands *commands, const char *text,
                                    struct asb_origin origin, struct asb_error *error);

/* Frees *commands, which may be NULL, and clears it. */
void asb_commands_free(struct asb_commands **commands);
