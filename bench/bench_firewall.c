/*
 * Times the firewall on each {"cmd"} line of a file, with the current folder as the workspace.
 * Nothing is run. Usage: bench_firewall COMMANDS.jsonl [POLICY]
 */
#include "base/cleanup.h"
#include "base/file.h"
#include "decide/firewall.h"
#include "run/survey.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Each command's time is the median of this many, which leaves out a busy machine's pauses. */
enum {
    ROUNDS = 5
};

struct bench {
    struct asb_place place;
    struct asb_policy *policy;
    struct asb_survey survey;
    json_t *commands;
};

static void release_bench(struct bench *bench)
{
    json_decref(bench->commands);
    asb_survey_release(&bench->survey);
    asb_policy_free(&bench->policy);
}

static int load_commands(const char *file, json_t *commands, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    int result = asb_read_file(AT_FDCWD, file, &text);
    char *rest = NULL;

    if (result < 0)
        return asb_fail_system(error, result, "cannot read %s", file);
    for (char *line = text.data ? strtok_r(text.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        json_t *row = json_loads(line, 0, NULL);
        json_t *command = json_object_get(row, "cmd");

        result = json_is_string(command) ? json_array_append(commands, command) : -1;
        json_decref(row);
        if (result < 0)
            return asb_fail(error, EINVAL, "%s has a line with no \"cmd\"", file);
    }
    return json_array_size(commands) > 0 ? 0 : asb_fail(error, EINVAL, "%s is empty", file);
}

static int open_bench(struct bench *bench, char **arguments, struct asb_error *error)
{
    struct asb_policy_request request = {arguments[1], .workspace = bench->place.workspace,
                                         .home = bench->place.home};
    int result = load_commands(arguments[0], bench->commands, error);

    if (result == 0)
        result = asb_workspace_locate(NULL, &bench->place, error);
    if (result == 0)
        result = asb_policy_load(&request, &bench->policy, error);
    if (result == 0)
        result = asb_layout_survey(&bench->place, NULL, bench->policy, &bench->survey, error);
    return result;
}

static double microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare(const void *one, const void *other)
{
    double difference = *(const double *)one - *(const double *)other;

    return (difference > 0) - (difference < 0);
}

static int measure(const struct bench *bench)
{
    struct asb_context context = {bench->policy, &bench->survey.layout};
    size_t count = json_array_size(bench->commands);
    ASB_AUTO_FREE double *times = calloc(count * ROUNDS, sizeof *times);
    struct asb_firewall_answer answer;
    size_t denied = 0;
    double total = 0;

    if (!times)
        return 1;
    /* A round takes every command once, so none is timed straight after itself. */
    for (size_t i = 0; i < count * ROUNDS; i++) {
        const json_t *command = json_array_get(bench->commands, i % count);
        double start = microseconds();

        asb_firewall_text(&context, bench->place.workspace, json_string_value(command),
                          json_string_length(command), &answer);
        times[i % count * ROUNDS + i / count] = microseconds() - start;
        denied += i < count && answer.decision.verdict == ASB_VERDICT_DENY;
    }
    for (size_t i = 0; i < count; i++) {
        qsort(times + i * ROUNDS, ROUNDS, sizeof *times, compare);
        times[i] = times[i * ROUNDS + ROUNDS / 2];
        total += times[i];
    }
    qsort(times, count, sizeof *times, compare);
    printf(
        "{\"commands\":%zu,\"denied\":%zu,\"mean_us\":%.2f,\"median_us\":%.2f,\"p99_us\":%.2f}\n",
        count, denied, total / (double)count, times[count / 2], times[count * 99 / 100]);
    return 0;
}

int main(int count, char **arguments)
{
    ASB_AUTO(release_bench) struct bench bench = {.commands = json_array()};
    struct asb_error error;

    if (count < 2 || count > 3) {
        fputs("usage: bench_firewall COMMANDS.jsonl [POLICY]\n", stderr);
        return 2;
    }
    if (open_bench(&bench, arguments + 1, &error) < 0) {
        fprintf(stderr, "bench_firewall: %s\n", error.message);
        return 2;
    }
    return measure(&bench);
}
