/* The keeper of a conversation: an unconfined run, and a loop that answers its hooks. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "hook/carryover.h"
#include "hook/conversation.h"

#include <string.h>
#include <sys/signalfd.h>

enum {
    /* A user may come back to the agent's question much later, and the call must be recorded. */
    ASKING_MS = 24 * 3600 * 1000,
};

struct keeper {
    struct asb_counter counter; /* first, since a caller leads only to this */
    const struct asb_conversation *conversation;
    struct asb_run *run;
    int file;
    struct asb_carryover kept;
    char earlier[ASB_RUN_ID_SIZE];
    struct asb_list own;
    int64_t used; /* when a hook last called */
    bool ended;
};

static void serve_end(struct asb_run *run, struct asb_caller *caller)
{
    (void)run;
    ((struct keeper *)caller->counter)->ended = true;
    asb_caller_answer(caller);
}

static const struct asb_request_row requests[] = {
    {ASB_TOOL_BEFORE, asb_serve_tool_before},
    {ASB_TOOL_AFTER, asb_serve_tool_after},
    {ASB_CONVERSATION_END, serve_end},
    {0},
};

static bool is_user(const struct asb_run *run, const struct ucred *peer)
{
    (void)run;
    return peer->uid == geteuid();
}

/* Adds the entry itself, and not what it may lead to: anyone can leave a link in /tmp. */
static int add_entry(struct asb_list *list, const char *folder, const char *name)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    int result = asb_path_join(path, realpath(folder, real) ? real : folder, name);

    if (result < 0)
        return result;
    asb_path_normalise(path);
    return asb_list_has(list, path) ? 0 : asb_list_add(list, path);
}

/* Adds the entry both by its name and, if a link leads elsewhere, by its real one. */
static int add_names(struct asb_list *list, const char *folder, const char *name)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    int result = add_entry(list, folder, name) ?: asb_path_join(path, folder, name);

    return result == 0 && realpath(path, real) && !asb_list_has(list, real)
               ? asb_list_add(list, real)
               : result;
}

/* The event's own `cwd` will not do, since the model can move it. NULL for our current folder. */
static const char *project_of(const struct asb_hook_event *event)
{
    const char *variable = event->agent->project_variable;

    return event->project ? event->project : variable ? getenv(variable) : NULL;
}

/* Whatever the policy allows, no tool may change what makes an agent call us, nor what it calls. */
static int seal_settings(struct asb_run *run, const char *project)
{
    struct asb_list *sealed = &run->survey.layout.sealed;
    char start[PATH_MAX];
    char program[PATH_MAX];
    int result = realpath("/proc/self/exe", program) ? asb_list_add(sealed, program) : 0;

    if (!realpath(project ? project : ".", start))
        stpcpy(start, run->place.workspace);
    if (result == 0)
        result = add_names(sealed, run->place.workspace, ASB_POLICY_FILE);
    for (enum asb_agent_id id = 0; result == 0 && id < ASB_AGENT_COUNT; id++) {
        const struct asb_agent *agent = asb_agent(id);
        char folders[3][PATH_MAX];

        result = asb_path_join(folders[0], run->place.workspace, agent->folder);
        if (result == 0)
            result = asb_agent_user_folder(agent, run->place.home, folders[1]);
        if (result == 0)
            result = asb_path_join(folders[2], start, agent->folder);
        for (size_t i = 0; result == 0 && i < ASB_COUNT(folders); i++)
            for (const char *const *name = agent->settings; result == 0 && *name; name++)
                result = add_names(sealed, folders[i], *name);
    }
    return result;
}

/* The model is told to read and write there: plans, memories, and output that was too long. */
static int find_own_folders(struct keeper *keeper)
{
    const struct asb_hook_event *event = keeper->conversation->event;
    const struct asb_agent *agent = event->agent;
    char folder[PATH_MAX];
    char path[PATH_MAX];
    int result = asb_agent_user_folder(agent, keeper->run->place.home, folder);

    if (result == 0 && agent->notes)
        result = add_entry(&keeper->own, folder, agent->notes);
    if (result < 0 || agent->id != ASB_AGENT_CLAUDE)
        return result;
    if (event->transcript && asb_path_join(path, "/", event->transcript) == 0 &&
        asb_path_join(folder, folder, "projects") == 0) {
        asb_path_normalise(path);
        asb_path_cut(path);
        const char *project = asb_path_below(path, folder);

        result = project && project[0] ? add_entry(&keeper->own, folder, project) : 0;
    }
    snprintf(path, sizeof path, "claude-%u", geteuid());
    return result < 0 ? result : add_entry(&keeper->own, "/tmp", path);
}

static int choose_workspace(const struct keeper *keeper, struct asb_run_request *request,
                            struct asb_place *place, struct asb_error *error)
{
    const char *project = project_of(keeper->conversation->event);
    ASB_AUTO_FREE char *start = getcwd(NULL, 0);

    if (keeper->kept.workspace[0])
        request->root = keeper->kept.workspace;
    if (request->root || !project)
        return 0;
    if (chdir(project) < 0)
        return asb_fail_system(error, errno, "cannot enter the project %s", project);
    int result = asb_workspace_locate(NULL, place, error);

    request->root = place->workspace;
    /* The names in our options start there. */
    if (result == 0 && start && chdir(start) < 0)
        return asb_fail_system(error, errno, "cannot return to %s", start);
    return result;
}

static int open_run(struct keeper *keeper, struct asb_error *error)
{
    struct asb_run_request request = keeper->conversation->request;
    struct asb_place place;
    int result = asb_carryover_read(keeper->file, &keeper->kept, error);

    if (result == 0 && keeper->kept.stopped.message[0])
        return asb_fail(error, ECANCELED, "%s; start a new conversation",
                        keeper->kept.stopped.message);
    if (result == 0)
        result = choose_workspace(keeper, &request, &place, error);
    request.unconfined = true;
    if (result == 0)
        result = asb_run_open(&request, &keeper->run, error);
    if (result < 0)
        return result;
    stpcpy(keeper->earlier, keeper->kept.run);
    result = asb_carryover_adopt(keeper->file, &keeper->kept, keeper->run, request.plan, error);
    keeper->run->continues = result > 0 ? keeper->earlier : NULL;
    return result < 0 ? result : 0;
}

static int begin(struct keeper *keeper, struct asb_error *error)
{
    const struct asb_conversation *conversation = keeper->conversation;
    char *argv[] = {(char *)conversation->event->agent->name, conversation->event->conversation,
                    NULL};
    int result = open_run(keeper, error);
    struct asb_run *run = keeper->run;

    if (result < 0)
        return result;
    if (seal_settings(run, project_of(conversation->event)) < 0 || find_own_folders(keeper) < 0 ||
        chdir("/") < 0)
        return asb_fail(error, ENAMETOOLONG, "cannot tell where the agents keep their settings");
    run->tools.gate = (struct asb_tool_gate){.own = &keeper->own, .since = keeper->kept.since};
    result = asb_run_attend(run, argv, error);
    if (result < 0)
        return result;
    unlinkat(conversation->folder, conversation->socket, 0);
    result = asb_carryover_write(keeper->file, &keeper->kept, run);
    if (result == 0)
        result =
            asb_counter_open(run, &keeper->counter, conversation->folder, conversation->socket);
    return result < 0 ? asb_fail_system(error, result, "cannot write in %s", run->state.path) : 0;
}

/* No hook hears an answer before what follows from it would outlast a crash. */
static void answer_hooks(struct keeper *keeper)
{
    struct asb_run *run = keeper->run;
    struct asb_counter *counter = &keeper->counter;

    asb_control_drain(run);
    if (run->restraint.stopped)
        keeper->kept.stopped = run->restraint.reason;
    int result = asb_carryover_write(keeper->file, &keeper->kept, run);
    for (size_t i = 0; result < 0 && i < counter->count; i++)
        if (counter->callers[i]->answered)
            asb_caller_refuse(counter->callers[i], "cannot write in %s: %s", run->state.path,
                              strerror(-result));
    if (counter->count > 0)
        keeper->used = asb_clock_ms(CLOCK_MONOTONIC);
    asb_counter_flush(run, counter);
    asb_control_flush(run);
}

static bool is_told_to_end(int signals)
{
    struct signalfd_siginfo signal;

    return read(signals, &signal, sizeof signal) > 0 &&
           (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT ||
            signal.ssi_signo == SIGHUP);
}

static void serve(struct keeper *keeper)
{
    struct asb_run *run = keeper->run;
    struct asb_error ignored;

    keeper->used = asb_clock_ms(CLOCK_MONOTONIC);
    while (!keeper->ended && !run->restraint.stopped &&
           asb_journal_status(run->journal, &ignored) == 0) {
        struct pollfd sources[1 + ASB_WATCHES_MAX] = {{run->signals, POLLIN}};
        bool busy = keeper->counter.count > 0 || run->holds.count > 0;
        int64_t now = asb_clock_ms(CLOCK_MONOTONIC);

        keeper->used = busy ? now : keeper->used;
        int64_t deadline =
            keeper->used + (run->tools.asking ? ASKING_MS : keeper->conversation->idle_ms);
        if (now >= deadline)
            return;
        size_t count = asb_watches_gather(&run->watches, sources + 1, &deadline);
        int64_t left = deadline < now ? 0 : deadline - now;

        if (poll(sources, 1 + count, left > INT32_MAX ? INT32_MAX : (int)left) < 0)
            continue;
        asb_watches_serve(&run->watches, sources + 1, run);
        keeper->ended |= sources[0].revents && is_told_to_end(run->signals);
        answer_hooks(keeper);
    }
}

void asb_conversation_keep(const struct asb_conversation *conversation, int file, int report)
{
    struct keeper keeper = {{requests, is_user}, conversation, .file = file};
    struct asb_error error;
    struct asb_error ignored;
    int result = begin(&keeper, &error);
    int exit_code = result == -EACCES ? ASB_EXIT_CANNOT_RUN
                    : result < 0      ? ASB_EXIT_CANNOT_START
                                      : 0;

    if (result == 0) {
        asb_close(&report);
        serve(&keeper);
        unlinkat(conversation->folder, conversation->socket, 0);
        asb_counter_close(keeper.run, &keeper.counter);
        exit_code = keeper.run->restraint.stopped ? ASB_EXIT_LIMIT : 0;
    }
    /* Nobody is left to tell of a failure, after which the run verifies as incomplete. */
    if (keeper.run && keeper.run->begun && asb_run_close(keeper.run, &exit_code, &ignored) == 0)
        asb_carryover_prune(conversation->folder);
    asb_run_free(&keeper.run);
    asb_list_release(&keeper.own);
    if (result < 0 && asb_write_all(report, error.message, strlen(error.message)) < 0)
        return;
}
