/* A run from its first snapshot to its seal. Its commands are in execute.c. */
#include "run/run.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "broker/claims.h"
#include "decide/rules.h"
#include "run/admission.h"
#include "run/contact.h"
#include "run/supervise.h"
#include "workspace/originals.h"
#include "workspace/snapshot.h"

#include <fcntl.h>
#include <string.h>

static int take_snapshot(struct asb_run *run, struct asb_snapshot **snapshot,
                         struct asb_error *error)
{
    struct asb_snapshot_scope scope = {run->place.workspace, run->place.home, &run->state,
                                       &run->outputs.excluded, run->progress};

    return asb_snapshot_take(&scope, run->before, snapshot, error);
}

int asb_run_prepare(struct asb_run *run, struct asb_error *error)
{
    int result = run->unconfined ? 0 : asb_scratch_furnish(&run->scratch, &run->survey, error);

    if (result == 0)
        result = asb_control_listen(run, error);
    /* Signals are still ours to die of, since a first snapshot can take long. */
    if (result == 0 && !run->app)
        result = take_snapshot(run, &run->before, error);
    if (result < 0)
        return result;
    run->signals = asb_supervise_signals(error);
    return run->signals < 0 ? run->signals : 0;
}

static void describe_controls(struct asb_run *run)
{
    const struct asb_controls none = {
        .rows = {{"confinement", "none"}},
        .differences = {"no kernel confinement applied: calls were judged by what they declared, "
                        "and what they went on to do was neither seen nor limited"},
    };

    if (run->unconfined) {
        run->controls = none;
    } else {
        asb_controls_describe(&run->controls, run->policy, run->landlock, run->namespaces);
        asb_read_path_describe(&run->read_path, &run->controls);
    }
    asb_controls_add(&run->controls, "continues", run->continues);
}

int asb_run_sign_opening(struct asb_run *run, char *const *argv, struct asb_error *error)
{
    const struct asb_policy *policy = run->policy;

    for (; *argv; argv++)
        if (asb_list_add(&run->first_command, *argv) < 0)
            return asb_fail_system(error, ENOMEM, "cannot record the command");
    describe_controls(run);
    run->receipt = (struct asb_receipt){
        .journal = run->journal,
        .key = run->key,
        .place = run->outputs.files[ASB_OUTPUT_RECEIPT].destination,
        .context = &run->context,
        .run =
            {
                .id = run->id,
                .parent = run->parent ? run->parent->id : NULL,
                .parent_head = run->parent ? run->parent_head : NULL,
                .command = (const char *const *)run->first_command.items,
                .workspace = run->place.workspace,
                .policy_name = policy->name,
                .policy_version = policy->version,
                .policy_hash = policy->hash,
                .mode = policy->mode == ASB_MODE_AUDIT ? "audit" : "enforce",
                .controls = run->controls.rows,
                .differences = run->controls.differences,
                .excluded = (const char *const *)run->outputs.excluded.items,
                .workspace_before = run->before ? asb_snapshot_hash(run->before) : NULL,
            },
    };
    return asb_receipt_sign_opening(&run->receipt, error);
}

int asb_run_publish(struct asb_run *run, struct asb_error *error)
{
    int result = asb_journal_publish(run->journal, error);

    run->begun = result == 0;
    if (result == 0)
        result = asb_cloud_begin(run, error);
    return result < 0 ? result : asb_network_start(run->desk, run->namespaces, error);
}

int asb_run_begin(struct asb_run *run, char *const *argv, struct asb_error *error)
{
    int result = asb_run_sign_opening(run, argv, error);

    return result < 0 ? result : asb_run_publish(run, error);
}

int asb_run_attend(struct asb_run *run, char *const *argv, struct asb_error *error)
{
    char fault[PATH_MAX];
    struct asb_event event = {
        .type = ASB_EVENT_COMMAND_START, .target = fault, .argv = (const char *const *)argv};
    int result = asb_run_prepare(run, error);

    if (result == 0)
        result = asb_run_begin(run, argv, error);
    if (result < 0)
        return result == -EACCES ? -EIO : result;
    /* No process of ours is there to be brought to a halt. */
    run->restraint.still = true;
    result =
        asb_admission_check(run, run->place.workspace, event.argv, &event.decision, fault, error);
    if (result != -EACCES)
        return result;
    event.imposed = true;
    event.detail = error->message;
    return asb_journal_append(run->journal, &event) < 0 ? asb_journal_status(run->journal, error)
                                                        : -EACCES;
}

static void record_stray(void *context, const char *path)
{
    const struct asb_run *run = context;
    const char *relative = asb_path_below(path, run->place.workspace);
    struct asb_event event = {
        .type = ASB_EVENT_FILE_WRITE,
        .target = relative ? relative : path,
        .decision = {ASB_VERDICT_DENY, false, ASB_FINDING_UNLISTED_WRITE, ASB_RULE_TEMPORARY},
        .imposed = true,
        .operation = "create",
    };

    /* The journal remembers a failure, and the receipt then says that an event was lost. */
    if (asb_journal_append(run->journal, &event) < 0)
        return;
}

static int scrub_names(const struct asb_scrubber *scrubber, struct asb_list *names)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer scrubbed = {0};

    for (size_t i = 0; i < names->count; i++) {
        asb_buffer_truncate(&scrubbed, 0);
        if (asb_scrub_word(scrubber, NULL, names->items[i], &scrubbed) == 0)
            continue;
        char *name = strdup(asb_buffer_text(&scrubbed));
        if (!name)
            return -ENOMEM;
        free(names->items[i]);
        names->items[i] = name;
    }
    asb_list_sort(names);
    return 0;
}

int asb_run_scrub_changes(const struct asb_run *run, struct asb_changes *changes,
                          struct asb_error *error)
{
    if (scrub_names(run->scrubber, &changes->added) == 0 &&
        scrub_names(run->scrubber, &changes->modified) == 0 &&
        scrub_names(run->scrubber, &changes->deleted) == 0)
        return 0;
    asb_changes_release(changes);
    return asb_fail_system(error, ENOMEM, "cannot list the changes");
}

static int find_changes(struct asb_run *run, struct asb_error *error)
{
    int result = take_snapshot(run, &run->after, error);

    if (result < 0)
        return result;
    run->receipt.run.workspace_after = asb_snapshot_hash(run->after);
    ASB_AUTO_CLOSE int workspace =
        asb_open_no_links(AT_FDCWD, run->place.workspace, O_PATH | O_DIRECTORY, 0);
    result =
        workspace < 0 ? workspace : asb_snapshot_compare(run->before, run->after, &run->changes);
    if (result < 0)
        return asb_fail_system(error, result, "cannot compare the workspace");
    return asb_originals_finish(run->folder, workspace, &run->changes, error);
}

int asb_run_close(struct asb_run *run, int *exit_code, struct asb_error *error)
{
    asb_app_desk_close(&run->control.apps);
    asb_network_close(&run->desk);
    asb_control_drain(run);
    asb_control_close(run);
    asb_contact_take_leave(run);
    asb_claims_clear(run->scratch.claims, record_stray, run);
    asb_scratch_start_removal(&run->scratch);

    /* Each step is tried whatever came of the last, so that as much as possible is on record. */
    int result = run->before ? find_changes(run, error) : 0;
    /* The originals have the true names by now, for diff and undo. */
    if (asb_run_scrub_changes(run, &run->changes, error) < 0)
        result = -ENOMEM;
    if (result < 0)
        *exit_code = ASB_EXIT_CANNOT_START;
    else if (*exit_code == 0 && run->policy->fail_on != ASB_LEVEL_NONE &&
             asb_journal_worst(run->journal) >= run->policy->fail_on)
        *exit_code = ASB_EXIT_FINDING;
    run->receipt.run.exit_code = *exit_code;
    asb_contact_await_leave(run);
    if (asb_receipt_seal(&run->receipt, &run->changes, asb_digest_add, &run->digest, error) < 0)
        result = -EIO;
    /* While we or a warden hold the folder, the run counts as live. */
    asb_jail_release(&run->jail);
    asb_close(&run->folder);
    if (asb_outputs_report(&run->outputs, &run->state, run->id, error) < 0)
        result = -EIO;
    asb_cloud_finish(run);
    asb_store_prune(&run->state);
    if (result < 0)
        *exit_code = ASB_EXIT_CANNOT_START;
    return result;
}
