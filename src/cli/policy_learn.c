#include "cli/verbs.h"

#include "base/json.h"
#include "cli/policy_runs.h"
#include "learn/render.h"
#include "learn/spelling.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KINDS "secrets, protected, outside, refused or private"

enum {
    INCLUDE,
    EXTENDS,
    MAX_ENTRIES,
    KEY,
    JSON,
};

static const struct asb_option options[] = {
    [INCLUDE] = {"include", "KIND,...", "also learn what is left out as " KINDS},
    [EXTENDS] = {"extends", "FILE", "build on this policy, keeping its denials and limits"},
    [MAX_ENTRIES] = {"max-entries", "N",
                     "widen patterns until a list has at most N; 40 if not set"},
    [KEY] = {"key", "PUB", "trust this public key, in place of your own"},
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static int parse_kinds(const char *text, unsigned *included, struct asb_error *error)
{
    for (const char *word = text; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        size_t length = strcspn(word, ",");
        unsigned bit = 0;

        while (bit < ASB_OMIT_ASKABLE && (strlen(asb_omit_name(bit)) != length ||
                                          strncasecmp(word, asb_omit_name(bit), length) != 0))
            bit++;
        if (bit == ASB_OMIT_ASKABLE)
            return asb_fail(error, EINVAL, "--include takes " KINDS ", not '%.*s'", (int)length,
                            word);
        *included |= 1U << bit;
    }
    return 0;
}

static int parse_most(const char *text, size_t *most, struct asb_error *error)
{
    char *end = "";

    *most = text ? strtoul(text, &end, 10) : ASB_LEARN_ENTRIES_DEFAULT;
    if (*end != '\0' || *most < 1 || *most > ASB_LEARN_ENTRIES_MAX)
        return asb_fail(error, EINVAL, "--max-entries takes a number from 1 to %d",
                        ASB_LEARN_ENTRIES_MAX);
    return 0;
}

/* The result may be saved anywhere, so it names its base from the root. */
static int locate_base(const char *file, char path[PATH_MAX], struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer shown = {0};

    if (!realpath(file, path))
        return asb_fail_system(error, errno, "cannot find the policy %s", file);
    asb_spell_comment(&shown, path, PATH_MAX);
    if (strcmp(asb_buffer_text(&shown), path) != 0)
        return asb_fail(error, EINVAL, "a policy cannot name %s, which is not plain text", path);
    return 0;
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_policy_runs_release) struct asb_policy_runs runs = {0};
    ASB_AUTO(asb_proposal_release) struct asb_proposal proposal = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *const *given = arguments->options;
    struct asb_lesson lesson = {.request = &runs.request};
    struct asb_error error;
    char base[PATH_MAX];
    const char *extends = given[EXTENDS] ? base : NULL;

    if (parse_kinds(given[INCLUDE], &lesson.included, &error) < 0 ||
        parse_most(given[MAX_ENTRIES], &lesson.most, &error) < 0 ||
        (extends && locate_base(given[EXTENDS], base, &error) < 0))
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    int result = asb_policy_runs_open(&runs, arguments->operands, given[KEY], extends, &error);
    lesson.runs = runs.records;
    lesson.run_count = runs.count;
    lesson.base = runs.policy;
    if (result == 0)
        result = asb_learn(&lesson, &proposal, &error);
    if (result < 0)
        return asb_policy_runs_fail(&error, result);

    int exit_code = asb_policy_runs_conclude(&runs);
    if (proposal.omission_count > 0 && !given[JSON])
        asb_cli_say("some of what was recorded is left out; the policy's last lines say what");
    if (given[JSON]) {
        asb_json_raw(&text, NULL, "{");
        asb_proposal_json(&text, &proposal, extends);
        asb_policy_runs_json(&text, &runs);
        asb_buffer_add_text(&text, "}\n");
    } else {
        asb_proposal_yaml(&text, &proposal, extends, runs.count, &runs.doubts);
    }
    return asb_cli_print(&text, exit_code);
}

const struct asb_verb asb_verb_policy_learn = {
    .name = "policy learn",
    .operands = "RUN...",
    .summary = "print a policy that permits what these runs did, and little else",
    .options = options,
    .least = 1,
    .most = -1,
    .run = run,
};
