/* A plan: what a run means to do, declared before it starts. docs/rules.md describes the file. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"

struct asb_plan;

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
