/* What a policy puts into the sandbox: `environment`, `home_files` and `kept_homes`. */
#pragma once

#include "policy/settings.h"

/* A variable and its value, a file and its lines, or a file and its fields. */
struct asb_furnishing {
    const char *name;
    struct asb_list texts;
};

struct asb_furnishing_list {
    struct asb_furnishing *items;
    size_t count;
};

/* Paths are relative to the sandbox's home. */
struct asb_kept_home {
    const char *name;
    struct asb_list project;          /* files and folders, kept for each workspace apart */
    struct asb_furnishing_list login; /* fields of JSON files, which all workspaces share */
};

struct asb_furnishings {
    struct asb_furnishing_list environment;
    struct asb_furnishing_list files;
    struct asb_kept_home *homes;
    size_t home_count;
};

int asb_check_environment(const struct asb_entry *entry, struct asb_error *error);
int asb_check_home_file(const struct asb_entry *entry, struct asb_error *error);
int asb_check_kept_home(const struct asb_entry *entry, struct asb_error *error);

/* Whether it can name a kept home, and so a folder. */
bool asb_is_home_name(const char *name);

/* Fills policy->furnishings. */
ASB_MUST_CHECK int asb_furnishings_compile(struct asb_policy *policy, struct asb_error *error);
void asb_furnishings_free(struct asb_furnishings **furnishings);

/*
 * Appends `text` with each ${NAME} replaced from `variables`. False if one is not set, or holds a
 * quote, a backslash or a control character, which could break out of its place in a file.
 */
bool asb_expand_variables(struct asb_buffer *out, const char *text, char *const *variables);
