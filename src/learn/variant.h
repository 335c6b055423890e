/* A loaded policy with some of its lists rebuilt, to put to the real decision function. */
#pragma once

#include "policy/keys.h"
#include "policy/policy.h"

/* A workspace with no policy file, for loading the default alone. */
#define ASB_NO_WORKSPACE "/nonexistent"

/* The lists that a variant rebuilds, in the order in which a policy file shows them. */
enum asb_list_id {
    ASB_LIST_COMMANDS,
    ASB_LIST_DENIED_COMMANDS,
    ASB_LIST_READ,
    ASB_LIST_WRITE,
    ASB_LIST_PROTECTED,
    ASB_LIST_DENIED,
    ASB_LIST_COUNT,
};

enum asb_key_id asb_list_key(enum asb_list_id list);

/* The list that a decision's rule names, or ASB_LIST_COUNT. */
enum asb_list_id asb_list_of_rule(const char *rule);

/* Whether the list's entries refuse. */
bool asb_list_forbids(enum asb_list_id list);

/* A zeroed one may be released. */
struct asb_variant {
    struct asb_policy policy; /* all but the lists is borrowed */
    const char *home;
};

/* Starts a variant of `base` whose lists are all empty. */
ASB_MUST_CHECK int asb_variant_open(struct asb_variant *variant, const struct asb_policy *base,
                                    const struct asb_policy_request *request);

/* Appends an entry, whose text must outlast the variant. */
ASB_MUST_CHECK int asb_variant_add(struct asb_variant *variant, enum asb_list_id list,
                                   const char *text, struct asb_error *error);

/* Chooses among the entries of a list. */
typedef bool asb_entry_filter(const void *context, const char *text, struct asb_origin origin);

/*
 * Appends the entries of one of the deny and protect lists of `base` that `keep` accepts, or all if
 * it is NULL. With `unsign`, exceptions become plain entries: of the allow list, for commands.
 */
ASB_MUST_CHECK int asb_variant_inherit(struct asb_variant *variant, const struct asb_policy *base,
                                       enum asb_list_id list, asb_entry_filter *keep,
                                       const void *context, bool unsign);

/* One of a policy's lists of paths; NULL if it is empty, or a list of commands. */
const struct asb_paths *asb_list_paths(const struct asb_policy *policy, enum asb_list_id list);

void asb_variant_release(struct asb_variant *variant);
