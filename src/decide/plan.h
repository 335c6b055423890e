#pragma once

#include "decide/decide.h"

/*
 * Checks every step of the context's plan, if it has one, against all else in the context. Fails
 * with -EACCES and names the first step that is out of scope; `refusal` is then the reason.
 */
ASB_MUST_CHECK int asb_plan_check(const struct asb_context *context, int64_t time,
                                  struct asb_decision *refusal, struct asb_error *error);
