/* What a helper program gives up before it reads a hostile byte. Its users link libseccomp. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#include <seccomp.h>

/*
 * Drops all capabilities for good, hides the process's memory, and leaves only `files` readable
 * and nothing writable. It binds this thread and those that it starts afterwards.
 */
ASB_MUST_CHECK int asb_seclude_access(const struct asb_list *files, struct asb_error *error);

/* A name that this architecture lacks is passed over. */
struct asb_allowed_call {
    const char *name;
    struct scmp_arg_cmp conditions[2];
};

/*
 * Leaves every thread only `calls`, and those for memory, time and the descriptors that it holds.
 */
ASB_MUST_CHECK int asb_seclude_calls(const struct asb_allowed_call *calls, size_t count,
                                     struct asb_error *error);
