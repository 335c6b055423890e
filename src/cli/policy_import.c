#include "cli/verbs.h"

#include "base/file.h"
#include "base/json.h"
#include "cli/policy_context.h"
#include "policy/chain.h"
#include "policy/import.h"

#include <errno.h>
#include <fcntl.h>

enum {
    FROM,
    JSON,
};

static const struct asb_option options[] = {
    [FROM] = {"from", "FORMAT", "srt or openshell"},
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static int print_json(const struct asb_import *import)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    asb_json_raw(&text, NULL, "{");
    asb_json_text(&text, "policy", asb_buffer_text(&import->policy));
    asb_json_raw(&text, "differences", "[");
    for (size_t i = 0; i < import->note_count; i++) {
        asb_json_raw(&text, NULL, "{");
        asb_json_text(&text, "kind", asb_difference_name(import->notes[i].difference));
        asb_json_integer(&text, "line", import->notes[i].line);
        asb_json_text(&text, "text", import->notes[i].text);
        asb_buffer_add_byte(&text, '}');
    }
    asb_buffer_add_text(&text, "]}\n");
    return asb_cli_print(&text, ASB_EXIT_OK);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer bytes = {.limit = ASB_POLICY_BYTES_MAX};
    ASB_AUTO(asb_import_release) struct asb_import import = {0};
    const char *file = arguments->operands[0];
    struct asb_error error;

    if (!arguments->options[FROM]) {
        asb_cli_say("say whose policy it is, with --from srt or --from openshell");
        return ASB_EXIT_USAGE;
    }
    int result = asb_read_file(AT_FDCWD, file, &bytes);
    if (result == -EFBIG)
        asb_fail(&error, EFBIG, "%s is larger than %zu KB", file, bytes.limit >> 10);
    else if (result < 0)
        asb_fail_system(&error, result, "cannot read %s", file);
    else
        result = asb_import(arguments->options[FROM], &bytes, file, &import, &error);
    if (result < 0)
        return asb_cli_fail(&error, asb_policy_exit_code(result));
    if (arguments->options[JSON])
        return print_json(&import);
    for (size_t i = 0; i < import.note_count; i++)
        asb_cli_say("%s:%u: %s: %s", file, import.notes[i].line,
                    asb_difference_name(import.notes[i].difference), import.notes[i].text);
    return asb_cli_print(&import.policy, ASB_EXIT_OK);
}

const struct asb_verb asb_verb_policy_import = {
    .name = "policy import",
    .operands = "FILE",
    .summary = "print another sandbox's policy as one of ours, and say how it differs",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
