/* System V objects in a jail without namespaces: it may use those that it made, and no others. */
#include "broker/claims.h"
#include "broker/gate.h"
#include "broker/handlers.h"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

static int get(const struct asb_call *call, int flags)
{
    key_t key = asb_call_int(call, 1);

    switch (asb_call_int(call, 0)) {
    case ASB_CLAIM_MEMORY:
        return asb_outcome(shmget(key, call->operands[2], flags));
    case ASB_CLAIM_SEMAPHORE:
        return asb_outcome(semget(key, asb_call_int(call, 2), flags));
    default:
        return asb_outcome(msgget(key, flags));
    }
}

static bool is_own(const struct asb_call *call, int id)
{
    return asb_claim_exists(call->broker->setup.claims, (enum asb_claim_kind)asb_call_int(call, 0),
                            asb_claim_key_of_number((unsigned)id).text);
}

int asb_serve_ipc_get(struct asb_call *call)
{
    int flags = asb_call_int(call, 3);
    bool creating = (flags & IPC_CREAT) || asb_call_int(call, 1) == IPC_PRIVATE;
    int id = creating ? get(call, flags | IPC_EXCL) : -EEXIST;

    if (id >= 0) {
        int result =
            asb_claim_add(call->broker->setup.claims, (enum asb_claim_kind)asb_call_int(call, 0),
                          asb_claim_key_of_number((unsigned)id).text);

        return result < 0 ? result : id;
    }
    if (id != -EEXIST || (creating && (flags & IPC_EXCL)))
        return id;
    id = get(call, flags & ~IPC_CREAT);
    if (id < 0 || is_own(call, id))
        return id;
    return asb_gate_act(call, ASB_ACTION_HOST_CONTROL, call->name, 0);
}

int asb_serve_ipc_use(struct asb_call *call)
{
    int command = asb_call_int(call, 2) & 0xff;
    /* These take a position in the host's table, not an id. */
    bool by_position = asb_call_int(call, 0) == ASB_CLAIM_SEMAPHORE
                           ? command == SEM_STAT || command == SEM_STAT_ANY
                           : command == MSG_STAT || command == SHM_STAT ||
                                 command == MSG_STAT_ANY || command == SHM_STAT_ANY;

    if (!by_position && is_own(call, asb_call_int(call, 1)))
        return ASB_CALL_CONTINUE;
    return asb_gate_act(call, ASB_ACTION_HOST_CONTROL, call->name, ASB_FACT_ROUTINE) == -EIO
               ? -EIO
               : -EINVAL;
}
