#include "broker/turn.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* In the outermost run's folder, which every warden can reach and no sandbox can. */
#define LOCK_FILE "turn"

/* A robust mutex would go by thread ids, and those repeat from one PID namespace to the next. */
int asb_turn_take(struct asb_turn *turn, const struct asb_broker_setup *setup)
{
    if (turn->taken)
        return 0;
    if (turn->lock < 0)
        turn->lock = asb_open_no_links(setup->run_folders[setup->run_count - 1], LOCK_FILE,
                                       O_WRONLY | O_CREAT, 0600);
    if (turn->lock < 0)
        return turn->lock;
    turn->taken = TEMP_FAILURE_RETRY(flock(turn->lock, LOCK_EX)) == 0;
    return turn->taken ? 0 : -errno;
}

void asb_turn_yield(struct asb_turn *turn)
{
    if (turn->taken)
        flock(turn->lock, LOCK_UN);
    turn->taken = false;
}
