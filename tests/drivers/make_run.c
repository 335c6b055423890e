/*
 * Records a made-up run: make_run [RECEIPT] < SCRIPT. Each line of the script is a JSON object. The
 * first holds the run's facts. Then come events, without index, prev and time, and last may come
 * {"changes": ...}, which seals the run; without it the run is left as if it were killed.
 *
 * It prints the id once the run has begun, and the closing lines on stderr.
 */
#include "base/cleanup.h"
#include "base/path.h"
#include "crypto/canonical.h"
#include "ledger/receipt.h"
#include "ledger/store.h"
#include "report/summary.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define NO_HASH "0000000000000000000000000000000000000000000000000000000000000000"

static json_t *next_object(void)
{
    ASB_AUTO_FREE char *line = NULL;
    size_t size = 0;

    return getline(&line, &size, stdin) > 0 ? json_loads(line, 0, NULL) : NULL;
}

static void hide_password(void *context, const char *previous, const char *text,
                          struct asb_buffer *out)
{
    bool hidden = strstr(text, "hunter2") || (previous && strcmp(previous, "--password") == 0);

    (void)context;
    asb_buffer_add_text(out, hidden ? "[REDACTED]" : text);
}

/* A full journal is no failure here: as in a real run, the closing events follow. */
static int append(struct asb_journal *journal, json_t *object, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_line_release) struct asb_line line = {0};

    json_object_update_missing_new(object, json_pack("{sisissss}", "index", 0, "time", 0, "prev",
                                                     NO_HASH, "decision", "allow"));
    if (asb_canonical_json(&text, object, ASB_JSON_INTEGERS_ONLY) < 0 ||
        asb_line_decode(&line, text.data, text.length) < 0)
        return asb_fail(error, EINVAL, "not an event: %s", asb_buffer_text(&text));
    if (!line.event.decision.rule[0])
        line.event.decision.rule = NULL;
    if (asb_journal_append(journal, &line.event) < 0 && asb_journal_status(journal, error) < 0)
        fprintf(stderr, "%s\n", error->message);
    return 0;
}

static int seal(struct asb_receipt *receipt, json_t *object, struct asb_error *error)
{
    ASB_AUTO(asb_changes_release) struct asb_changes changes = {0};
    ASB_AUTO(asb_digest_release) struct asb_digest digest = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    if (asb_changes_decode(object, &changes) < 0)
        return asb_fail(error, EINVAL, "bad changes");
    int result = asb_receipt_seal(receipt, &changes, asb_digest_add, &digest, error);
    if (result < 0)
        return result;
    asb_summary_render(&(struct asb_summary){&receipt->run, &changes, &digest, receipt->place.name},
                       &text);
    fputs(asb_buffer_text(&text), stderr);
    return 0;
}

static int play(struct asb_receipt *receipt, struct asb_error *error)
{
    int result =
        asb_receipt_sign_opening(receipt, error) ?: asb_journal_publish(receipt->journal, error);

    if (result == 0)
        dprintf(STDOUT_FILENO, "%s\n", receipt->run.id);
    while (result == 0) {
        json_auto_t *object = next_object();

        if (!object)
            break;
        if (json_object_get(object, "changes"))
            return seal(receipt, json_object_get(object, "changes"), error);
        result = append(receipt->journal, object, error);
    }
    return result;
}

static int record(const char *receipt_path, struct asb_error *error)
{
    ASB_AUTO(asb_facts_storage_release) struct asb_facts_storage storage = {0};
    ASB_AUTO(asb_receipt_release) struct asb_receipt receipt = {0};
    ASB_AUTO(asb_journal_free) struct asb_journal *journal = NULL;
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    json_auto_t *facts = next_object();
    struct asb_journal_options options = {
        .filter = hide_password,
        .max_bytes = (uint64_t)json_integer_value(json_object_get(facts, "max_bytes")),
    };
    char id[ASB_RUN_ID_SIZE];
    char parent[PATH_MAX];

    json_object_set_new(facts, "id", json_string(""));
    if (asb_facts_decode(facts, &receipt.run, &storage) < 0)
        return asb_fail(error, EINVAL, "bad facts");
    if (asb_state_open(&state, error) < 0 || asb_key_load(&state, &key, error) < 0)
        return -1;
    ASB_AUTO_CLOSE int folder = asb_store_create(&state, id, error);
    if (folder < 0 || asb_journal_create(folder, &options, &journal, error) < 0)
        return -1;

    snprintf(parent, sizeof parent, "%s", receipt_path ? receipt_path : "/");
    asb_path_cut(parent);
    ASB_AUTO_CLOSE int place = open(parent, O_PATH | O_CLOEXEC);
    receipt.place =
        (struct asb_destination){place, receipt_path ? asb_path_name(receipt_path) : NULL};
    receipt.journal = journal;
    receipt.key = key;
    receipt.run.id = id;
    int result = play(&receipt, error);
    asb_store_prune(&state);
    return result;
}

int main(int count, char **words)
{
    struct asb_error error;

    if (record(count > 1 ? words[1] : NULL, &error) == 0)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
