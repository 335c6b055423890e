/* Times snapshots of a generated project, cold and warm. Prints one JSON object. */
#include "base/cleanup.h"
#include "base/file.h"
#include "workspace/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    FILES = 1000,
    FILES_PER_FOLDER = 20,
    FILE_SIZE = 8192,
    PATTERNS = 100,
    ROUNDS = 101,
};

static int make_project(int top)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer rules = {0};
    char contents[FILE_SIZE];
    char name[64];
    int result = 0;

    for (int i = 0; i < PATTERNS / 2; i++)
        asb_buffer_format(&rules, "*.%c%c\noutput-%d/\n", 'z' - i % 13, 'a' + i % 26, i);
    for (int i = 0; result == 0 && i < FILES; i++) {
        snprintf(name, sizeof name, "src/module-%d", i / FILES_PER_FOLDER);
        result = asb_make_folders(top, name, 0700);
        snprintf(name + strlen(name), 32, "/file-%d.c", i);
        memset(contents, i, sizeof contents);
        if (result == 0)
            result = asb_replace_file(top, name, contents, sizeof contents, 0600);
    }
    return result < 0 ? result
                      : asb_replace_file(top, ".gitignore", rules.data, rules.length, 0600);
}

static int compare_times(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Negative on failure. */
static double median_ms(const struct asb_snapshot_scope *scope, const struct asb_snapshot *before,
                        struct asb_error *error)
{
    double times[ROUNDS];

    for (int i = 0; i < ROUNDS; i++) {
        struct asb_snapshot *snapshot;
        struct timespec start;
        struct timespec end;

        clock_gettime(CLOCK_MONOTONIC, &start);
        if (asb_snapshot_take(scope, before, &snapshot, error) < 0)
            return -1;
        asb_snapshot_release(&snapshot);
        clock_gettime(CLOCK_MONOTONIC, &end);
        times[i] =
            (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6;
    }
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

static int measure(const char *root, struct asb_error *error)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *before = NULL;
    char workspace[PATH_MAX];

    if (chdir(root) < 0 || asb_make_folders(AT_FDCWD, "project", 0700) < 0 ||
        !realpath("project", workspace) || setenv("AGENT_SANDBOX_HOME", "state", 1) < 0)
        return asb_fail_system(error, errno, "cannot set up %s", root);
    ASB_AUTO_CLOSE int top = open(workspace, O_PATH | O_CLOEXEC);
    int result = make_project(top);
    if (result < 0)
        return asb_fail_system(error, result, "cannot fill %s", workspace);

    struct asb_snapshot_scope scope = {.workspace = workspace, .home = root};
    double cold = median_ms(&scope, NULL, error);
    scope.state = &state;
    if (cold < 0 || asb_state_open(&state, error) < 0 ||
        asb_snapshot_take(&scope, NULL, &before, error) < 0)
        return -1;
    double warm = median_ms(&scope, NULL, error);
    double second = median_ms(&scope, before, error);
    if (warm < 0 || second < 0)
        return -1;
    printf("{\"files\": %d, \"bytes\": %d, \"cold_ms\": %.2f, \"warm_ms\": %.2f, "
           "\"second_ms\": %.2f}\n",
           FILES, FILES * FILE_SIZE, cold, warm, second);
    return 0;
}

int main(void)
{
    char root[] = "/var/tmp/asb-bench-XXXXXX";
    struct asb_error error = {"cannot make a folder in /var/tmp"};
    int result = mkdtemp(root) ? measure(root, &error) : -1;

    if (result < 0)
        fprintf(stderr, "bench_snapshot: %s\n", error.message);
    return asb_remove_tree(AT_FDCWD, root) < 0 || result < 0;
}
