/*
 * Reading how the user has set up a package client. No client is run, since it could load code that
 * a sandbox wrote, and nothing in the workspace is read.
 */
#pragma once

#include "policy/opening.h"

#define ASB_CLIENT_FILE_BYTES_MAX ((size_t)1 << 20)

struct asb_preference {
    char *name; /* "SECTION.KEY" within a section; "SECTION#N.KEY" in TOML's Nth [[SECTION]] */
    char *value;
    char *source; /* a path, or "$NAME" */
    unsigned line;
};

/* Set `policy` in a zeroed one. Failure is sticky, and goes to `status`. */
struct asb_preferences {
    struct asb_policy *policy;
    struct asb_preference *items;
    size_t count;
    int status;
};

/* Sets `name`, in place of any earlier value. */
void asb_preferences_set(struct asb_preferences *preferences, const char *name, const char *value,
                         const char *source, unsigned line);

/* Sets `name` from a variable, if that is set and not empty. */
void asb_preferences_take(struct asb_preferences *preferences, const char *name,
                          const char *variable);

/*
 * Appends the file `name` in `folder`, and has it sealed, whether or not it exists. False if it is
 * missing, unreadable or in the workspace, or if `folder` is NULL.
 */
bool asb_preferences_slurp(struct asb_preferences *preferences, const char *folder,
                           const char *name, struct asb_buffer *text);

/* Takes such a file's lines of `key = value`: INI, and as much of TOML as names registries. */
void asb_preferences_read(struct asb_preferences *preferences, const char *folder,
                          const char *name);

/* The last whose name matches the fnmatch(3) pattern, or NULL. */
const struct asb_preference *asb_preferences_find(const struct asb_preferences *preferences,
                                                  const char *pattern);

void asb_preferences_release(struct asb_preferences *preferences);

/* The folder that `variable` names, or else `usual` in home. Returns `folder`, or NULL. */
const char *asb_client_folder(const struct asb_policy *policy, const char *variable,
                              const char *usual, char folder[PATH_MAX]);

/* The folder above the one in which `program` really lies, for the first on PATH; or NULL. */
const char *asb_client_prefix(const struct asb_policy *policy, const char *program,
                              char prefix[PATH_MAX]);

/* How a client's built-in default is found in its own files. */
struct asb_built_in {
    const char *name;         /* of the preference to set */
    const char *program;      /* whose prefix is searched, then version managers and /usr */
    const char *const *files; /* glob(3) patterns below those; ends with NULL */
    const char *near;         /* the value follows this text, */
    const char *after;        /* and starts after the next such text */
    const char *until;        /* and ends at one of these bytes */
};

/* Sets the preference, if a file has it. */
void asb_preferences_learn(struct asb_preferences *preferences, const struct asb_built_in *how);
