/* Gathering what a run holds, and letting go of it. What lies between is in course.c. */
#include "run/run.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "jail/landlock.h"
#include "run/admission.h"
#include "run/authority.h"
#include "run/child.h"
#include "run/environment.h"
#include "scan/environment.h"
#include "workspace/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

static void scrub_for_ledger(void *scrubber, const char *previous, const char *text,
                             struct asb_buffer *out)
{
    asb_scrub_word(scrubber, previous, text, out);
}

/* Whatever the policy allows, what is written to these would steer a CI job's later steps. */
static int seal_runner_files(struct asb_layout *layout)
{
    char real[PATH_MAX];
    int result = 0;

    for (const char *const *name = asb_runner_file_variables(); result == 0 && *name; name++) {
        const char *path = getenv(*name);

        if (path && realpath(path, real) && !asb_path_below(real, "/dev"))
            result = asb_list_add(&layout->sealed, real);
    }
    return result;
}

/* An app has had its hands on its data, so nothing there is taken for a repository. */
static int locate(struct asb_run *run, const char *root, struct asb_error *error)
{
    if (!run->app)
        return asb_workspace_locate(root, &run->place, error);
    run->survey.layout.app_data = run->place.workspace;
    snprintf(run->place.workspace, sizeof run->place.workspace, "%s", root);
    return asb_home_folder(run->place.home, error);
}

static int load_policy(struct asb_run *run, const struct asb_run_request *request,
                       struct asb_error *error)
{
    struct asb_policy_request *wanted = &run->policy_request;
    int result = locate(run, request->root, error);

    if (result == 0)
        result = asb_state_open(&run->state, error);
    if (result < 0)
        return result;
    if (!run->app && asb_path_below(run->place.workspace, run->state.path))
        return asb_fail(error, EINVAL,
                        "the workspace lies in the state folder %s; set "
                        "AGENT_SANDBOX_HOME to a folder of its own",
                        run->state.path);
    *wanted = request->policy;
    wanted->workspace = run->place.workspace;
    wanted->home = run->place.home;
    wanted->state = &run->state;
    result = asb_policy_load(wanted, &run->policy, error);
    if (result == 0)
        result = asb_layout_survey(&run->place, &run->state, run->policy, &run->survey, error);
    return result;
}

static int read_credentials(struct asb_run *run, char *const *command, struct asb_error *error)
{
    run->barred = asb_admission_is_barred(run, (const char *const *)command);
    if (run->barred)
        return 0;
    return asb_credentials_read(&run->context, run->parent ? &run->parent->credentials : NULL,
                                &run->credentials, error);
}

static int load_secrets(struct asb_run *run, char *const *command, struct asb_error *error)
{
    /* The key leaves the environment first, or the scrubber, which wardens inherit, would hold it.
     */
    int result = run->key ? 0 : asb_key_load(&run->state, &run->key, error);

    if (result == 0)
        result = read_credentials(run, command, error);
    if (result < 0)
        return result;
    run->survey.layout.key = asb_key_file(run->key);
    return asb_scrubber_for_secrets(environ, &run->credentials.values,
                                    &run->policy->redact_patterns, &run->scrubber, error);
}

static int open_journal(struct asb_run *run, struct asb_error *error)
{
    /* The ledger never holds a secret, even if the policy lets one through to the terminal. */
    struct asb_journal_options options = {.filter = scrub_for_ledger, .context = run->scrubber};
    int result = asb_journal_create(run->folder, &options, &run->journal, error);

    run->enforcer = (struct asb_enforcer){
        .context = run->context, .journal = run->journal, .account = run->mandate.account};
    return result;
}

static int open_scratch(struct asb_run *run, struct asb_error *error)
{
    int result = asb_scratch_make(&run->state, run->id, run->place.workspace, &run->scratch, error);

    if (result < 0)
        return result;
    run->survey.layout.scratch = run->scratch.path;
    run->outflow.scrubber = run->policy->redact_secrets ? run->scrubber : NULL;
    run->outflow.limit = run->policy->limits[ASB_LIMIT_OUTPUT_BYTES].value;
    run->outflow.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    result = run->outflow.wake < 0 ? -errno : seal_runner_files(&run->survey.layout);
    if (result == 0)
        result = asb_survey_expose(&run->survey, run->scratch.path, true);
    if (result == 0)
        result =
            asb_burden_new(run->policy, run->parent ? run->parent->burden : NULL, &run->burden);
    if (result == 0 && !run->parent)
        result = asb_lock_new(&run->turns);
    return result < 0 ? asb_fail_system(error, result, "cannot prepare the run") : 0;
}

static int open_network(struct asb_run *run, struct asb_error *error)
{
    struct asb_network_setup setup = {
        .enforcer = &run->enforcer,
        .request = run->parent || run->app ? NULL : &run->policy_request,
        .credentials = &run->credentials,
        .line = &run->line,
        .nest = &run->nest,
        .parent = run->parent ? run->parent->desk : NULL,
    };

    return run->barred ? 0 : asb_network_open(&setup, &run->desk, error);
}

static int become_keeper(struct asb_run **opened, bool unconfined, struct asb_error *error)
{
    struct asb_run *run = *opened = calloc(1, sizeof *run);

    if (!run) {
        asb_fail_system(error, ENOMEM, "cannot start a run");
        return -ENOMEM;
    }
    run->state.fd = run->folder = run->signals = run->outflow.wake = -1;
    run->scratch.claims = run->scratch.live = run->jail.channel = run->jail.warden = -1;

    run->unconfined = unconfined;
    if (unconfined)
        return 0;
    if (sigprocmask(SIG_BLOCK, NULL, &run->signal_mask) < 0 ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return asb_fail_system(error, errno, "cannot become a supervisor");
    asb_nest_start(&run->nest);
    run->landlock = asb_landlock_version(error);
    return run->landlock < 0 ? run->landlock : 0;
}

/* What follows once a run has its authority, its secrets and its folder. */
static int equip(struct asb_run *run, const struct asb_cloud_request *cloud,
                 struct asb_error *error)
{
    /* First, so that the couriers load while the jail is set up. */
    int result = asb_cloud_open(run, cloud, error);

    if (result == 0)
        result = open_journal(run, error);
    if (result == 0)
        result = open_scratch(run, error);
    if (result == 0)
        result = asb_control_open(run, error);
    if (result == 0 && !run->unconfined)
        result = open_network(run, error);
    if (result < 0 || run->unconfined)
        return result;
    /* An audit lets the command reach what namespaces would hide. */
    run->namespaces =
        asb_nest_await(&run->nest, error) == 0 && run->policy->mode == ASB_MODE_ENFORCE;
    return 0;
}

int asb_run_open(const struct asb_run_request *request, struct asb_run **opened,
                 struct asb_error *error)
{
    int result = become_keeper(opened, request->unconfined, error);
    struct asb_run *run = *opened;

    if (result < 0)
        return result;
    run->app = request->app;
    run->key = request->key;
    result = load_policy(run, request, error);
    if (result == 0)
        result = asb_authority_open(run, request, error);
    if (result == 0)
        result = asb_outputs_open(&run->outputs, request->outputs, &run->survey.layout, error);
    if (result == 0)
        result = load_secrets(run, request->command, error);
    if (result < 0)
        return result;
    run->folder =
        (run->app ? asb_store_create_child : asb_store_create)(&run->state, run->id, error);
    return run->folder < 0 ? run->folder : equip(run, &request->cloud, error);
}

/* The host is not looked at again, since the sandbox has had its hands on it by now. */
static int inherit(struct asb_run *run, struct asb_run *parent)
{
    run->parent = parent;
    run->place = parent->place;
    run->state = parent->state;
    run->key = parent->key;
    run->scrubber = parent->scrubber;
    run->turns = parent->turns;
    run->signal_mask = parent->signal_mask;
    run->survey = parent->survey;
    asb_survey_withdraw(&run->survey, parent->scratch.path);
    for (struct asb_run *above = parent; above; above = above->parent)
        above->context.layout = &run->survey.layout;
    return asb_list_add_all(&run->outputs.excluded, &parent->outputs.excluded);
}

/* Only now that the desk's thread is gone can we look at the policy that it last loaded. */
static int follow_reload(struct asb_run *run, const struct asb_order *order,
                         struct asb_error *error)
{
    const struct asb_policy *current = asb_network_policy(run->parent->desk);

    if (!current || current == run->parent->policy)
        return 0;
    run->parent->context.policy = current;
    asb_policy_free(&run->policy);
    return asb_order_policy(order, current, &run->policy, error);
}

int asb_run_open_child(struct asb_run *parent, struct asb_birth *birth, struct asb_run **opened,
                       struct asb_error *error)
{
    int result = become_keeper(opened, false, error);
    struct asb_run *run = *opened;

    if (result < 0)
        return result;
    memcpy(run->id, birth->id, sizeof run->id);
    memcpy(run->parent_head, birth->parent_head, sizeof run->parent_head);
    run->folder = birth->folder;
    run->policy = birth->policy;
    run->plan = birth->plan;
    run->mandate = birth->mandate;
    run->children.family = parent->children.family;
    if (inherit(run, parent) < 0)
        return asb_fail_system(error, ENOMEM, "cannot start a run");
    result = follow_reload(run, &birth->order, error);
    if (result == 0)
        result = asb_authority_complete(run, error);
    if (result == 0)
        result = read_credentials(run, birth->argv.items, error);
    return result < 0 ? result : equip(run, NULL, error);
}

static void discard_unstarted(const struct asb_run *run)
{
    char name[PATH_MAX];

    /* What stays is pruned in time. */
    if (asb_path_join(name, "runs", run->id) < 0 || asb_remove_tree(run->state.fd, name) < 0)
        return;
}

void asb_run_free(struct asb_run **address)
{
    struct asb_run *run = *address;

    if (!run)
        return;
    asb_jail_release(&run->jail);
    asb_app_desk_close(&run->control.apps);
    asb_network_close(&run->desk);
    asb_control_close(run);
    asb_cloud_release(run);
    asb_children_release(&run->children);
    asb_burden_free(&run->burden);
    asb_lock_free(&run->turns);
    asb_credentials_release(&run->credentials);
    asb_nest_release(&run->nest);
    asb_scratch_release(&run->scratch);
    if (run->folder >= 0 && !run->begun)
        discard_unstarted(run);
    asb_buffer_release(&run->pointer);
    asb_list_release(&run->first_command);
    asb_digest_release(&run->digest);
    asb_changes_release(&run->changes);
    asb_receipt_release(&run->receipt);
    asb_snapshot_release(&run->after);
    asb_snapshot_release(&run->before);
    asb_journal_free(&run->journal);
    asb_scrubber_free(&run->scrubber);
    asb_key_free(&run->key);
    asb_outputs_release(&run->outputs);
    asb_authority_release(run);
    asb_survey_release(&run->survey);
    asb_policy_free(&run->policy);
    asb_state_release(&run->state);
    asb_close(&run->outflow.wake);
    asb_close(&run->signals);
    asb_close(&run->folder);
    free(run);
    *address = NULL;
}
