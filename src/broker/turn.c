#include "broker/turn.h"

#include "broker/call.h"

int asb_turn_take(struct asb_broker *broker)
{
    int result = broker->has_turn ? 0 : asb_lock_take(broker->setup.turns);

    broker->has_turn = result == 0;
    if (result < 0)
        asb_lock_release(broker->setup.turns);
    return result;
}

void asb_turn_yield(struct asb_broker *broker)
{
    if (broker->has_turn)
        asb_lock_release(broker->setup.turns);
    broker->has_turn = false;
}
