/* A run: one policy, one workspace, one ledger, and the commands that are executed under them. */
#pragma once

#include "jail/jail.h"
#include "ledger/receipt.h"
#include "ledger/store.h"
#include "report/digest.h"
#include "run/admission.h"
#include "run/approval.h"
#include "run/approval_prompt.h"
#include "run/children.h"
#include "run/cloud.h"
#include "run/contain.h"
#include "run/control.h"
#include "run/controls.h"
#include "run/mandate.h"
#include "run/network.h"
#include "run/outputs.h"
#include "run/read_path.h"
#include "run/relay.h"
#include "run/scratch.h"
#include "run/streams.h"
#include "run/survey.h"
#include "run/tool_requests.h"

/* The exit codes of a run that are not its command's. */
enum {
    ASB_EXIT_FINDING = 123,
    ASB_EXIT_LIMIT = 124,
    ASB_EXIT_CANNOT_START = 125,
    ASB_EXIT_CANNOT_RUN = 126,
    ASB_EXIT_NOT_FOUND = 127,
};

/* Any string may be NULL. */
struct asb_run_request {
    const char *root;
    struct asb_policy_request policy; /* the run fills in the workspace, home and state */
    const char *outputs[ASB_OUTPUT_COUNT];
    struct asb_mandate_request mandate;
    const char *plan;
    const struct asb_buffer *plan_text; /* if not NULL, `plan` only names it */
    const struct asb_list *tokens;      /* approvals of the whole run */
    char *const *command;               /* the first, if it is known */
    struct asb_cloud_request cloud;
    const struct asb_app *app; /* what it runs, whose data `root` is: absolute, without links */
    struct asb_key *key;       /* one that is loaded already, for the run to take over */
    /* It will start no command, and only judge what it is told of: see asb_run_attend(). */
    bool unconfined;
};

struct asb_run {
    /* The run that started this one, as it was when this keeper was forked; else NULL. */
    struct asb_run *parent;
    char parent_head[ASB_SHA256_HEX_SIZE];
    char *const *variables;    /* that its `exec` had; NULL for this process's own */
    const struct asb_app *app; /* or NULL */
    struct asb_place place;
    struct asb_state state;
    struct asb_policy_request policy_request; /* what it points to must outlast the run */
    struct asb_policy *policy;
    struct asb_survey survey;
    struct asb_mandate mandate;
    const char *grant_file; /* as named, for the record of a refusal */
    struct asb_plan *plan;
    struct asb_plan_verdict plan_verdict;
    struct asb_keyring approvers;
    struct asb_buffer tokens;
    struct asb_context context;
    struct asb_enforcer enforcer; /* of that context */
    struct asb_outputs outputs;
    struct asb_key *key;
    struct asb_scrubber *scrubber;
    const char *continues; /* the run whose history this one starts with; or NULL */
    int landlock;
    struct asb_read_path read_path;
    struct asb_nest nest;
    struct asb_jail jail; /* of the latest command */

    char id[ASB_RUN_ID_SIZE];
    int folder;
    struct asb_scratch scratch;
    struct asb_journal *journal;
    struct asb_snapshot *before;
    struct asb_snapshot *after;
    struct asb_receipt receipt;
    struct asb_list first_command;
    struct asb_controls controls;
    bool begun;    /* run.start is recorded, so the run must be closed */
    bool barred;   /* it will only record its refusal, and has no credentials or network */
    bool approved; /* as a whole, which only a run of the library can be */
    bool unconfined;
    bool namespaces; /* are worth trying */

    void (*progress)(int percent); /* of a snapshot; may be NULL */
    int signals;
    sigset_t signal_mask; /* the user's */
    struct asb_flow outflow;
    struct asb_spent spent;
    const char *command_folder; /* where the next command starts; NULL for the current folder */
    int commands;
    bool cancelled; /* the one that runs is to be killed, and the run go on */

    struct asb_credentials credentials;
    struct asb_desk *desk;              /* NULL without a network */
    struct asb_streams *streams;        /* while a command runs; else NULL */
    const struct asb_list *environment; /* of that command; likewise */
    struct asb_children children;
    struct asb_burden *burden;
    struct asb_lock *turns; /* of all the brokers under the outermost run */
    struct asb_watches watches;
    struct asb_hotline line;
    struct asb_switchboard control;
    struct asb_restraint restraint;
    struct asb_holds holds;
    struct asb_prompt prompt;
    struct asb_tool_requests tools;
    struct asb_cloud cloud;

    struct asb_buffer pointer; /* lines that point at what the firewall refused, for the user */

    /* Set by asb_run_close(). */
    struct asb_changes changes;
    struct asb_digest digest;
};

/* The run that a decision's `ancestor` names. */
static inline const struct asb_run *asb_run_above(const struct asb_run *run, unsigned ancestor)
{
    for (; ancestor > 0 && run->parent; ancestor--)
        run = run->parent;
    return run;
}

/* Prepares a run. This process becomes its keeper. Free *run even if this fails. */
ASB_MUST_CHECK int asb_run_open(const struct asb_run_request *request, struct asb_run **run,
                                struct asb_error *error);

/* The same in a fork of the keeper of `parent`. It takes over what it needs of both arguments. */
struct asb_birth;
ASB_MUST_CHECK int asb_run_open_child(struct asb_run *parent, struct asb_birth *birth,
                                      struct asb_run **run, struct asb_error *error);

/*
 * Runs a command in the current folder, on this process's standard streams, and returns its exit
 * code or one of those above. `error` is left empty unless there is something to tell the user.
 */
int asb_run_command(struct asb_run *run, char *const *argv, struct asb_error *error);

/* Begins a run, which `argv` describes, with no command: a jail is set up to learn the controls. */
ASB_MUST_CHECK int asb_run_rehearse(struct asb_run *run, char *const *argv,
                                    struct asb_error *error);

/*
 * Begins an unconfined run, which `argv` describes, and takes over its signals. -EACCES if it has
 * begun, but is refused as a command would be. The caller's own loop then serves the watches.
 */
ASB_MUST_CHECK int asb_run_attend(struct asb_run *run, char *const *argv, struct asb_error *error);

/*
 * Seals a run that has begun, and writes its reports. `*exit_code`, that of the last command,
 * becomes that of the run.
 */
ASB_MUST_CHECK int asb_run_close(struct asb_run *run, int *exit_code, struct asb_error *error);

/* Takes the secrets out of the names. If it fails, none is left. */
ASB_MUST_CHECK int asb_run_scrub_changes(const struct asb_run *run, struct asb_changes *changes,
                                         struct asb_error *error);

void asb_run_free(struct asb_run **run);

/* For the first command: records run.start, now that the jail's controls are known. */
ASB_MUST_CHECK int asb_run_begin(struct asb_run *run, char *const *argv, struct asb_error *error);

/* The same in two steps. A run that stops between them has not begun, and leaves nothing. */
ASB_MUST_CHECK int asb_run_sign_opening(struct asb_run *run, char *const *argv,
                                        struct asb_error *error);
ASB_MUST_CHECK int asb_run_publish(struct asb_run *run, struct asb_error *error);

/* For the first command: the work that can be done while its jail is being set up. */
ASB_MUST_CHECK int asb_run_prepare(struct asb_run *run, struct asb_error *error);
