#include "run/network_budget.h"

#include "base/clock.h"
#include "base/shared.h"
#include "policy/network.h"

#include <stdatomic.h>

enum {
    /* The second that has begun, and sixty whole ones: no minute can then hold too many. */
    WINDOW_SECONDS = 61
};

struct asb_budgets {
    struct asb_budgets *parent;
    atomic_uint reloads;
    _Atomic int64_t connections;
    /* Each holds a second in its upper half, and that second's requests in its lower. */
    _Atomic uint64_t seconds[WINDOW_SECONDS];
};

static uint64_t this_second(void)
{
    return (uint64_t)asb_clock_ms(CLOCK_MONOTONIC) / 1000;
}

struct asb_budgets *asb_budgets_new(struct asb_budgets *parent)
{
    struct asb_budgets *budgets = asb_shared_new(sizeof *budgets);

    if (budgets)
        budgets->parent = parent;
    return budgets;
}

static uint64_t used(const struct asb_budgets *budgets, enum asb_budget budget)
{
    uint64_t now = this_second();
    uint64_t sum = 0;

    if (budget == ASB_BUDGET_CONNECTIONS)
        return (uint64_t)budgets->connections;
    for (size_t i = 0; i < WINDOW_SECONDS; i++) {
        uint64_t slot = budgets->seconds[i];

        if ((slot >> 32) + WINDOW_SECONDS > now)
            sum += (uint32_t)slot;
    }
    return sum;
}

static bool is_over(const struct asb_budgets *budgets, const struct asb_context *context,
                    enum asb_budget budget)
{
    for (; context; context = context->parent, budgets = budgets->parent ?: budgets) {
        uint64_t limit = context->policy->network->budgets[budget].value;

        if (limit != 0 && used(budgets, budget) >= limit)
            return true;
    }
    return false;
}

bool asb_budgets_over_rate(const struct asb_budgets *budgets, const struct asb_context *context)
{
    return is_over(budgets, context, ASB_BUDGET_REQUESTS_PER_MINUTE);
}

bool asb_budgets_over_connections(const struct asb_budgets *budgets,
                                  const struct asb_context *context)
{
    return is_over(budgets, context, ASB_BUDGET_CONNECTIONS);
}

void asb_budgets_count_request(struct asb_budgets *budgets)
{
    uint64_t now = this_second();

    for (; budgets; budgets = budgets->parent) {
        _Atomic uint64_t *slot = &budgets->seconds[now % WINDOW_SECONDS];
        uint64_t old = *slot;

        while (!atomic_compare_exchange_weak(slot, &old, (old >> 32 >= now ? old : now << 32) + 1))
            continue;
    }
}

void asb_budgets_count_connections(struct asb_budgets *budgets, int change)
{
    for (; budgets; budgets = budgets->parent)
        budgets->connections += change;
}

unsigned asb_budgets_reloads(const struct asb_budgets *budgets)
{
    return budgets->reloads;
}

void asb_budgets_count_reload(struct asb_budgets *budgets)
{
    budgets->reloads++;
}

void asb_budgets_free(struct asb_budgets **budgets)
{
    asb_shared_free(budgets, sizeof **budgets);
}
