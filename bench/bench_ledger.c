/* Times recording: bench_ledger [EVENTS]. It works in a new folder under TMPDIR or /var/tmp. */
#include "base/cleanup.h"
#include "base/file.h"
#include "ledger/receipt.h"
#include "ledger/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

enum {
    DEFAULT_EVENTS = 300000,
    EMPTY_RUNS = 200,
};

struct timing {
    double append;
    double seal;
};

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* All that the ledger does for one run. */
static int record_run(const struct asb_state *state, long events, struct timing *timing,
                      struct asb_error *error)
{
    static const struct asb_event event = {
        .type = ASB_EVENT_FILE_READ,
        .target = "src/some/folder/of/the/project/module.c",
        .decision = {.rule = "allowed_paths_read", .pattern = "**", .origin = {"default", 12}},
        .jail = 1,
        .pid = 4321,
    };
    ASB_AUTO(asb_journal_free) struct asb_journal *journal = NULL;
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    const struct asb_changes changes = {0};
    char id[ASB_RUN_ID_SIZE];
    ASB_AUTO_CLOSE int folder = asb_store_create(state, id, error);

    if (folder < 0 || asb_key_load(state, &key, error) < 0 ||
        asb_journal_create(folder, NULL, &journal, error) < 0)
        return -1;
    ASB_AUTO(asb_receipt_release)
    struct asb_receipt receipt = {journal, key, {state->fd, "receipt.json"}, {.id = id}};
    if (asb_receipt_sign_opening(&receipt, error) < 0 ||
        asb_journal_publish(receipt.journal, error) < 0)
        return -1;
    double start = seconds();
    for (long i = 0; i < events; i++)
        if (asb_journal_append(journal, &event) < 0)
            return asb_journal_status(journal, error);
    timing->append = seconds() - start;
    int result = asb_receipt_seal(&receipt, &changes, NULL, NULL, error);
    timing->seal = seconds() - start - timing->append;
    asb_store_prune(state);
    return result;
}

static int measure(long events, struct asb_error *error)
{
    ASB_AUTO(asb_state_release) struct asb_state state;
    struct timing timing = {0};
    struct rusage usage;

    if (asb_state_open(&state, error) < 0 || record_run(&state, 0, &timing, error) < 0)
        return -1;
    double start = seconds();
    for (int i = 0; i < EMPTY_RUNS; i++)
        if (record_run(&state, 0, &timing, error) < 0)
            return -1;
    double empty_run = (seconds() - start) / EMPTY_RUNS;
    if (record_run(&state, events, &timing, error) < 0)
        return -1;

    getrusage(RUSAGE_SELF, &usage);
    printf("{\"events\":%ld,\"append_microseconds\":%.2f,\"seal_events_per_second\":%.0f,"
           "\"empty_run_microseconds\":%.0f,\"peak_kib\":%ld}\n",
           events, timing.append * 1e6 / (double)events, (double)events / timing.seal,
           empty_run * 1e6, usage.ru_maxrss);
    return 0;
}

int main(int count, char **words)
{
    const char *parent = getenv("TMPDIR");
    long events = count > 1 ? strtol(words[1], NULL, 10) : DEFAULT_EVENTS;
    struct asb_error error;
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/asb-bench-XXXXXX", parent ? parent : "/var/tmp");
    if (events < 1 || !mkdtemp(folder) || setenv("AGENT_SANDBOX_HOME", folder, 1) < 0) {
        fprintf(stderr, "usage: bench_ledger [EVENTS], with a writable TMPDIR\n");
        return 2;
    }
    int result = measure(events, &error);
    if (result < 0)
        fprintf(stderr, "%s\n", error.message);
    return asb_remove_tree(AT_FDCWD, folder) < 0 || result < 0;
}
