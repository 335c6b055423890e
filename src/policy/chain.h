/* A policy file and all that it extends, read and parsed but not merged. */
#pragma once

#include "base/buffer.h"
#include "policy/settings.h"

#define ASB_CHAIN_MAX 8
#define ASB_POLICY_BYTES_MAX ((size_t)256 << 10)

enum asb_trust {
    ASB_TRUST_NAMED,  /* by the user */
    ASB_TRUST_PINNED, /* only if the contents are those of the pin */
    ASB_TRUST_NONE,   /* only regular files in the workspace, reached by no link */
};

struct asb_chain_link {
    struct asb_settings layer;
    bool built_in;
};

/* Set the first four members in a zeroed chain, and it is ready. */
struct asb_chain {
    enum asb_trust trust;
    const struct asb_policy_request *request;
    struct asb_policy *policy; /* gains files, notices and the names that origins refer to */
    const char *expected_pin;

    struct asb_chain_link *links; /* each extends the next, and the last the default */
    size_t count;
    struct asb_list seen; /* resolved paths and profile names */
    struct asb_buffer pin;
};

/* Reads the file at `path`, and on up. -EINVAL if one is wrong; -ESTALE if not as pinned. */
ASB_MUST_CHECK int asb_chain_read_file(struct asb_chain *chain, const char *path,
                                       struct asb_error *error);

/* Likewise from a built-in profile, whose name was given at `origin`. */
ASB_MUST_CHECK int asb_chain_read_profile(struct asb_chain *chain, const char *name,
                                          struct asb_origin origin, struct asb_error *error);

void asb_chain_release(struct asb_chain *chain);

/* The absolute path of a file that need not exist, with the links in its folder resolved. */
ASB_MUST_CHECK int asb_chain_locate(const char *path, char absolute[PATH_MAX]);
