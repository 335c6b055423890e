/* One command of a run, from the firewall's answer to the record of its end. */
#include "run/run.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "broker/proc.h"
#include "decide/firewall.h"
#include "run/admission.h"
#include "run/control_client.h"
#include "run/environment.h"
#include "run/profile.h"
#include "run/supervise.h"
#include "run/toolchains.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

struct execution {
    struct asb_run *run;
    char *const *argv;
    struct asb_service *service; /* or NULL */
    char folder[PATH_MAX];
    struct asb_list environment;
    struct asb_streams streams;
    struct asb_jail_plan plan;
};

static int choose_folder(const struct asb_run *run, char folder[PATH_MAX])
{
    if (run->command_folder)
        return asb_path_join(folder, run->command_folder, "");
    /* With --root the user may stand elsewhere, where the command could do nothing. */
    if (getcwd(folder, PATH_MAX) && asb_path_below(folder, run->place.workspace))
        return 0;
    return asb_path_join(folder, run->place.workspace, "");
}

static int build_environment(struct execution *execution)
{
    struct asb_run *run = execution->run;
    struct asb_list *environment = &execution->environment;
    int result = asb_environment_build(&run->context, run->variables ? run->variables : environ,
                                       run->id, execution->folder, environment);

    if (result == 0)
        result = asb_list_format(environment, ASB_SOCKET_VARIABLE "=%s/" ASB_INNER_SOCKET,
                                 run->scratch.path);
    if (result == 0 && run->control.apps)
        result = asb_list_format(environment, ASB_APPS_VARIABLE "=%s/" ASB_APPS_SOCKET,
                                 run->scratch.path);
    if (result == 0)
        result = asb_network_environment(run->desk, environment);
    return result < 0 ? result : asb_profile_environment(run, environment);
}

static int open_streams(struct execution *execution, struct asb_error *error)
{
    struct asb_streams *streams = &execution->streams;
    struct asb_service *service = execution->service;
    struct asb_flow *flow = &execution->run->outflow;

    if (!service)
        return asb_streams_open(streams, flow, error);
    int result = asb_streams_open_for(streams, flow, &service->input, &service->output, error);
    if (result < 0 || streams->inner[1] >= 0)
        return result;
    streams->inner[1] = fcntl(streams->inner[2], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return streams->inner[1] < 0 ? asb_fail_system(error, errno, "cannot prepare the command") : 0;
}

static int start_jail(struct execution *execution, struct asb_error *error)
{
    struct asb_run *run = execution->run;
    const struct asb_streams *streams = &execution->streams;
    struct asb_service *service = execution->service;
    char *const *program = service && service->program ? service->program : execution->argv;
    int result = open_streams(execution, error);

    if (result < 0)
        return result;
    result = choose_folder(run, execution->folder);
    /* A sub-agent's command is the sandbox's choice, and opens nothing up. */
    if (result == 0 && !run->parent)
        result = asb_toolchains_add_program(&run->survey, program[0]);
    if (result == 0)
        result = build_environment(execution);
    if (result < 0)
        return asb_fail_system(error, result, "cannot prepare the command");

    execution->plan = (struct asb_jail_plan){
        .broker =
            {
                .context = run->context,
                .journal = run->journal,
                .account = run->mandate.account,
                .line = run->line,
                .turns = run->turns,
                .jail = ++run->commands,
                .claims = run->scratch.claims,
                .desk = asb_network_channel(run->desk),
                .terminal = streams->terminal.slave,
                .caches = asb_toolchain_caches(),
                .namespaces = run->namespaces,
                .host_root = -1,
                .serves = service != NULL,
                .app = run->app,
                .reads = asb_read_path_choose(run),
            },
        .exposures = &run->survey.exposures,
        .nest = &run->nest,
        .landlock = run->landlock,
        .argv = program,
        .environment = execution->environment.items,
        .folder = execution->folder,
        .streams = {streams->inner[0], streams->inner[1], streams->inner[2]},
        .foreground = streams->terminal.attached,
        .signal_mask = run->signal_mask,
        .spent = run->spent,
        .burden = run->burden,
    };
    struct asb_broker_setup *broker = &execution->plan.broker;
    for (const struct asb_run *each = run; each; each = each->parent)
        broker->run_folders[broker->run_count++] = each->folder;
    return asb_jail_spawn(&execution->plan, &run->jail, error);
}

static int make_ready(struct execution *execution, struct asb_error *error)
{
    struct asb_run *run = execution->run;
    int result = start_jail(execution, error);

    if (result == 0 && run->signals < 0)
        result = asb_run_prepare(run, error);
    if (result == 0)
        result = asb_profile_furnish(run, execution->environment.items, error);
    if (result == 0)
        result = asb_jail_await_shape(&execution->plan, &run->jail, error);
    if (result < 0)
        return result;
    if (run->begun && run->namespaces != run->jail.namespaces)
        return asb_fail(error, EPERM, "cannot make the namespaces that this run started with");
    run->namespaces = run->jail.namespaces;
    result = asb_read_path_settle(run, execution->plan.broker.reads, error);

    /* The warden has Landlock and seccomp yet to set up, which takes about as long as this. */
    if (result == 0 && !run->begun)
        result = asb_run_sign_opening(run, execution->argv, error);
    if (result == 0)
        result = asb_streams_start_output(&execution->streams, error);
    if (result == 0)
        result = asb_jail_await_ready(&run->jail, error);
    return result < 0 || run->begun ? result : asb_run_publish(run, error);
}

static int record(const struct execution *execution, struct asb_event *event,
                  struct asb_error *error)
{
    struct asb_journal *journal = execution->run->journal;

    event->jail = execution->plan.broker.jail;
    return asb_journal_append(journal, event) < 0 ? asb_journal_status(journal, error) : 0;
}

static void point_at(const struct execution *execution, const struct asb_firewall_answer *answer)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer scrubbed = {0};
    struct asb_run *run = execution->run;

    for (char *const *word = execution->argv; *word; word++) {
        asb_buffer_format(&text, "%s ", *word);
        /* A secret must not be shown, and taking it out would move the offending words. */
        if (asb_scrub_word(run->scrubber, word == execution->argv ? NULL : word[-1], *word,
                           &scrubbed) > 0)
            return;
    }
    if (asb_buffer_status(&text) == 0 && text.length > 0)
        asb_firewall_point(&run->pointer, "    ", text.data, text.length - 1, answer);
}

static int refuse(const struct execution *execution, struct asb_event event,
                  struct asb_error *error)
{
    struct asb_error reason = *error;

    event.type = ASB_EVENT_COMMAND_START;
    event.detail = reason.message;
    event.imposed = true;
    /* The closing lines tell it. */
    error->message[0] = '\0';
    return record(execution, &event, error) < 0 ? ASB_EXIT_CANNOT_START : ASB_EXIT_CANNOT_RUN;
}

static int record_origin(const struct execution *execution, struct asb_error *error)
{
    const struct asb_service *service = execution->service;

    if (!service || !service->program)
        return 0;
    struct asb_event event = {
        .type = ASB_EVENT_NET_NOTICE, .target = service->program[0], .detail = service->origin};
    return record(execution, &event, error) < 0 ? ASB_EXIT_CANNOT_START : 0;
}

/* Returns 0 if the command may start, or else the exit code. */
static int admit(const struct execution *execution, struct asb_error *error)
{
    struct asb_run *run = execution->run;
    struct asb_firewall_answer answer;
    char fault[PATH_MAX];
    struct asb_event event = {
        .target = fault,
        .jail = execution->plan.broker.jail,
        .pid = run->jail.command,
        .argv = (const char *const *)execution->argv,
    };
    int result =
        asb_admission_check(run, execution->folder, event.argv, &event.decision, fault, error);

    if (result < 0)
        return result == -EACCES ? refuse(execution, event, error) : ASB_EXIT_CANNOT_START;
    if (asb_enforce_command(&run->enforcer, execution->folder, &event, &answer) < 0 &&
        asb_journal_status(run->journal, error) < 0)
        return ASB_EXIT_CANNOT_START;
    /* A person is asked when the broker meets the action itself. */
    if (asb_decision_permits(&answer.decision) || asb_decision_holds(&answer.decision))
        return record_origin(execution, error);
    asb_contain(run, &answer.decision, event.index, NULL);
    point_at(execution, &answer);
    return ASB_EXIT_CANNOT_RUN;
}

static int exit_code_of(const struct execution *execution, const struct asb_message *outcome,
                        struct asb_error *error)
{
    const struct asb_run *run = execution->run;

    /* The closing lines say why. */
    if (run->restraint.stopped)
        return ASB_EXIT_LIMIT;
    if (outcome->kind == ASB_MESSAGE_FAILED) {
        *error = outcome->error;
        asb_fail_within(error, -EIO, "the run was stopped");
        return ASB_EXIT_CANNOT_START;
    }
    if (asb_flow_is_over(&run->outflow)) {
        struct asb_event event = asb_limit_event(&run->policy->limits[ASB_LIMIT_OUTPUT_BYTES],
                                                 "the rest of the output was dropped");

        return record(execution, &event, error) < 0 ? ASB_EXIT_CANNOT_START : ASB_EXIT_LIMIT;
    }
    if (outcome->kind == ASB_MESSAGE_LIMIT)
        return ASB_EXIT_LIMIT;
    if (outcome->kind == ASB_MESSAGE_ENDED && WIFSIGNALED(outcome->value) && execution->service &&
        execution->service->parting)
        return 0;
    if (outcome->kind == ASB_MESSAGE_NOT_STARTED && outcome->value == ENOENT) {
        asb_fail(error, ENOENT, "%s: command not found", execution->argv[0]);
        return ASB_EXIT_NOT_FOUND;
    }
    if (outcome->kind == ASB_MESSAGE_NOT_STARTED) {
        asb_fail_system(error, outcome->value, "cannot run %s", execution->argv[0]);
        return ASB_EXIT_CANNOT_RUN;
    }
    return WIFEXITED(outcome->value) ? WEXITSTATUS(outcome->value) : 128 + WTERMSIG(outcome->value);
}

/* A command that lost its output must not pass for a success. */
static int check_output(const struct asb_relay *relay, int exit_code, struct asb_error *error)
{
    const char *warning = relay->scrub ? asb_scrub_warning(relay->scrub) : NULL;

    if (error->message[0] != '\0')
        return exit_code;
    if (warning)
        asb_fail(error, E2BIG, "%s", warning);
    if (relay->failure == 0)
        return exit_code;
    asb_fail_system(error, relay->failure, "cannot write the command's output");
    return exit_code == 0 ? ASB_EXIT_CANNOT_START : exit_code;
}

static int record_end(struct execution *execution, int exit_code, struct asb_error *error)
{
    struct asb_relay *out = &execution->streams.relays[ASB_RELAY_OUT];
    struct asb_relay *err = &execution->streams.relays[ASB_RELAY_ERR];
    char hashes[2][ASB_SHA256_HEX_SIZE];

    if (execution->service) {
        out->hash = execution->service->hash;
        out->bytes = execution->service->bytes;
    }
    asb_sha256_finish_hex(&out->hash, hashes[0]);
    asb_sha256_finish_hex(&err->hash, hashes[1]);
    struct asb_event event = {
        .type = ASB_EVENT_COMMAND_END,
        .target = execution->argv[0],
        .pid = execution->run->jail.command,
        .exit_code = check_output(err, check_output(out, exit_code, error), error),
        .out = {hashes[0], out->bytes},
        .err = {hashes[1], err->bytes},
    };
    return record(execution, &event, error) < 0 ? ASB_EXIT_CANNOT_START : event.exit_code;
}

/* The user's shell may have left us children of its own, but those are under no filter of ours. */
static int end_orphan(void *found, pid_t child)
{
    struct asb_proc_text ours;
    struct asb_proc_text theirs;

    if (asb_proc_read(getpid(), "status", &ours) == 0 &&
        asb_proc_read(child, "status", &theirs) == 0 &&
        asb_proc_field(&theirs, "Seccomp_filters", 10) >
            asb_proc_field(&ours, "Seccomp_filters", 10)) {
        kill(child, SIGKILL);
        waitpid(child, NULL, __WALL);
        *(bool *)found = true;
    }
    return 0;
}

/* If the warden was killed, the kernel has signalled its processes, and they are now ours. */
static void end_orphans(void)
{
    for (bool found = true; found;) {
        found = false;
        asb_proc_each_child(getpid(), end_orphan, &found);
    }
}

static int supervise(struct execution *execution, struct asb_error *error)
{
    struct asb_run *run = execution->run;
    int64_t wall_ms =
        execution->service ? 0 : (int64_t)run->policy->limits[ASB_LIMIT_WALL_SECONDS].value * 1000;
    struct asb_supervision supervision = {
        .run = run,
        .jail = &run->jail,
        .streams = &execution->streams,
        .output = &run->outflow,
        .signals = run->signals,
        .wall_ms = wall_ms > run->spent.wall_ms ? wall_ms - run->spent.wall_ms : wall_ms != 0,
        .service = execution->service,
    };
    struct asb_message outcome;

    if (asb_streams_start_input(&execution->streams, error) < 0)
        return ASB_EXIT_CANNOT_START;
    run->environment = &execution->environment;
    asb_supervise(&supervision, &outcome);
    run->environment = NULL;
    asb_profile_save(run);
    asb_children_end(run);
    if (outcome.kind == ASB_MESSAGE_FAILED) {
        asb_jail_release(&run->jail);
        end_orphans();
    } else {
        run->spent = outcome.spent;
    }
    return record_end(execution, exit_code_of(execution, &outcome, error), error);
}

static int execute(struct asb_run *run, char *const *argv, struct asb_service *service,
                   struct asb_error *error)
{
    struct execution execution = {.run = run, .argv = argv, .service = service};
    int exit_code = ASB_EXIT_CANNOT_START;

    /* A warden takes a while to exit, so nobody waits for it until they must. */
    asb_jail_release(&run->jail);
    if (make_ready(&execution, error) == 0) {
        error->message[0] = '\0';
        run->enforcer.context.serving = service != NULL;
        exit_code = admit(&execution, error);
        run->enforcer.context.serving = false;
    }
    if (exit_code == 0)
        exit_code = supervise(&execution, error);
    else
        asb_jail_release(&run->jail);
    asb_streams_release(&execution.streams);
    asb_list_release(&execution.environment);
    return exit_code;
}

int asb_run_command(struct asb_run *run, char *const *argv, struct asb_error *error)
{
    return execute(run, argv, NULL, error);
}

int asb_run_rehearse(struct asb_run *run, char *const *argv, struct asb_error *error)
{
    struct execution execution = {.run = run, .argv = argv};
    int result = make_ready(&execution, error);

    asb_jail_release(&run->jail);
    asb_streams_release(&execution.streams);
    asb_list_release(&execution.environment);
    run->commands = 0;
    return result;
}

int asb_run_serve(struct asb_run *run, char *const *argv, struct asb_service *service,
                  struct asb_error *error)
{
    run->outflow.limit = 0;
    return execute(run, argv, service, error);
}

int asb_run_front(struct asb_run *run, struct asb_service *service, struct asb_error *error)
{
    ASB_AUTO(asb_streams_release) struct asb_streams streams;
    struct asb_supervision supervision = {run,           &run->jail,   &streams,
                                          &run->outflow, run->signals, .service = service};
    struct asb_message outcome;

    if (asb_streams_open_for(&streams, &run->outflow, &service->input, &service->output, error) <
            0 ||
        asb_streams_start_output(&streams, error) < 0 ||
        asb_streams_start_input(&streams, error) < 0)
        return ASB_EXIT_CANNOT_START;
    asb_supervise(&supervision, &outcome);
    return run->restraint.stopped ? ASB_EXIT_LIMIT : 0;
}
