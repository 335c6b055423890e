/* A decision's context on its way into a receipt, and out of it again. */
#pragma once

#include "authority/grant.h"
#include "ledger/facts.h"

/* Sets the layout, terms and ancestors of `facts`, which then borrow from `context`. */
ASB_MUST_CHECK int asb_terms_capture(const struct asb_context *context, struct asb_run_facts *facts,
                                     struct asb_facts_storage *storage);

/* One run's terms, loaded. A zeroed one may be released. */
struct asb_loaded_terms {
    struct asb_policy *policy;
    struct asb_plan *plan;
    struct asb_grant *grant;
};

/*
 * Checks the links' signatures and narrowing, and that they say what the identity claims they do.
 * Leaves *grant NULL if there are none. This and the next fail with -EBADMSG.
 */
ASB_MUST_CHECK int asb_terms_check_grant(const struct asb_run_terms *terms,
                                         const struct asb_layout *layout, struct asb_grant **grant,
                                         struct asb_error *error);

/* Loads a policy from its recorded text, which must have that hash. */
ASB_MUST_CHECK int asb_terms_load_policy(const char *text, const char *hash,
                                         struct asb_policy **policy, struct asb_error *error);

/* Does both, loads the plan, and fills `context`, but for its history and parent. */
ASB_MUST_CHECK int asb_terms_load(const struct asb_run_terms *terms,
                                  const struct asb_layout *layout, struct asb_loaded_terms *loaded,
                                  struct asb_context *context, struct asb_error *error);

void asb_terms_release(struct asb_loaded_terms *loaded);
