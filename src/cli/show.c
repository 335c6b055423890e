#include "cli/verbs.h"

#include "report/export.h"
#include "report/lineage.h"
#include "report/review.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#define FORMAT_NAMES "text, json, sarif, markdown, ocsf or receipt"

enum {
    OPTION_ALL,
    OPTION_EVENT,
    OPTION_FORMAT,
    OPTION_JSON,
};

static const struct asb_option options[] = {
    [OPTION_ALL] = {"all", NULL, "fold nothing, and list probes and controls too"},
    [OPTION_EVENT] = {"event", "WHICH", "tell who authorised an event, given its index or target"},
    [OPTION_FORMAT] = {"format", "NAME", FORMAT_NAMES},
    [OPTION_JSON] = {"json", NULL, "the same as --format json"},
    {0},
};

static const struct {
    const char *name;
    asb_report_writer *write; /* NULL for text, which alone takes an option */
} formats[] = {
    {"text", NULL},
    {"json", asb_review_json},
    {"sarif", asb_report_sarif},
    {"markdown", asb_report_markdown},
    {"ocsf", asb_report_ocsf},
    {"receipt", asb_record_export},
};

static int choose_format(const struct asb_arguments *arguments, struct asb_error *error)
{
    const char *name = arguments->options[OPTION_FORMAT];

    if (name && arguments->options[OPTION_JSON] && strcasecmp(name, "json") != 0)
        return asb_fail(error, EINVAL, "--json and --format %s cannot both be had", name);
    if (!name)
        name = arguments->options[OPTION_JSON] ? "json" : "text";
    if (arguments->options[OPTION_EVENT] && strcasecmp(name, "json") != 0 &&
        strcasecmp(name, "text") != 0)
        return asb_fail(error, EINVAL, "--event answers in text or json, not %s", name);
    for (size_t i = 0; i < ASB_COUNT(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return (int)i;
    return asb_fail(error, EINVAL, "unknown format '%s': use " FORMAT_NAMES, name);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_record_release) struct asb_record record = {0};
    ASB_AUTO(asb_state_release) struct asb_state state;
    struct asb_error error;
    bool has_state = asb_state_open(&state, &error) == 0;
    int format = choose_format(arguments, &error);

    if (format < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    int result =
        asb_record_open(has_state ? &state : NULL, arguments->operands[0], &record, &error);
    if (result == 0 && arguments->options[OPTION_EVENT])
        result = asb_lineage_explain(&record, arguments->options[OPTION_EVENT],
                                     formats[format].write != NULL, STDOUT_FILENO, &error);
    else if (result == 0 && formats[format].write)
        result = formats[format].write(&record, STDOUT_FILENO, &error);
    else if (result == 0)
        result = asb_review_text(&record, arguments->options[OPTION_ALL], STDOUT_FILENO, &error);
    if (result < 0)
        return asb_cli_fail(&error, result == -EBADMSG ? ASB_EXIT_REFUSED : ASB_EXIT_USAGE);
    return ASB_EXIT_OK;
}

const struct asb_verb asb_verb_show = {
    .name = "show",
    .operands = "RUN",
    .summary = "draw a run's processes, changes and refusals, or export it",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
