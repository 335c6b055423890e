/* Writing patches that `git apply` takes. */
#pragma once

#include "base/output.h"

#include <stdbool.h>

/* Git's modes. */
enum {
    ASB_PATCH_ABSENT = 0,
    ASB_PATCH_FILE = 0100644,
    ASB_PATCH_PROGRAM = 0100755,
    ASB_PATCH_LINK = 0120000,
};

struct asb_patch_side {
    unsigned mode;
    const char *bytes; /* never NULL */
    size_t size;
};

struct asb_patch {
    struct asb_output output; /* the caller releases it */
    bool for_terminal;        /* escape what a terminal would act on, and leave binary data out */
    bool sha256;              /* the repository names its objects so */
};

/* Writes what turns `old` into `new`, which is nothing if they are the same. */
ASB_MUST_CHECK int asb_patch_add(struct asb_patch *patch, const char *path,
                                 const struct asb_patch_side *old,
                                 const struct asb_patch_side *new);

/* Whether there is a difference. */
bool asb_patch_differs(const struct asb_patch_side *old, const struct asb_patch_side *new);
