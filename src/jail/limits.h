/*
 * Limits on a whole process tree, without cgroups, which most users cannot make. They are sampled,
 * with the kernel's own limits on each process as a backstop. docs/sandbox.md has the details.
 */
#pragma once

#include "jail/jail.h"

#include <sys/resource.h>

#define ASB_SAMPLE_MS 20

struct asb_backstops {
    struct {
        int resource;
        rlim_t soft;
        rlim_t hard;
    } items[8];
    size_t count;
};

struct asb_backstops asb_backstops_plan(const struct asb_jail_plan *plan);

/* Lowers this process's limits. It never raises one. */
ASB_MUST_CHECK int asb_backstops_apply(const struct asb_backstops *backstops,
                                       struct asb_error *error);

struct asb_meter {
    const struct asb_policy *policy;
    bool namespaces;
    struct asb_spent before; /* by the run's earlier commands */
    int64_t started;
    int64_t next_sample;

    int64_t cpu_ms;      /* the most seen so far among the living and the reaped */
    int64_t cpu_lost_ms; /* of processes that vanished without being waited for */
    int cpu_drops;
    int memory_excesses;
    int64_t disk_bytes;
};

void asb_meter_start(struct asb_meter *meter, const struct asb_jail_plan *plan);

/* Milliseconds until asb_meter_check() has something to do, or -1 for never. */
int asb_meter_timeout(const struct asb_meter *meter);

/*
 * Takes a sample if one is due or `now` is set. If a limit is passed that ends the run, it records
 * that and returns true.
 */
bool asb_meter_check(struct asb_meter *meter, struct asb_broker *broker, bool now);

struct asb_spent asb_meter_spent(const struct asb_meter *meter);
