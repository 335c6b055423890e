/* A folder's entries, in the order that their paths and the paths below them sort in. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* A zeroed listing is empty and ready. */
struct asb_listing {
    const char **names; /* of files, links and folders; a folder's ends with a slash */
    size_t count;
    bool has_git; /* ".git" itself is left out */
    bool has_gitignore;
    struct asb_buffer storage;
};

/* Reads the folder that is open at `fd`. */
ASB_MUST_CHECK int asb_listing_read(struct asb_listing *listing, int fd);

void asb_listing_release(struct asb_listing *listing);
