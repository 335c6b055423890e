/* An action as a person words it, on a command line or in a test, and the answer in words. */
#pragma once

#include "base/buffer.h"
#include "decide/args.h"
#include "decide/decide.h"

#include <limits.h>

struct asb_wording {
    enum asb_action_kind kind;
    const char *target; /* for a program, the whole command, with quotes as in a shell */
    const char *folder; /* where a relative path starts */
    const char *home;

    /* Each may be NULL or 0. */
    const char *args; /* JSON */
    const char *method;
    const char *program;
    uint16_t port; /* of a connection that names none; else 443 */
};

/* `action` points into the other members, so it must stay where it is. */
struct asb_query {
    struct asb_action action;
    char target[PATH_MAX];
    char alias[PATH_MAX];
    const char *aliases[2];
    char method[32];
    struct asb_list argv;
    struct asb_args args;
};

/*
 * Spells the action as an enforcement point would, though it follows no link. A command counts as
 * one handed to the sandbox. Release a zeroed query even on failure.
 */
ASB_MUST_CHECK int asb_query_make(struct asb_query *query, const struct asb_wording *wording,
                                  struct asb_error *error);

/* Leaves it zeroed. */
void asb_query_release(struct asb_query *query);

/* Appends why, as a clause that names the rule and where it was written. It may hold any bytes. */
void asb_decision_explain(struct asb_buffer *out, const struct asb_decision *decision);
