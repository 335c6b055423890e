#include "jail/limits.h"

#include "base/clock.h"
#include "broker/usage.h"
#include "jail/census.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    /* A reading that a process in the middle of a fork or a wait can upset must repeat this often.
     */
    STEADY_SAMPLES = 3,
    /* RLIMIT_NPROC counts threads, and RLIMIT_DATA counts memory that is reserved but not used. */
    THREADS_A_PROCESS = 64,
    SPARE_THREADS = 512,
    DATA_FACTOR = 4,
    SPARE_DATA = 1 << 30,
};

static uint64_t limit_of(const struct asb_policy *policy, enum asb_limit_kind kind)
{
    return policy->limits[kind].value;
}

static uint64_t most_threads(const struct asb_policy *policy)
{
    return limit_of(policy, ASB_LIMIT_PROCESSES) * THREADS_A_PROCESS + SPARE_THREADS;
}

static void plan_backstop(struct asb_backstops *backstops, int resource, rlim_t soft, rlim_t hard)
{
    backstops->items[backstops->count].resource = resource;
    backstops->items[backstops->count].soft = soft;
    backstops->items[backstops->count++].hard = hard;
}

struct asb_backstops asb_backstops_plan(const struct asb_jail_plan *plan)
{
    const struct asb_policy *policy = plan->broker.context.policy;
    uint64_t cpu = limit_of(policy, ASB_LIMIT_CPU_SECONDS);
    uint64_t memory = limit_of(policy, ASB_LIMIT_MEMORY_BYTES);
    uint64_t processes = limit_of(policy, ASB_LIMIT_PROCESSES);
    uint64_t files = limit_of(policy, ASB_LIMIT_OPEN_FILES);
    uint64_t size = asb_file_size_limit(policy);
    struct asb_backstops backstops = {0};
    struct sysinfo system = {0};

    /* The host's handler would write a core dump outside the sandbox. */
    plan_backstop(&backstops, RLIMIT_CORE, 0, 0);
    /* A process with a higher priority could keep the warden from sampling. */
    plan_backstop(&backstops, RLIMIT_RTPRIO, 0, 0);
    plan_backstop(&backstops, RLIMIT_NICE, 0, 0);
    if (cpu)
        plan_backstop(&backstops, RLIMIT_CPU, cpu + 1, cpu + 2);
    if (memory)
        plan_backstop(&backstops, RLIMIT_DATA, memory * DATA_FACTOR + SPARE_DATA,
                      memory * DATA_FACTOR + SPARE_DATA);
    /* Without a user namespace, the user's other processes count too. */
    if (processes && (plan->broker.namespaces || sysinfo(&system) == 0)) {
        rlim_t tasks = most_threads(policy) + system.procs;

        plan_backstop(&backstops, RLIMIT_NPROC, tasks, tasks);
    }
    if (files)
        plan_backstop(&backstops, RLIMIT_NOFILE, files, files);
    if (size)
        plan_backstop(&backstops, RLIMIT_FSIZE, size, size);
    return backstops;
}

int asb_backstops_apply(const struct asb_backstops *backstops, struct asb_error *error)
{
    for (size_t i = 0; i < backstops->count; i++) {
        struct rlimit limit;

        if (getrlimit(backstops->items[i].resource, &limit) < 0)
            return asb_fail_system(error, errno, "cannot read a resource limit");
        if (limit.rlim_cur > backstops->items[i].soft)
            limit.rlim_cur = backstops->items[i].soft;
        if (limit.rlim_max > backstops->items[i].hard)
            limit.rlim_max = backstops->items[i].hard;
        if (setrlimit(backstops->items[i].resource, &limit) < 0)
            return asb_fail_system(error, errno, "cannot set a resource limit");
    }
    return 0;
}

static struct asb_census new_census(const struct asb_policy *policy, enum asb_census_memory memory)
{
    return (struct asb_census){
        .memory = limit_of(policy, ASB_LIMIT_MEMORY_BYTES) ? memory : ASB_CENSUS_NO_MEMORY,
        .most_processes = limit_of(policy, ASB_LIMIT_PROCESSES),
    };
}

/* Files and segments in memory are often mapped as well, so the two are not added. */
static uint64_t memory_of(const struct asb_census *census, uint64_t in_objects)
{
    return census->private_bytes +
           (in_objects > census->shared_bytes ? in_objects : census->shared_bytes);
}

static bool memory_is_over(struct asb_meter *meter, const struct asb_census *rough,
                           int64_t in_files)
{
    uint64_t limit = limit_of(meter->policy, ASB_LIMIT_MEMORY_BYTES);
    struct asb_census exact = new_census(meter->policy, ASB_CENSUS_EXACT);

    if (limit == 0)
        return false;
    uint64_t in_objects =
        asb_census_segments(meter->namespaces) + (in_files > 0 ? (uint64_t)in_files : 0);
    bool over = memory_of(rough, in_objects) > limit &&
                (asb_census_take(&exact) < 0 || memory_of(&exact, in_objects) > limit);
    meter->memory_excesses = over ? meter->memory_excesses + 1 : 0;
    return meter->memory_excesses >= STEADY_SAMPLES || (over && rough->processes == 1);
}

static int64_t milliseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_usec / 1000;
}

static void count_cpu(struct asb_meter *meter, const struct asb_census *census)
{
    struct rusage reaped;

    getrusage(RUSAGE_CHILDREN, &reaped);
    int64_t now = (int64_t)census->ticks * 1000 / sysconf(_SC_CLK_TCK) +
                  milliseconds(reaped.ru_utime) + milliseconds(reaped.ru_stime);

    /* A parent that ignores SIGCHLD is never credited with its children's time. */
    meter->cpu_drops = now < meter->cpu_ms ? meter->cpu_drops + 1 : 0;
    if (meter->cpu_drops >= STEADY_SAMPLES)
        meter->cpu_lost_ms += meter->cpu_ms - now;
    if (meter->cpu_drops == 0 || meter->cpu_drops >= STEADY_SAMPLES)
        meter->cpu_ms = now;
}

/* The first of the policy's limits that takes a census, or ASB_LIMIT_COUNT. */
static enum asb_limit_kind counted_limit(const struct asb_policy *policy)
{
    static const enum asb_limit_kind kinds[] = {ASB_LIMIT_MEMORY_BYTES, ASB_LIMIT_PROCESSES,
                                                ASB_LIMIT_CPU_SECONDS};

    for (size_t i = 0; i < ASB_COUNT(kinds); i++)
        if (limit_of(policy, kinds[i]))
            return kinds[i];
    return ASB_LIMIT_COUNT;
}

static bool needs_samples(const struct asb_policy *policy)
{
    return counted_limit(policy) != ASB_LIMIT_COUNT || asb_file_size_limit(policy);
}

/* These return true, for a run that must end. */
static bool record_limit(struct asb_broker *broker, enum asb_limit_kind kind, uint64_t most,
                         const char *unit)
{
    char detail[96];

    snprintf(detail, sizeof detail, "the run took more than %" PRIu64 " %s", most, unit);
    asb_broker_record_limit(broker, kind, detail);
    return true;
}

static bool record_blindness(struct asb_broker *broker, const struct asb_policy *policy)
{
    asb_broker_record_limit(broker, counted_limit(policy),
                            "the warden ran out of descriptors or memory to measure the run");
    return true;
}

static bool sample(struct asb_meter *meter, struct asb_broker *broker)
{
    const struct asb_policy *policy = meter->policy;
    struct asb_broker_usage usage = asb_broker_measure(broker);
    struct asb_census census = new_census(policy, ASB_CENSUS_ROUGH);

    if (counted_limit(policy) != ASB_LIMIT_COUNT && asb_census_take(&census) < 0)
        return record_blindness(broker, policy);
    meter->disk_bytes = usage.disk_bytes;
    count_cpu(meter, &census);
    struct asb_spent spent = asb_meter_spent(meter);
    const struct {
        enum asb_limit_kind kind;
        int64_t used;
        const char *unit;
        uint64_t most; /* if it is not the limit itself */
    } readings[] = {
        {ASB_LIMIT_CPU_SECONDS, (spent.cpu_ms + 999) / 1000, "s of processor time"},
        {ASB_LIMIT_PROCESSES, (int64_t)census.processes, "processes"},
        /* RLIMIT_NPROC does not bind root. */
        {ASB_LIMIT_PROCESSES, (int64_t)census.threads, "threads", most_threads(policy)},
        {ASB_LIMIT_DISK_BYTES, spent.disk_bytes, "bytes of disk"},
    };

    for (size_t i = 0; i < ASB_COUNT(readings); i++) {
        uint64_t limit = limit_of(policy, readings[i].kind);
        uint64_t most = readings[i].most ? readings[i].most : limit;

        if (limit != 0 && readings[i].used > (int64_t)most)
            return record_limit(broker, readings[i].kind, most, readings[i].unit);
    }
    return memory_is_over(meter, &census, usage.memory_bytes) &&
           record_limit(broker, ASB_LIMIT_MEMORY_BYTES, limit_of(policy, ASB_LIMIT_MEMORY_BYTES),
                        "bytes of memory");
}

void asb_meter_start(struct asb_meter *meter, const struct asb_jail_plan *plan)
{
    *meter = (struct asb_meter){
        .policy = plan->broker.context.policy,
        .namespaces = plan->broker.namespaces,
        .before = plan->spent,
        .started = asb_clock_ms(CLOCK_MONOTONIC),
    };
    meter->next_sample = meter->started + ASB_SAMPLE_MS;
}

struct asb_spent asb_meter_spent(const struct asb_meter *meter)
{
    return (struct asb_spent){
        .wall_ms = meter->before.wall_ms + asb_clock_ms(CLOCK_MONOTONIC) - meter->started,
        .cpu_ms = meter->before.cpu_ms + meter->cpu_ms + meter->cpu_lost_ms,
        .disk_bytes = meter->before.disk_bytes + meter->disk_bytes,
    };
}

/* INT64_MAX if there is no limit. */
static int64_t wall_ms_left(const struct asb_meter *meter)
{
    uint64_t seconds = limit_of(meter->policy, ASB_LIMIT_WALL_SECONDS);

    return seconds ? (int64_t)seconds * 1000 - asb_meter_spent(meter).wall_ms : INT64_MAX;
}

int asb_meter_timeout(const struct asb_meter *meter)
{
    int64_t wait = wall_ms_left(meter);

    if (needs_samples(meter->policy) && meter->next_sample - asb_clock_ms(CLOCK_MONOTONIC) < wait)
        wait = meter->next_sample - asb_clock_ms(CLOCK_MONOTONIC);
    if (wait == INT64_MAX)
        return -1;
    return wait < 0 ? 0 : wait > INT32_MAX ? INT32_MAX : (int)wait;
}

bool asb_meter_check(struct asb_meter *meter, struct asb_broker *broker, bool now)
{
    if (!now && wall_ms_left(meter) <= 0)
        return record_limit(broker, ASB_LIMIT_WALL_SECONDS,
                            limit_of(meter->policy, ASB_LIMIT_WALL_SECONDS), "s of wall time");
    if (!needs_samples(meter->policy) ||
        (!now && asb_clock_ms(CLOCK_MONOTONIC) < meter->next_sample))
        return false;
    bool over = sample(meter, broker);
    meter->next_sample = asb_clock_ms(CLOCK_MONOTONIC) + ASB_SAMPLE_MS;
    return over;
}
