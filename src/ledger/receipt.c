#include "ledger/receipt.h"

#include "ledger/event_file.h"
#include "ledger/later.h"
#include "ledger/terms.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_APPROVERS = 100,
};

/* One pass over the journal, which ends by signing it. */
struct signing {
    struct asb_receipt *receipt;
    const struct asb_changes *changes;
    asb_event_visitor *visit;
    void *context;
    bool tried;
    int journal_result; /* of adding the checkpoint */
};

static int note_approver(struct asb_list *approvers, const struct asb_event *event)
{
    if (!asb_event_is(event, ASB_EVENT_APPROVAL, "given") || !event->approver ||
        approvers->count == MOST_APPROVERS || asb_list_has(approvers, event->approver))
        return 0;
    return asb_list_add(approvers, event->approver);
}

static int observe(void *context, const struct asb_event *event)
{
    struct signing *signing = context;
    struct asb_receipt *receipt = signing->receipt;

    if (event->type == ASB_EVENT_RUN_START)
        receipt->run.started = event->time;
    if (event->type == ASB_EVENT_RUN_END)
        receipt->run.ended = event->time;
    int result = asb_later_note_event(&receipt->run_later, event);
    if (result == 0)
        result = note_approver(&receipt->approved_by, event);
    return result == 0 && signing->visit ? signing->visit(signing->context, event) : result;
}

/* The file must hold just the chain that the writers built in memory. */
static int read_journal(struct signing *signing, struct asb_reading *reading,
                        struct asb_error *error)
{
    struct asb_journal *journal = signing->receipt->journal;
    struct asb_event_file file = {.fd = asb_journal_descriptor(journal), .is_journal = true};
    struct asb_hash_chain_end end;

    asb_journal_end(journal, &file.end, &end);
    int result = asb_event_file_read(&file, reading, error);
    if (result == 0 && memcmp(end.head, reading->chain.end.head, sizeof end.head) != 0)
        result = asb_fail(error, EBADMSG, "it was changed while the run went on");
    return result < 0 ? asb_fail_within(error, result, "cannot sign the run's journal") : 0;
}

static int sign(const struct signing *signing, const struct asb_hash_chain *chain,
                struct asb_checkpoint *checkpoint)
{
    ASB_AUTO(asb_list_release) struct asb_list command = {0};
    struct asb_receipt *receipt = signing->receipt;
    char command_sha256[ASB_SHA256_HEX_SIZE] = "";
    int result = asb_later_finish(&receipt->run_later, signing->changes);

    receipt->run.run_later = (const char *const *)receipt->run_later.items;
    receipt->run.approved_by = (const char *const *)receipt->approved_by.items;
    struct asb_run_facts run = receipt->run;
    if (result == 0)
        result = asb_journal_filter_argv(receipt->journal, run.command, &command, command_sha256);
    if (result < 0)
        return result;
    run.command = (const char *const *)command.items;
    run.command_sha256 = command_sha256[0] ? command_sha256 : NULL;
    return asb_checkpoint_sign(checkpoint, &run, signing->changes, chain, receipt->key);
}

static int add_to_journal(struct asb_journal *journal, const struct asb_checkpoint *checkpoint)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer line = {0};

    asb_buffer_add_text(&line, ASB_CHECKPOINT_START "\"" ASB_RECEIPT_FORMAT "\"");
    asb_checkpoint_add_members(&line, checkpoint, "");
    asb_buffer_add_text(&line, "}\n");
    return asb_journal_add_line(journal, &line);
}

/* An asb_destination_writer. A negative `fd` means that no receipt file is wanted. */
static int sign_journal(void *context, int fd, struct asb_error *error)
{
    ASB_AUTO(asb_checkpoint_release) struct asb_checkpoint checkpoint = {0};
    ASB_AUTO(asb_output_release) struct asb_output output = {.fd = fd};
    struct signing *signing = context;
    struct asb_receipt *receipt = signing->receipt;
    struct asb_reading reading = {
        .visit = observe, .context = signing, .receipt = fd < 0 ? NULL : &output};

    signing->tried = true;
    int result = read_journal(signing, &reading, error);
    if (result < 0)
        return result;
    result = sign(signing, &reading.chain, &checkpoint);
    if (result == -E2BIG && checkpoint.run.status < 0)
        return asb_fail(error, E2BIG, "a receipt cannot hold more than %zu MiB of policy and grant",
                        ASB_FACTS_MAX_BYTES >> 20);
    if (result == -E2BIG)
        return asb_fail(error, E2BIG, "a receipt cannot list more than %d changes, or %zu MiB",
                        ASB_CHANGES_MAX_PATHS, ASB_CHANGES_MAX_BYTES >> 20);
    if (result < 0)
        return asb_fail_system(error, result, "cannot sign the run's journal");
    asb_sha256_to_hex(checkpoint.claim.root, receipt->root);
    signing->journal_result = add_to_journal(receipt->journal, &checkpoint);
    result = fd < 0 ? 0 : asb_event_file_finish_receipt(&output, &checkpoint);
    return result < 0 ? asb_fail_system(error, result, "cannot write %s", receipt->place.name) : 0;
}

/* The store and the receipt may be on different disks, so neither's failure costs the other. */
static int record_and_sign(struct signing *signing, const struct asb_event *event,
                           struct asb_error *error)
{
    struct asb_receipt *receipt = signing->receipt;
    struct asb_error unreported;

    if (asb_journal_append(receipt->journal, event) < 0)
        return asb_journal_status(receipt->journal, error);
    int result = receipt->place.name
                     ? asb_destination_replace(&receipt->place, sign_journal, signing, error)
                     : sign_journal(signing, -1, error);
    if (!signing->tried)
        sign_journal(signing, -1, &unreported);
    if (result == 0 && signing->journal_result < 0)
        return asb_fail_system(error, signing->journal_result,
                               "cannot write the run's journal in the state folder");
    return result;
}

static int take_terms(struct asb_receipt *receipt, struct asb_error *error)
{
    struct asb_journal_lineage *lineage = asb_journal_lineage(receipt->journal);
    const struct asb_identity *identity = &receipt->run.terms.identity;
    const struct asb_context *context = receipt->context;

    if (context && asb_terms_capture(context, &receipt->run, &receipt->storage) < 0)
        return asb_fail_system(error, ENOMEM, "cannot record the run's policy");
    const char *principal = identity->names[ASB_ROLE_PRINCIPAL].text;
    snprintf(lineage->principal, sizeof lineage->principal, "%s", principal ? principal : "");
    snprintf(lineage->agent, sizeof lineage->agent, "%s",
             identity->lineage ? identity->lineage : "");
    if (context && context->grant)
        stpcpy(lineage->chain, asb_grant_leaf(context->grant)->id);
    return 0;
}

int asb_receipt_sign_opening(struct asb_receipt *receipt, struct asb_error *error)
{
    const struct asb_changes none = {0};
    struct signing signing = {receipt, &none};
    struct asb_event start = {
        .type = ASB_EVENT_RUN_START,
        .target = receipt->run.id,
        .workspace_hash = receipt->run.workspace_before,
    };
    int result = receipt->place.name ? asb_destination_check(&receipt->place, error) : 0;

    if (result == 0)
        result = take_terms(receipt, error);
    return result < 0 ? result : record_and_sign(&signing, &start, error);
}

int asb_receipt_seal(struct asb_receipt *receipt, const struct asb_changes *changes,
                     asb_event_visitor *visit, void *context, struct asb_error *error)
{
    struct signing signing = {receipt, changes, visit, context};
    struct asb_event end = {
        .type = ASB_EVENT_RUN_END,
        .target = receipt->run.id,
        .exit_code = receipt->run.exit_code,
        .workspace_hash = receipt->run.workspace_after,
    };

    return record_and_sign(&signing, &end, error);
}

void asb_receipt_release(struct asb_receipt *receipt)
{
    asb_list_release(&receipt->run_later);
    asb_list_release(&receipt->approved_by);
    asb_facts_storage_release(&receipt->storage);
    receipt->run = (struct asb_run_facts){0};
}
