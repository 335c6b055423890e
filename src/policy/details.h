/* Conditions on an action's details: its method, its caller and its arguments. */
#pragma once

#include "policy/fields.h"

#define ASB_DETAIL_NAMES "args", "only_args", "method", "program"

struct json_t;

/* What one argument must be. */
struct asb_arg_test {
    const char *name; /* with a dot between nested names */
    struct asb_list globs;
    bool ranged; /* instead of globs */
    double least;
    double most;
    bool optional; /* leaving it out does no harm */
};

struct asb_details {
    bool broad; /* a match restricts, so doubt counts as one */
    struct asb_list methods;
    struct asb_list programs;
    struct asb_arg_test *tests;
    size_t test_count;
    bool closed; /* no argument but those of `only` */
    struct asb_list only;
    unsigned cell; /* where the outcome for the arguments is recalled, if there are any conditions
                      on them */
};

/*
 * Reads the fields ASB_DETAIL_NAMES, for actions of `kinds`. The nodes must outlast the details.
 * Set `broad` in zeroed details first, and release them even on failure.
 */
ASB_MUST_CHECK int asb_details_read(struct asb_details *details,
                                    const struct asb_node *const *fields, unsigned kinds,
                                    struct asb_error *error);

static inline bool asb_details_have_args(const struct asb_details *details)
{
    return details->test_count > 0 || details->closed;
}

/* Each is true if there is no such condition. NULL is an unknown method or program, or no
 * arguments. */
bool asb_details_match_method(const struct asb_details *details, const char *method);
bool asb_details_match_program(const struct asb_details *details, const char *program);
bool asb_details_match_args(const struct asb_details *details, const struct json_t *args);

/* Whether some reader of JSON would take two names for the same. `other` has `length` bytes. */
bool asb_arg_names_collide(const char *one, const char *other, size_t length);

/* Reads a field that is one glob or a list of them, into an empty list. `node` may be NULL. */
ASB_MUST_CHECK int asb_globs_read(const struct asb_node *node, const char *name,
                                  struct asb_list *globs, struct asb_error *error);

/* Reads all of `text` as a decimal number. */
bool asb_number_parse(const char *text, double *number);

void asb_details_release(struct asb_details *details);
