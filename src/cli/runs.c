#include "cli/verbs.h"

#include "base/json.h"
#include "ledger/store.h"
#include "report/review.h"
#include "report/wording.h"

enum {
    OPTION_JSON,
};

enum {
    COMMAND_WIDTH = 60,
    NAME_WIDTH = 80,
};

static const struct asb_option options[] = {
    [OPTION_JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static size_t count_changes(const struct asb_changes *changes)
{
    return changes->added.count + changes->modified.count + changes->deleted.count;
}

/* `fault` says why the record could not be opened, or is NULL. */
static void add_row(struct asb_buffer *out, const char *id, const struct asb_record *record,
                    const char *fault)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer outcome = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer command = {0};
    const struct asb_identity *identity = &record->run.terms.identity;
    const char *const notes[][2] = {
        {", agent ", identity->lineage},
        {", for ", identity->names[ASB_ROLE_PRINCIPAL].text},
        {", child of ", record->run.parent},
    };

    if (fault) {
        asb_buffer_format(out, "%s  %s\n", id, record->live ? "starting" : "damaged");
        return;
    }
    asb_review_outcome(&outcome, record);
    asb_buffer_format(out, "%s  %-8s  ", id, asb_buffer_text(&outcome));
    if (record->run.ended != 0 && !asb_facts_lack_changes(&record->run))
        asb_buffer_format(out, "%7zu  ", count_changes(&record->changes));
    else
        asb_buffer_format(out, "%7s  ", "-");
    asb_wording_command(&command, record->run.command, COMMAND_WIDTH);
    asb_wording_text(out, asb_buffer_text(&command), COMMAND_WIDTH);
    asb_buffer_add_text(out, "  (in ");
    asb_wording_text(out, record->run.workspace ? record->run.workspace : "?", PATH_MAX);
    for (size_t i = 0; i < ASB_COUNT(notes); i++) {
        asb_buffer_add_text(out, notes[i][1] ? notes[i][0] : "");
        asb_wording_text(out, notes[i][1] ? notes[i][1] : "", NAME_WIDTH);
    }
    asb_buffer_add_text(out, ")\n");
}

static void add_object(struct asb_buffer *out, const char *id, const struct asb_record *record,
                       const char *fault)
{
    asb_json_raw(out, NULL, "{");
    asb_json_text(out, "id", id);
    if (fault) {
        asb_json_text(out, "state", record->live ? "starting" : "damaged");
        asb_json_text(out, "reason", fault);
    } else {
        asb_json_text(out, "state", asb_review_state(record));
        asb_json_words(out, "command", record->run.command);
        asb_json_text(out, "workspace", record->run.workspace);
        asb_json_text(out, "policy_name", record->run.policy_name);
        asb_json_text(out, "principal", record->run.terms.identity.names[ASB_ROLE_PRINCIPAL].text);
        asb_json_text(out, "agent", record->run.terms.identity.lineage);
        asb_json_text(out, "parent", record->run.parent);
        asb_json_integer(out, "started", record->run.started);
    }
    if (!fault && record->run.ended != 0) {
        asb_json_integer(out, "ended", record->run.ended);
        asb_json_integer(out, "exit_code", record->run.exit_code);
        asb_json_integer(out, "changes", (int64_t)count_changes(&record->changes));
    }
    asb_buffer_add_byte(out, '}');
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_list_release) struct asb_list ids = {0};
    ASB_AUTO(asb_state_release) struct asb_state state;
    bool json = arguments->options[OPTION_JSON] != NULL;
    struct asb_error error;

    if (asb_state_open(&state, &error) < 0 || asb_store_list(&state, &ids, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (json)
        asb_buffer_add_text(&text, "{\"runs\":[");
    else if (ids.count == 0)
        asb_cli_say("there are no runs yet");
    else
        asb_buffer_format(&text, "%-*s  OUTCOME   CHANGES  COMMAND\n", ASB_RUN_ID_SIZE - 1, "RUN");
    for (size_t i = ids.count; i-- > 0;) {
        ASB_AUTO(asb_record_release) struct asb_record record = {0};
        bool opened = asb_record_open_stored(&state, ids.items[i], &record, &error) == 0;

        (json ? add_object : add_row)(&text, ids.items[i], &record, opened ? NULL : error.message);
    }
    asb_buffer_add_text(&text, json ? "]}\n" : "");
    return asb_cli_print(&text, ASB_EXIT_OK);
}

const struct asb_verb asb_verb_runs = {
    .name = "runs",
    .summary = "list the stored runs, newest first",
    .options = options,
    .run = run,
};
