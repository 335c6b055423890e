#include "base/effort.h"

_Thread_local struct asb_effort asb_effort;

void asb_effort_limit(int64_t units)
{
    asb_effort = (struct asb_effort){units != 0, units};
}

bool asb_effort_lift(void)
{
    bool whole = asb_effort.left >= 0;

    asb_effort_limit(0);
    return whole;
}
