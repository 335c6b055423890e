#include "broker/turn.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/*
 * The lock is on the outermost run's journal, which every warden can open and no sandbox can. A
 * robust mutex would go by thread ids, and those repeat from one PID namespace to the next.
 */
int asb_turn_take(struct asb_turn *turn, const struct asb_broker_setup *setup)
{
    if (turn->taken)
        return 0;
    /* NFS wants a file that is to be locked to be open for writing. */
    if (turn->lock < 0)
        turn->lock = asb_open_no_links(setup->run_folders[setup->run_count - 1], ASB_JOURNAL_FILE,
                                       O_WRONLY, 0);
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
