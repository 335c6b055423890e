#include "base/effort.h"

#include "base/clock.h"

enum {
    COST_PER_LOOK = 1024 /* reading this clock takes a system call */
};

_Thread_local struct asb_effort asb_effort;

int64_t asb_effort_after(int milliseconds)
{
    return asb_clock_ms(CLOCK_THREAD_CPUTIME_ID) + milliseconds;
}

void asb_effort_limit(int64_t until)
{
    asb_effort = (struct asb_effort){.until = until};
}

bool asb_effort_lift(void)
{
    bool whole = !asb_effort.spent;

    asb_effort_limit(0);
    return whole;
}

bool asb_effort_charge(unsigned cost)
{
    asb_effort.unclocked += cost;
    if (!asb_effort.spent && asb_effort.unclocked >= COST_PER_LOOK) {
        asb_effort.unclocked = 0;
        asb_effort.spent = asb_effort_after(0) >= asb_effort.until;
    }
    return asb_effort.spent;
}
