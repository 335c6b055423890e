/*
 * A dead man's switch for each process group of a jail that has no PID namespace. The switch is a
 * pair of sockets, each set to send SIGKILL to the group when the other closes. The kernel closes
 * them when the warden dies, so the sandbox dies even if keeper and warden are killed together.
 */
#pragma once

#include "base/attributes.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define ASB_MAX_GROUPS 1024

/* A zeroed one is empty and ready. Threads may share it. */
struct asb_groups {
    pthread_mutex_t lock;
    bool fired;
    struct asb_group {
        pid_t id;
        int ends[2];
    } items[ASB_MAX_GROUPS];
    size_t count;
};

/* Arms a switch for the group that the process `leader` leads or is about to. */
ASB_MUST_CHECK int asb_groups_arm(struct asb_groups *groups, pid_t leader);

/* Whether `id` is one of the jail's groups. */
bool asb_groups_have(struct asb_groups *groups, pid_t id);

/* Kills every group. No other can be armed from then on. */
void asb_groups_fire(struct asb_groups *groups);
