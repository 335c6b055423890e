/* A plan: what a run means to do, declared before it starts. docs/rules.md describes the file. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"
#include "policy/rules.h"

#define ASB_STEPS_MAX 256
#define ASB_PLAN_CELLS_MAX 128

struct asb_step {
    struct asb_origin origin;
    const struct asb_node *target; /* as written: one text or a list */
    struct asb_targets targets;
    struct asb_details details;
    bool limited; /* by the cell `max` */
    unsigned max;
};

struct asb_plan {
    const char *purpose;
    struct asb_origin origin;
    struct asb_step *steps;
    size_t count;
    struct asb_cell cells[ASB_PLAN_CELLS_MAX];
    size_t cell_count;
    struct asb_list operands; /* the absolute paths that the words of its commands could name */

    uint64_t drift_threshold; /* 0 for none */
    enum asb_response drift_response;

    char *name;
    struct asb_document document;
};

/* Of `request`, only `workspace` and `home` are used. -EINVAL if the plan is wrong. */
ASB_MUST_CHECK int asb_plan_load(const char *path, const struct asb_policy_request *request,
                                 struct asb_plan **plan, struct asb_error *error);

/* As asb_plan_load() from bytes, such as those of asb_plan_render(). `name` is for messages. */
ASB_MUST_CHECK int asb_plan_parse(const struct asb_buffer *bytes, const char *name,
                                  const struct asb_policy_request *request, struct asb_plan **plan,
                                  struct asb_error *error);

/* Appends a JSON object that parses to the same plan. */
void asb_plan_render(struct asb_buffer *out, const struct asb_plan *plan);

const char *asb_plan_purpose(const struct asb_plan *plan);

/* Frees *plan, which may be NULL, and clears it. */
void asb_plan_free(struct asb_plan **plan);
