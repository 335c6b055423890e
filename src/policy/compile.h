/* From merged settings to the matchers and values that decisions use. */
#pragma once

#include "policy/settings.h"

/* Checks that every pattern of one file compiles, even those that a later file will replace. */
ASB_MUST_CHECK int asb_compile_check(const struct asb_settings *layer,
                                     const struct asb_policy_request *request,
                                     struct asb_error *error);

/* Which links and variables are read from the host. The others are as policy->places has them. */
enum asb_asking {
    ASB_ASK_ALL,
    ASB_ASK_ABOUT_NETWORK,
    ASB_ASK_NOTHING,
};

/* Fills `policy` from its settings. */
ASB_MUST_CHECK int asb_compile(struct asb_policy *policy, enum asb_asking asking,
                               struct asb_error *error);

/* A policy with no settings yet, or NULL. */
ASB_MUST_CHECK struct asb_policy *asb_policy_new(const char *workspace, const char *home);

/* Lays one text over the default, asking the host nothing. It follows no `extends`. */
ASB_MUST_CHECK int asb_policy_parse(const struct asb_buffer *text, const char *name,
                                    struct asb_policy **policy, struct asb_error *error);
