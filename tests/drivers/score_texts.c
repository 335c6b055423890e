/*
 * score_texts setup [FROM], or score_texts MILLISECONDS [CUSTOM] < TEXTS
 * The classifier's client. Reads texts, each after a line with its size, and prints JSON for each.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "screen/model.h"

#include <stdio.h>
#include <string.h>

static void print_failure(int result, const struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

    asb_json_raw(&out, NULL, "{");
    asb_json_integer(&out, "errno", -result);
    asb_json_text(&out, "error", error->message);
    printf("%s}\n", asb_buffer_text(&out));
}

static void print_score(const struct asb_model_score *score, int64_t milliseconds)
{
    printf("{\"name\":\"%s\",\"probability\":%.17g,\"suspicious\":%.17g,\"malicious\":%.17g,"
           "\"scored\":%zu,\"ms\":%lld,\"spans\":[",
           score->name, score->probability, score->suspicious, score->malicious, score->scored,
           (long long)milliseconds);
    for (size_t i = 0; i < score->span_count; i++)
        printf("%s[%zu,%zu]", i ? "," : "", score->spans[i].start, score->spans[i].end);
    puts("]}");
}

static int set_up(const char *from)
{
    struct asb_model_setup setup = {from};
    struct asb_error error;
    int result = asb_model_setup(&setup, &error);

    if (result < 0)
        print_failure(result, &error);
    else
        printf("{\"changed\":%d}\n", setup.changed);
    return 0;
}

int main(int argc, char **argv)
{
    char line[32];

    if (argc < 2)
        return 2;
    if (strcmp(argv[1], "setup") == 0)
        return set_up(argv[2]);
    struct asb_model *model = asb_model_open(argv[2]);
    while (model && fgets(line, sizeof line, stdin)) {
        size_t length = strtoul(line, NULL, 10);
        ASB_AUTO_FREE char *text = malloc(length + 1);
        ASB_AUTO(asb_model_score_release) struct asb_model_score score = {0};
        struct asb_error error;

        if (!text || fread(text, 1, length, stdin) != length)
            break;
        int64_t start = asb_clock_ms(CLOCK_MONOTONIC);
        int result =
            asb_model_score(model, text, length, (int)strtol(argv[1], NULL, 10), &score, &error);
        if (result < 0)
            print_failure(result, &error);
        else
            print_score(&score, asb_clock_ms(CLOCK_MONOTONIC) - start);
        fflush(stdout);
    }
    asb_model_close(model);
    return 0;
}
