/* The files that git reads its configuration from, and following their includes. */
#pragma once

#include "base/list.h"
#include "git/parse.h"
#include "git/repository.h"

/* How deep includes may nest, as in git, and how many files one configuration may have. */
#define ASB_GIT_INCLUDE_DEPTH 10
#define ASB_GIT_FILE_LIMIT 256

struct asb_git_reader {
    const char *home;
    const struct asb_git_repository *repository;
    bool every_include; /* whether or not its condition holds now */
    /* Each gets `context`, and stops the reading by returning a negative errno. */
    int (*file)(void *context, const char *path); /* even a missing one; may be NULL */
    int (*setting)(void *context, const struct asb_git_item *item, bool global);
    void *context;
};

/* Reads system, global and repository settings, in that order. A faulty file is read in part. */
ASB_MUST_CHECK int asb_git_settings_read(const struct asb_git_reader *reader);

/* Adds the absolute paths of the user's global configuration files, which need not exist. */
ASB_MUST_CHECK int asb_git_global_files(const char *home, struct asb_list *files);

/* Names the file `name` in $XDG_CONFIG_HOME/git. */
ASB_MUST_CHECK int asb_git_user_file(const char *home, const char *name, char out[PATH_MAX]);

/* Makes a setting's path absolute: "~" is `home`, and a relative one starts at `folder`. */
ASB_MUST_CHECK int asb_git_expand(const char *value, const char *home, const char *folder,
                                  char out[PATH_MAX]);

/* Whether `item` is an include.path or includeIf.*.path with a value. */
bool asb_git_is_include(const struct asb_git_item *item);

/*
 * Appends an includeIf condition with "~" and "./" spelt out, so that it means the same in any
 * file and with any HOME. `file` is where it was found.
 */
void asb_git_expand_condition(struct asb_buffer *out, const char *condition, const char *home,
                              const char *file);

/* Whether `item` names an excludes, attributes or template file outside any repository. */
bool asb_git_names_user_file(const struct asb_git_item *item);
