/* Telling credentials from the rest of git's configuration. */
#pragma once

#include "git/parse.h"

/* Writes settings without their credentials. Set `out` in a zeroed value and it is ready. */
struct asb_git_cleaner {
    struct asb_buffer *out;
    bool header_written;           /* clear it after writing anything else to `out` */
    struct asb_scrubber *scrubber; /* made on first need */
};

void asb_git_cleaner_release(struct asb_git_cleaner *cleaner);

/* Appends a setting, under its header, unless it is all secret or needs the user's keys. */
void asb_git_clean(struct asb_git_cleaner *cleaner, const struct asb_git_item *item);

/* Whether the setting holds anything that asb_git_clean() would treat as a credential. */
bool asb_git_has_credentials(const struct asb_git_item *item);
