#include "broker/groups.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

/* How often, in new groups, those that have ended are dropped. */
enum {
    SWEEP_INTERVAL = 32
};

/* The kernel remembers the group itself, not its number, and reports 0 once it is empty. */
static bool has_members(const struct asb_group *group)
{
    struct f_owner_ex owner;

    return fcntl(group->ends[0], F_GETOWN_EX, &owner) < 0 || owner.pid != 0;
}

static void fire(struct asb_group *group)
{
    asb_close(&group->ends[0]);
    asb_close(&group->ends[1]);
}

static void sweep(struct asb_groups *groups)
{
    for (size_t i = groups->count; i-- > 0;) {
        struct asb_group *group = &groups->items[i];

        /* A leader that still lives may be about to make its group. */
        if (!has_members(group) && kill(group->id, 0) < 0) {
            fire(group);
            *group = groups->items[--groups->count];
        }
    }
}

static int aim(const struct asb_group *group)
{
    struct f_owner_ex owner = {F_OWNER_PGRP, group->id};

    for (size_t i = 0; i < ASB_COUNT(group->ends); i++)
        if (fcntl(group->ends[i], F_SETOWN_EX, &owner) < 0 ||
            fcntl(group->ends[i], F_SETSIG, SIGKILL) < 0 ||
            fcntl(group->ends[i], F_SETFL, O_ASYNC) < 0)
            return -errno;
    return 0;
}

static int arm(struct asb_groups *groups, pid_t leader)
{
    /* The number may have been reused, so a switch that exists is aimed again. */
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i].id == leader)
            return aim(&groups->items[i]);

    if (groups->count % SWEEP_INTERVAL == 0)
        sweep(groups);
    if (groups->count == ASB_MAX_GROUPS)
        return -EAGAIN;
    struct asb_group *group = &groups->items[groups->count];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, group->ends) < 0)
        return -errno;
    group->id = leader;
    groups->count++;
    return aim(group);
}

int asb_groups_arm(struct asb_groups *groups, pid_t leader)
{
    pthread_mutex_lock(&groups->lock);
    int result = groups->fired ? -ESRCH : arm(groups, leader);
    pthread_mutex_unlock(&groups->lock);
    return result;
}

bool asb_groups_have(struct asb_groups *groups, pid_t id)
{
    bool found = false;

    pthread_mutex_lock(&groups->lock);
    for (size_t i = 0; i < groups->count; i++)
        found |= groups->items[i].id == id && has_members(&groups->items[i]);
    pthread_mutex_unlock(&groups->lock);
    return found;
}

void asb_groups_fire(struct asb_groups *groups)
{
    pthread_mutex_lock(&groups->lock);
    groups->fired = true;
    while (groups->count > 0)
        fire(&groups->items[--groups->count]);
    pthread_mutex_unlock(&groups->lock);
}
