/* Times the scrubber on a log file, with each prefilter, and prints one JSON object. */
#include "base/file.h"
#include "scan/environment.h"
#include "scan/scrubber.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    ROUNDS = 9,
    BUILDS = 201,
    WRITE_BYTES = 65536, /* what a pipe holds */
    SECRETS = 8,
    ORDINARY = 56,
    ENTRY_BYTES = 96,
};

/* Processor time, so that a busy machine counts for less. */
static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int compare_times(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double median(double *times, size_t count)
{
    qsort(times, count, sizeof *times, compare_times);
    return times[count / 2];
}

/* The environment of a CI job: mostly paths, and a few random secrets. */
static void make_environment(char entries[][ENTRY_BYTES], char **environment)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    unsigned seed = 1;

    for (int i = 0; i < SECRETS + ORDINARY; i++) {
        char secret[41] = {0};

        for (size_t j = 0; j + 1 < sizeof secret; j++)
            secret[j] = digits[rand_r(&seed) % (sizeof digits - 1)];
        if (i < SECRETS)
            snprintf(entries[i], ENTRY_BYTES, "SERVICE_%d_TOKEN=%s", i, secret);
        else
            snprintf(entries[i], ENTRY_BYTES, "RUNNER_TOOL_%d=/opt/toolcache/tool/%d/x64", i, i);
        environment[i] = entries[i];
    }
}

/* Returns gigabytes a second, or 0 on failure. */
static double time_stream(const struct asb_scrubber *scrubber, const struct asb_buffer *log,
                          uint64_t *redactions)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    double times[ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = NULL;
        double start = seconds();

        if (asb_scrub_open(scrubber, &stream) < 0)
            return 0;
        for (size_t at = 0; at < log->length; at += WRITE_BYTES) {
            size_t left = log->length - at;

            asb_buffer_truncate(&out, 0);
            asb_scrub_feed(stream, log->data + at, left < WRITE_BYTES ? left : WRITE_BYTES, &out);
        }
        asb_scrub_finish(stream, &out);
        times[round] = seconds() - start;
        *redactions = asb_scrub_count(stream);
    }
    return (double)log->length / median(times, ROUNDS) / 1e9;
}

static int fail(const char *message)
{
    fprintf(stderr, "bench_scrub: %s\n", message);
    return 2;
}

int main(int count, char **words)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer log = {0};
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *scrubber = NULL;
    char entries[SECRETS + ORDINARY][ENTRY_BYTES];
    char *environment[SECRETS + ORDINARY + 1] = {0};
    double builds[BUILDS];
    struct asb_error error;
    uint64_t redactions = 0;
    uint64_t portable_redactions = 0;

    if (count != 2)
        return fail("usage: bench_scrub LOG");
    int result = asb_read_file(AT_FDCWD, words[1], &log);
    if (result < 0 || log.length == 0)
        return fail(result < 0 ? strerror(-result) : "the log is empty");

    make_environment(entries, environment);
    for (int i = 0; i < BUILDS; i++) {
        asb_scrubber_free(&scrubber);
        double start = seconds();

        if (asb_scrubber_for_environment(environment, NULL, &scrubber, &error) < 0)
            return fail(error.message);
        builds[i] = seconds() - start;
    }
    const char *engine = scrubber->filter.engine == ASB_ENGINE_AVX2 ? "avx2" : "portable";
    double best = time_stream(scrubber, &log, &redactions);

    scrubber->filter.engine = ASB_ENGINE_PORTABLE;
    double portable = time_stream(scrubber, &log, &portable_redactions);
    if (best == 0 || portable == 0 || redactions != portable_redactions)
        return fail("the prefilters disagree, or memory ran out");
    printf(
        "{\"bytes\": %zu, \"engine\": \"%s\", \"gb_per_second\": %.3f, "
        "\"portable_gb_per_second\": %.3f, \"redactions\": %llu, \"build_microseconds\": %.1f}\n",
        log.length, engine, best, portable, (unsigned long long)redactions,
        median(builds, BUILDS) * 1e6);
    return 0;
}
