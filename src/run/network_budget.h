/* What a run has used of its network budgets. A child run's use counts for its ancestors too. */
#pragma once

#include "decide/decide.h"

/* In shared memory, where the keepers of child runs reach it. */
struct asb_budgets;

/* `parent` may be NULL. Returns NULL when memory runs out. */
struct asb_budgets *asb_budgets_new(struct asb_budgets *parent);

/* Whether one more would pass a limit of `context`, or one of an ancestor. */
bool asb_budgets_over_rate(const struct asb_budgets *budgets, const struct asb_context *context);
bool asb_budgets_over_connections(const struct asb_budgets *budgets,
                                  const struct asb_context *context);

void asb_budgets_count_request(struct asb_budgets *budgets);
void asb_budgets_count_connections(struct asb_budgets *budgets, int change);

/* How often the run has begun to change its rules. A child's copy of them is then out of date. */
unsigned asb_budgets_reloads(const struct asb_budgets *budgets);
void asb_budgets_count_reload(struct asb_budgets *budgets);

void asb_budgets_free(struct asb_budgets **budgets);
