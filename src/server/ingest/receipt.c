#include "authority/grant.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/path.h"
#include "ledger/terms.h"
#include "server/ingest/ingest.h"
#include "server/ingest/survey.h"
#include "server/log/log.h"
#include "server/runs/contents.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

enum {
    /* With these the memory for parsing is bounded, as few large receipts are read at once. */
    SMALL_RUN_BYTES = 1 << 20,
    LARGE_RUN_BYTES = 5 << 20,
    /* A run that claims to start later than this would stay at the top of every list. */
    MOST_CLOCK_LEAD_MS = 300000,
    ABANDONED_MS = 3600000,
    PARTS_A_TRANSACTION = 8,
    EXIT_CONTAINED = 124,
    REPEAT = 1,
};

struct intake {
    struct asb_request *request;
    bool is_first_attempt;
    struct asb_update update;
    struct asb_buffer first_line; /* of an opening receipt */
    struct asb_buffer proof;
    bool begins_as_streamed;
    bool opens;
    bool contained;
};

static void release_intake(struct intake *intake)
{
    asb_buffer_release(&intake->update.layout);
    asb_buffer_release(&intake->update.entry);
    asb_buffer_release(&intake->first_line);
    asb_buffer_release(&intake->proof);
}

/* For a failure of the ledger's. */
static int refuse(int result, struct asb_error *error)
{
    result = result == -ENODATA ? -EINVAL : result == -ENOTSUP ? -EBADMSG : result;
    return asb_fail_within(error, result, "the receipt is refused");
}

static int observe(void *context, const struct asb_event *event)
{
    struct intake *intake = context;
    const struct asb_served_run *old = &intake->update.old;

    if (event->index == 0)
        intake->opens =
            event->type == ASB_EVENT_RUN_START && strcmp(event->target, intake->update.run.id) == 0;
    else if (event->index == (uint64_t)old->events)
        intake->begins_as_streamed = strcmp(event->prev, old->head) == 0;
    intake->contained |= event->type == ASB_EVENT_CONTAINMENT;
    asb_run_count_event(&intake->update.run, event);
    return 0;
}

static int read_events(struct intake *intake, const struct asb_receipt_survey *survey,
                       struct asb_error *error)
{
    ASB_AUTO(asb_grant_free) struct asb_grant *grant = NULL;
    struct asb_reading reading = {&survey->checkpoint.claim, .visit = observe, intake};
    const struct asb_run_facts *facts = &survey->facts;
    struct asb_served_run *run = &intake->update.run;
    int result = asb_terms_check_grant(&facts->terms, facts->layout, &grant, error);

    if (result == 0)
        result = asb_event_file_read(&survey->file, &reading, error);
    if (result < 0)
        return result;
    if (!intake->opens)
        return asb_fail(error, EBADMSG, "the first event does not open the run");
    if (facts->ended != 0 && reading.last_type != ASB_EVENT_RUN_END)
        return asb_fail(error, EBADMSG, "the last event does not close the run");
    if (facts->ended == 0 && run->events != 1)
        return asb_fail(error, EBADMSG, "it is neither sealed nor a run's opening receipt");
    asb_sha256_to_hex(survey->checkpoint.claim.end.head, run->head);
    intake->begins_as_streamed |= strcmp(run->head, intake->update.old.head) == 0;
    run->complete = facts->ended != 0 && reading.lost == 0 && !asb_facts_lack_changes(facts);
    return 0;
}

static void name_run(struct asb_served_run *run, const struct asb_receipt_survey *survey)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer command = {0};
    const struct asb_run_facts *facts = &survey->facts;
    const struct asb_identity *identity = &facts->terms.identity;

    for (const char *const *word = facts->command;
         word && *word && command.length < ASB_SERVED_NAME_SIZE; word++)
        asb_buffer_format(&command, "%s%.300s", word == facts->command ? "" : " ", *word);
    asb_run_set_name(run->command, asb_buffer_text(&command));
    asb_run_set_name(run->agent, identity->lineage);
    asb_run_set_name(run->principal, identity->names[ASB_ROLE_PRINCIPAL].text);
    asb_run_set_name(run->policy, facts->policy_name);
    stpcpy(run->parent, facts->parent && asb_run_id_is_sound(facts->parent) ? facts->parent : "");
    asb_public_key_id(&survey->checkpoint.claim.signer, run->signer);
}

/* What the first request for a run settles for good. */
static void begin_run(struct asb_served_run *run, const struct asb_request *request,
                      const struct asb_run_facts *facts, int64_t now)
{
    const char *repository = asb_request_query(request, "repository");
    bool is_credible = facts->started >= 0 && facts->started <= now + MOST_CLOCK_LEAD_MS;

    if (!repository && facts->workspace)
        repository = asb_path_name(facts->workspace);
    stpcpy(run->id, facts->id);
    asb_run_set_name(run->repository, repository);
    asb_run_set_name(run->sender, request->caller.name);
    snprintf(run->sender_key, sizeof run->sender_key, "%s", request->caller.key);
    run->started = is_credible ? facts->started : now;
    run->received = now;
    run->log_index = -1;
}

static int find_old(struct intake *intake, const struct asb_receipt_survey *survey,
                    struct asb_error *error)
{
    ASB_AUTO(asb_db_release) struct asb_db *db = NULL;
    struct asb_update *update = &intake->update;
    struct asb_served_run *run = &update->run;
    int64_t now = asb_clock_ms(CLOCK_REALTIME);

    if (!asb_run_id_is_sound(survey->facts.id))
        return asb_fail(error, EBADMSG,
                        "the receipt is refused: a run's id is 1 to 64 letters, digits, - and _");
    int result = asb_db_take(intake->request->server->database, &db, error);
    if (result == 0)
        result = asb_run_find(db, survey->facts.id, &update->old, error);
    if (result < 0 && result != -ENOENT)
        return result;
    *run = update->old;
    if (result == -ENOENT)
        begin_run(run, intake->request, &survey->facts, now);
    name_run(run, survey);
    run->heard = now;
    run->events = run->findings = run->kinds = 0;
    run->receipt_bytes = (int64_t)intake->request->body_length;
    randombytes_buf(&run->upload, sizeof run->upload);
    run->upload = (run->upload & ASB_NUMBER_MAX) | 1;
    return 0;
}

static int has_other_receipt(const char *id, struct asb_error *error)
{
    return asb_fail(error, EEXIST, "run %s already has another receipt", id);
}

static int take_opening(struct intake *intake, const struct asb_receipt_survey *survey,
                        struct asb_error *error)
{
    const struct asb_buffer *envelope = &survey->checkpoint.envelope;
    struct asb_update *update = &intake->update;
    struct asb_served_run *run = &update->run;
    const char *known = update->old.opening_sha256;

    asb_sha256_hex_of(envelope->data, envelope->length, run->opening_sha256);
    if (*known && strcmp(known, run->opening_sha256) != 0)
        return has_other_receipt(run->id, error);
    if (update->old.revision > 0)
        return REPEAT;
    run->opening = run->upload;
    int result = asb_receipt_survey_first_event(survey, &intake->first_line, error);
    update->lines = (struct asb_piece){intake->first_line.data, intake->first_line.length};
    return result;
}

static void take_sealed(struct intake *intake, const struct asb_receipt_survey *survey)
{
    struct asb_update *update = &intake->update;
    struct asb_served_run *run = &update->run;

    run->ended = survey->facts.ended;
    run->exit_code = survey->facts.exit_code;
    run->changes = survey->changes;
    run->status = intake->contained && run->exit_code == EXIT_CONTAINED ? ASB_STATUS_STOPPED
                  : run->exit_code == 0                                 ? ASB_STATUS_SUCCEEDED
                                                                        : ASB_STATUS_FAILED;
    /* Live events are not signed, so they cannot refuse a receipt. But both stay as evidence. */
    run->diverged = update->old.revision > 0 && !intake->begins_as_streamed;
    run->opening = run->diverged ? run->opening : 0;
    asb_log_entry(&update->entry, run->id, &survey->checkpoint, run->heard);
}

/* The log remembers a run even when its contents are gone. Returns REPEAT, or 0 if it has none. */
static int consult_log(struct intake *intake, const struct asb_receipt_survey *survey,
                       struct asb_error *error)
{
    ASB_AUTO(asb_db_release) struct asb_db *db = NULL;
    const char *id = intake->update.run.id;
    char entry[ASB_LOG_ENTRY_SIZE] = "";
    int64_t index = 0;
    int64_t time;
    int result = asb_db_take(intake->request->server->database, &db, error);

    if (result == 0)
        result = asb_log_find(db, id, entry, &index, error);
    if (result <= 0)
        return result;
    if (!asb_log_entry_matches(entry, id, &survey->checkpoint, &time))
        return has_other_receipt(id, error);
    result = asb_log_prove_inclusion(db, entry, index, &intake->proof, error);
    return result < 0 ? result : REPEAT;
}

/* Returns REPEAT if there is nothing to store. */
static int judge(struct intake *intake, const struct asb_receipt_survey *survey,
                 struct asb_error *error)
{
    const struct asb_served_run *old = &intake->update.old;
    bool sealed = survey->facts.ended != 0;
    int result = 0;

    if (old->revision > 0 && strcmp(old->signer, intake->update.run.signer) != 0)
        return asb_fail(error, EEXIST, "run %s is signed by another key", old->id);
    if (sealed)
        take_sealed(intake, survey);
    else
        result = take_opening(intake, survey, error);
    if (result == 0 && intake->update.entry.status < 0)
        return asb_fail_system(error, ENOMEM, "cannot take a receipt");
    /* The log would refuse a second entry, so a new run's first try need not ask. */
    bool may_be_logged = old->revision == 0 && !(sealed && intake->is_first_attempt);
    if (result == 0 && (may_be_logged || (old->revision > 0 && old->log_index >= 0)))
        result = consult_log(intake, survey, error);
    return result;
}

/* In transactions of their own, so that no other run waits for a large receipt. */
static int store_later_parts(const struct intake *intake, struct asb_error *error)
{
    const struct asb_served_run *run = &intake->update.run;
    int64_t parts = (run->receipt_bytes - 1) / (int64_t)ASB_PART_BYTES + 1;
    int result = 0;

    for (int64_t part = 1; result == 0 && part < parts;) {
        ASB_AUTO(asb_db_release) struct asb_db *db = NULL;

        result = asb_db_take(intake->request->server->database, &db, error);
        if (result == 0)
            result = asb_db_begin(db, error);
        if (result < 0)
            return result;
        asb_db_queue(db,
                     part == 1 ? "INSERT INTO leftovers VALUES ($1, $2, $3)"
                               : "UPDATE leftovers SET due = $3"
                                 " WHERE run = $1 AND upload = $2 AND due > 0",
                     ASB_VALUES(ASB_TEXT(run->id), ASB_INTEGER(run->upload),
                                ASB_INTEGER(asb_clock_ms(CLOCK_REALTIME) + ABANDONED_MS)));
        for (int i = 0; result == 0 && i < PARTS_A_TRANSACTION && part < parts; i++)
            result = asb_ingest_store_part(db, &intake->update, part++, error);
        if (result == 0)
            result = asb_db_commit(db, error);
    }
    return result == -EEXIST ? -EAGAIN : result;
}

/* All that takes much time or memory. */
static int prepare(struct intake *intake, struct asb_error *error)
{
    struct asb_request *request = intake->request;
    ASB_AUTO(asb_gate_leave) struct asb_gate *gate = NULL;
    ASB_AUTO(asb_receipt_survey_release)
    struct asb_receipt_survey survey = {.file = {.read = asb_request_read, request}};
    struct asb_ingest *ingest = request->server->ingest;
    bool is_small = request->body_length <= ASB_PART_BYTES;
    int result =
        asb_gate_enter(is_small ? &ingest->small : &ingest->large, request->client, &gate, error);

    if (result < 0)
        return result;
    result = asb_receipt_survey_take(&survey, request->body_length,
                                     is_small ? SMALL_RUN_BYTES : LARGE_RUN_BYTES, error);
    if (result < 0)
        return refuse(result, error);
    result = find_old(intake, &survey, error);
    if (result < 0)
        return result;
    result = read_events(intake, &survey, error);
    if (result < 0)
        return refuse(result, error);
    intake->update.layout = survey.layout;
    survey.layout = (struct asb_buffer){0};
    result = judge(intake, &survey, error);
    return result != 0 ? result : store_later_parts(intake, error);
}

static int attempt(struct asb_request *request, bool is_first, struct asb_error *error)
{
    ASB_AUTO(release_intake)
    struct intake intake = {request, is_first, .update.receipt = request};
    struct asb_server *server = request->server;
    struct asb_update *update = &intake.update;
    int result = prepare(&intake, error);
    bool repeat = result == REPEAT;

    if (result == 0)
        result = asb_ingest_commit(server, update, error);
    if (result == 0 && update->entry.length > 0)
        result = asb_log_prove_added(&intake.proof, server->key, &update->before,
                                     update->entry.data, error);
    if (result < 0)
        return result;
    server->ingest->repeats += repeat;
    server->ingest->receipts += !repeat && update->entry.length > 0;
    request->reply.status = repeat ? 200 : 201;
    asb_ingest_acknowledge(request, repeat && !intake.proof.data ? &update->old : &update->run);
    asb_json_flag(&request->reply.body, "repeat", repeat);
    asb_json_text(&request->reply.body, "proof", intake.proof.data);
    asb_buffer_add_text(&request->reply.body, "}\n");
    return 0;
}

int asb_ingest_receipt(struct asb_request *request, struct asb_error *error)
{
    return asb_ingest_persist(request, attempt, error);
}
