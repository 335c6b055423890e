/* Sets of command globs, over a program's base name and its arguments. */
#pragma once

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
