/*
 * What a conversation carries from one run to the next, so that neither a pause nor a crash wipes
 * the slate. It is this host's own, and lies in the conversation's file.
 */
#pragma once

#include "run/run.h"

struct asb_carryover {
    char format[32];
    uint64_t history_size; /* the history follows */
    char workspace[PATH_MAX];
    char run[ASB_RUN_ID_SIZE];
    char terms[ASB_SHA256_HEX_SIZE]; /* the policy and plan that give the history its meaning */
    int64_t since;
    struct asb_error stopped; /* why the conversation may do no more; else empty */
};

/* Leaves it zeroed for a new conversation. */
ASB_MUST_CHECK int asb_carryover_read(int file, struct asb_carryover *kept,
                                      struct asb_error *error);

/* Makes it that of `run`, and gives that the history if it still means the same. Returns 1 if so.
 */
ASB_MUST_CHECK int asb_carryover_adopt(int file, struct asb_carryover *kept, struct asb_run *run,
                                       const char *plan_file, struct asb_error *error);

ASB_MUST_CHECK int asb_carryover_write(int file, const struct asb_carryover *kept,
                                       const struct asb_run *run);

/* Removes those in `folder` that are older than any run that the store keeps. */
void asb_carryover_prune(int folder);
