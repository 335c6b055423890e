#include "jail/limits.h"

#include "base/clock.h"
#include "base/file.h"
#include "broker/proc.h"
#include "broker/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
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
    if (cpu)
        plan_backstop(&backstops, RLIMIT_CPU, cpu + 1, cpu + 2);
    if (memory)
        plan_backstop(&backstops, RLIMIT_DATA, memory * DATA_FACTOR + SPARE_DATA,
                      memory * DATA_FACTOR + SPARE_DATA);
    /* Without a user namespace, the user's other processes count too. */
    if (processes && (plan->broker.namespaces || sysinfo(&system) == 0)) {
        rlim_t tasks = processes * THREADS_A_PROCESS + SPARE_THREADS + system.procs;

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

struct census {
    const struct asb_policy *policy;
    bool proportional; /* share out the pages that processes have in common, which is slow */
    uint64_t processes;
    uint64_t ticks;
    uint64_t private_bytes;
    uint64_t shared_bytes;
};

static int find_other_thread(void *context, int folder, const struct dirent *entry)
{
    pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

    (void)folder;
    return thread == *(const pid_t *)context ? 0 : thread;
}

/* A process whose first thread has ended shows its memory only through another. */
static pid_t living_thread(pid_t pid, const struct asb_proc_stat *stat)
{
    char folder[32];

    if (stat->state != 'Z')
        return pid;
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    int thread = asb_each_entry(AT_FDCWD, folder, find_other_thread, &pid);
    return thread > 0 ? thread : pid;
}

static void count_memory(struct census *census, pid_t thread)
{
    static const char *const fields[2][4] = {
        {"status", "RssAnon", "VmSwap", "RssShmem"},
        {"smaps_rollup", "Pss_Anon", "SwapPss", "Pss_Shmem"},
    };
    const char *const *names = fields[census->proportional];
    struct asb_proc_text text;

    /* A process that cannot be inspected is charged in full. */
    if (asb_proc_read(thread, names[0], &text) < 0) {
        names = fields[0];
        if (asb_proc_read(thread, names[0], &text) < 0)
            return;
    }
    census->private_bytes +=
        (asb_proc_field(&text, names[1], 10) + asb_proc_field(&text, names[2], 10)) << 10;
    census->shared_bytes += asb_proc_field(&text, names[3], 10) << 10;
}

static int count_process(void *context, pid_t pid)
{
    struct census *census = context;
    uint64_t most = limit_of(census->policy, ASB_LIMIT_PROCESSES);
    struct asb_proc_stat stat;

    if (asb_proc_stat(pid, &stat) < 0)
        return 0;
    census->ticks += stat.own_ticks + stat.reaped_ticks;
    if (limit_of(census->policy, ASB_LIMIT_MEMORY_BYTES))
        count_memory(census, living_thread(pid, &stat));
    return ++census->processes > most && most != 0;
}

static struct census take_census(const struct asb_policy *policy, bool proportional)
{
    struct census census = {policy, proportional};

    asb_proc_each_descendant(count_process, &census);
    return census;
}

/* Files in memory are often mapped as well, so the two are not added. */
static uint64_t memory_of(const struct census *census, int64_t in_files)
{
    return census->private_bytes +
           (in_files > (int64_t)census->shared_bytes ? (uint64_t)in_files : census->shared_bytes);
}

static bool memory_is_over(struct asb_meter *meter, const struct census *rough, int64_t in_files)
{
    uint64_t limit = limit_of(meter->policy, ASB_LIMIT_MEMORY_BYTES);
    bool over = limit != 0 && memory_of(rough, in_files) > limit;

    if (over) {
        struct census exact = take_census(meter->policy, true);

        over = memory_of(&exact, in_files) > limit;
    }
    meter->memory_excesses = over ? meter->memory_excesses + 1 : 0;
    return meter->memory_excesses >= STEADY_SAMPLES || (over && rough->processes == 1);
}

static int64_t milliseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_usec / 1000;
}

static void count_cpu(struct asb_meter *meter, const struct census *census)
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

static bool needs_census(const struct asb_policy *policy)
{
    return limit_of(policy, ASB_LIMIT_CPU_SECONDS) || limit_of(policy, ASB_LIMIT_MEMORY_BYTES) ||
           limit_of(policy, ASB_LIMIT_PROCESSES);
}

static bool needs_samples(const struct asb_policy *policy)
{
    return needs_census(policy) || asb_file_size_limit(policy);
}

/* Returns the limit that is passed, or ASB_LIMIT_COUNT. */
static enum asb_limit_kind sample(struct asb_meter *meter, struct asb_broker *broker)
{
    const struct asb_policy *policy = meter->policy;
    struct asb_broker_usage usage = asb_broker_measure(broker);
    struct census census = needs_census(policy) ? take_census(policy, false) : (struct census){0};

    meter->disk_bytes = usage.disk_bytes;
    count_cpu(meter, &census);
    struct asb_spent spent = asb_meter_spent(meter);
    const int64_t used[ASB_LIMIT_COUNT] = {
        [ASB_LIMIT_CPU_SECONDS] = (spent.cpu_ms + 999) / 1000,
        [ASB_LIMIT_PROCESSES] = (int64_t)census.processes,
        [ASB_LIMIT_DISK_BYTES] = spent.disk_bytes,
    };

    for (enum asb_limit_kind kind = 0; kind < ASB_LIMIT_COUNT; kind++)
        if (limit_of(policy, kind) != 0 && used[kind] > (int64_t)limit_of(policy, kind))
            return kind;
    return memory_is_over(meter, &census, usage.memory_bytes) ? ASB_LIMIT_MEMORY_BYTES
                                                              : ASB_LIMIT_COUNT;
}

void asb_meter_start(struct asb_meter *meter, const struct asb_jail_plan *plan)
{
    *meter = (struct asb_meter){
        .policy = plan->broker.context.policy,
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
    static const char *const units[ASB_LIMIT_COUNT] = {
        [ASB_LIMIT_WALL_SECONDS] = "s of wall time",
        [ASB_LIMIT_CPU_SECONDS] = "s of processor time",
        [ASB_LIMIT_MEMORY_BYTES] = "bytes of memory",
        [ASB_LIMIT_PROCESSES] = "processes",
        [ASB_LIMIT_DISK_BYTES] = "bytes of disk",
    };
    enum asb_limit_kind passed = ASB_LIMIT_COUNT;
    char detail[96];

    if (!now && wall_ms_left(meter) <= 0) {
        passed = ASB_LIMIT_WALL_SECONDS;
    } else if (needs_samples(meter->policy) &&
               (now || asb_clock_ms(CLOCK_MONOTONIC) >= meter->next_sample)) {
        passed = sample(meter, broker);
        meter->next_sample = asb_clock_ms(CLOCK_MONOTONIC) + ASB_SAMPLE_MS;
    }
    if (passed == ASB_LIMIT_COUNT)
        return false;
    snprintf(detail, sizeof detail, "the run took more than %" PRIu64 " %s",
             limit_of(meter->policy, passed), units[passed]);
    asb_broker_record_limit(broker, passed, detail);
    return true;
}
