#include "ledger/record.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "ledger/journal.h"
#include "ledger/store.h"
#include "ledger/terms.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    PIPE_LIMIT_MIB = 256,
};

static void start(struct asb_record *record)
{
    *record = (struct asb_record){
        .run.id = "", .folder = -1, .culprit = -1, .in_use = true, .file.fd = -1};
}

/* Reads and checks all of the file but its events. */
static int load(struct asb_record *record, struct asb_error *error)
{
    json_auto_t *object = NULL;
    int result = asb_event_file_survey(&record->file, &object, error);

    if (result == 0)
        result = asb_checkpoint_check(&record->checkpoint, object, error);
    if (result < 0)
        return result;
    record->torn = record->file.torn;
    result = asb_facts_decode(json_object_get(object, "run"), &record->run, &record->storage);
    if (result == 0)
        result = asb_changes_decode(json_object_get(object, "changes"), &record->changes);
    if (result == -EBADMSG)
        return asb_fail(error, EBADMSG, "'run' or 'changes' is not in the form of a receipt");
    return result < 0 ? asb_fail_system(error, result, "cannot read it") : 0;
}

int asb_record_open_stored(const struct asb_state *state, const char *id, struct asb_record *record,
                           struct asb_error *error)
{
    char whole_id[ASB_RUN_ID_SIZE];

    start(record);
    int result = asb_store_find(state, id, whole_id, error);
    if (result < 0)
        return result;
    record->folder = result;
    /* Asked first, or a run that ends meanwhile would seem to have been killed. */
    record->live = asb_store_is_live(record->folder);
    record->file.is_journal = true;
    record->file.fd = asb_open_no_links(record->folder, ASB_JOURNAL_FILE, O_RDONLY, 0);
    result = record->file.fd < 0
                 ? asb_fail_system(error, record->file.fd, "cannot open its journal")
                 : load(record, error);
    if (result == 0 && strcmp(record->run.id, whole_id) != 0)
        result = asb_fail(error, EBADMSG, "its journal is that of another run");
    return result < 0 ? asb_fail_within(error, result, "run %s", whole_id) : 0;
}

/* A receipt is read twice, so one that comes through a pipe is first copied to memory. */
static int spool(int from, struct asb_error *error)
{
    ASB_AUTO_CLOSE int copy = memfd_create("receipt", MFD_CLOEXEC);
    int result = copy < 0 || fcntl(from, F_SETFL, 0) < 0 ? -errno : 0;
    char chunk[16384];

    for (size_t total = 0; result == 0;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(from, chunk, sizeof chunk));

        if (size == 0)
            return asb_take_fd(&copy);
        result = size < 0 ? -errno : asb_write_all(copy, chunk, (size_t)size);
        total += (size_t)size;
        if (result == 0 && total > (size_t)PIPE_LIMIT_MIB << 20)
            return asb_fail(error, EFBIG, "a receipt of more than %d MiB must be in a file",
                            PIPE_LIMIT_MIB);
    }
    return asb_fail_system(error, result, "cannot read it");
}

static int open_file(const char *path, struct asb_error *error)
{
    ASB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return asb_fail_system(error, errno, "cannot open it");
    if (S_ISFIFO(status.st_mode))
        return spool(fd, error);
    if (!S_ISREG(status.st_mode))
        return asb_fail(error, EINVAL, "it is not a file");
    return asb_take_fd(&fd);
}

static bool same_envelope(const struct asb_checkpoint *one, const struct asb_checkpoint *other)
{
    return strcmp(asb_buffer_text(&one->envelope), asb_buffer_text(&other->envelope)) == 0;
}

/* Fills `opening` from a journal's second line, which the same key must have signed for this run.
 */
static int check_opening(const struct asb_record *journal, struct asb_checkpoint *opening,
                         struct asb_error *error)
{
    json_auto_t *object = NULL;
    struct asb_error ignored;

    if (asb_event_file_opening(&journal->file, &object, &ignored) == 0 &&
        asb_checkpoint_check(opening, object, &ignored) == 0 &&
        asb_public_key_equal(&journal->checkpoint.claim.signer, &opening->claim.signer)) {
        const char *id = json_string_value(json_object_get(json_object_get(object, "run"), "id"));

        if (opening->claim.end.count == 1 && id && strcmp(id, journal->run.id) == 0)
            return 0;
    }
    return asb_fail(error, EBADMSG, "the journal's opening receipt was changed");
}

static bool opened_with(const struct asb_record *stored, const struct asb_checkpoint *opening)
{
    ASB_AUTO(asb_checkpoint_release) struct asb_checkpoint first = {0};
    struct asb_error ignored;

    return check_opening(stored, &first, &ignored) == 0 && same_envelope(&first, opening);
}

/* Anyone can sign a receipt that names one of our runs, so the id alone links nothing. */
static int link_to_store(const struct asb_state *state, struct asb_record *record,
                         struct asb_error *error)
{
    ASB_AUTO(asb_record_release) struct asb_record stored = {0};
    bool is_opening = record->run.ended == 0 && !record->file.is_journal;
    int result = asb_record_open_stored(state, record->run.id, &stored, error);

    /* Only an opening receipt leans on the store, so only it minds what was done there. */
    if (result < 0)
        return is_opening && result == -EBADMSG ? result : 0;
    if (!is_opening) {
        if (same_envelope(&record->checkpoint, &stored.checkpoint)) {
            record->folder = asb_take_fd(&stored.folder);
            record->live = stored.live;
        }
        return 0;
    }
    if (!opened_with(&stored, &record->checkpoint))
        return 0;
    result = asb_record_read(record, NULL, NULL, error);
    if (result < 0)
        return result;
    asb_record_release(record);
    *record = stored;
    record->opening = true;
    stored.in_use = false;
    return 0;
}

int asb_record_open(const struct asb_state *state, const char *name, struct asb_record *record,
                    struct asb_error *error)
{
    bool looks_like_id = name[0] != '\0' && name[strspn(name, "0123456789abcdefsABCDEFS-")] == '\0';
    bool names_a_run = looks_like_id || strcasecmp(name, "last") == 0;

    /* A run's name wins over a file's, since the sandbox may have made a file of that name. */
    if (state && names_a_run) {
        int result = asb_record_open_stored(state, name, record, error);

        if (result != -ESRCH || access(name, F_OK) < 0)
            return result;
    }
    start(record);
    if (names_a_run && access(name, F_OK) < 0)
        return asb_fail(error, ESRCH, "cannot look for run '%s': the state folder is unusable",
                        name);
    int result = record->file.fd = open_file(name, error);
    if (result >= 0)
        result = load(record, error);
    if (result == 0 && state)
        result = link_to_store(state, record, error);
    return result < 0 ? asb_fail_within(error, result, "%s", name) : 0;
}

static int read_events(struct asb_record *record, struct asb_reading *reading,
                       struct asb_error *error)
{
    ASB_AUTO(asb_checkpoint_release) struct asb_checkpoint opening = {0};

    reading->claim = &record->checkpoint.claim;
    reading->open_ended = record->file.is_journal && record->run.ended == 0;
    int result = asb_event_file_read(&record->file, reading, error);

    record->culprit = reading->chain.blamed ? (int64_t)reading->chain.culprit : -1;
    record->events = reading->chain.end.count;
    record->lost = reading->lost;
    if (result == 0 && record->run.ended != 0 && reading->last_type != ASB_EVENT_RUN_END)
        return asb_fail(error, EBADMSG, "the last event does not close the run");
    if (result == 0 && record->run.ended != 0 && record->file.is_journal)
        return check_opening(record, &opening, error);
    return result;
}

int asb_record_read(struct asb_record *record, asb_event_visitor *visit, void *context,
                    struct asb_error *error)
{
    const struct asb_run_facts *run = &record->run;
    int result =
        record->grant ? 0 : asb_terms_check_grant(&run->terms, run->layout, &record->grant, error);

    if (result < 0)
        return result;
    return read_events(record, &(struct asb_reading){.visit = visit, .context = context}, error);
}

bool asb_record_is_complete(const struct asb_record *record)
{
    return record->run.ended != 0 && record->lost == 0 && !asb_facts_lack_changes(&record->run);
}

int asb_record_export(struct asb_record *record, int fd, struct asb_error *error)
{
    ASB_AUTO(asb_output_release) struct asb_output receipt = {.fd = fd};
    /* Bytes cannot be taken back from a pipe, so all events are checked before any is written. */
    int result = asb_record_read(record, NULL, NULL, error);

    if (result == 0)
        result = read_events(record, &(struct asb_reading){.receipt = &receipt}, error);
    if (result < 0)
        return result;
    result = asb_event_file_finish_receipt(&receipt, &record->checkpoint);
    return result < 0 ? asb_fail_system(error, result, "cannot write the receipt") : 0;
}

void asb_record_release(struct asb_record *record)
{
    if (!record->in_use)
        return;
    asb_grant_free(&record->grant);
    asb_changes_release(&record->changes);
    asb_checkpoint_release(&record->checkpoint);
    asb_facts_storage_release(&record->storage);
    asb_close(&record->file.fd);
    asb_close(&record->folder);
    record->in_use = false;
}
