#include "learn/needs.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "decide/firewall.h"
#include "decide/firewall_rules.h"

#include <string.h>

/* As in the broker: the most words that interpreters put before a script. */
enum {
    MAX_INTERPRETER_WORDS = 10
};

struct replay {
    struct asb_layout layout;
    char git_common[PATH_MAX];
    const struct asb_event *event;
    asb_need_visitor *visit;
    void *context;
    int result;
};

static void offer(struct replay *replay, struct asb_need *need, bool is_subject)
{
    const struct asb_decision *decision = &replay->event->decision;

    need->layout = &replay->layout;
    need->event = replay->event;
    need->refusal = is_subject && decision->verdict == ASB_VERDICT_DENY ? decision : NULL;
    need->stopped = !asb_decision_permits(decision);
    if (replay->result == 0)
        replay->result = replay->visit(replay->context, need);
}

/* A linked worktree's repository is recorded by its place on the host, but judged as ".git". */
static void notice_worktree(struct replay *replay, const char *path)
{
    const char *found = strstr(path, ".git/worktrees/");

    if (!found || replay->layout.git_common || replay->event->type == ASB_EVENT_COMMAND_START ||
        asb_path_below(path, replay->layout.workspace) ||
        !asb_decision_permits(&replay->event->decision))
        return;
    memcpy(replay->git_common, path, (size_t)(found - path) + strlen(".git"));
    replay->layout.git_common = replay->git_common;
}

static void offer_file(struct replay *replay, struct asb_need need, const char *name)
{
    const struct asb_layout *layout = &replay->layout;
    char path[PATH_MAX];
    char in_git[PATH_MAX];

    /* The broker could not have opened it either. */
    if (asb_path_join(path, layout->workspace, name) < 0)
        return;
    asb_path_normalise(path);
    notice_worktree(replay, path);
    const char *rest = layout->git_common ? asb_path_below(path, layout->git_common) : NULL;
    need.path = path;
    need.relative = rest && asb_path_join(in_git, ".git", rest) == 0
                        ? in_git
                        : asb_path_below(path, layout->workspace);
    offer(replay, &need, !need.implied && strcmp(name, replay->event->target) == 0);
}

static void offer_write(struct replay *replay, const struct asb_event *event)
{
    static const char *const on_folders[] = {"mkdir", "rmdir", NULL};
    struct asb_need need = {ASB_ACTION_FILE_WRITE};

    if ((event->operation && asb_text_among(event->operation, on_folders)) ||
        strcmp(event->target, ".") == 0)
        need.facts = ASB_FACT_FOLDER;
    offer_file(replay, need, event->target);
    if (!event->source)
        return;
    offer_file(replay, (struct asb_need){ASB_ACTION_FILE_READ, .implied = true}, event->source);
    offer_file(replay, (struct asb_need){ASB_ACTION_FILE_WRITE, .implied = true}, event->source);
}

/* So that runs in different checkouts name their programs alike. */
static const char *portable(const struct replay *replay, const char *program, char room[PATH_MAX])
{
    const char *rest = program[0] == '/' ? asb_path_below(program, replay->layout.workspace) : NULL;

    return rest && asb_path_join(room, ".", rest) == 0 ? room : program;
}

/* Whether the firewall's objection was to these words. It may have cut them short. */
static bool is_offender(const char *target, const char *const *argv)
{
    for (; *argv; argv++) {
        size_t known = strcspn(*argv, ASB_UNKNOWN_TEXT);

        if (strncmp(target, *argv, known) != 0)
            return false;
        if ((*argv)[known] != '\0')
            return true;
        target += known + (target[known] == ' ');
    }
    return target[0] == '\0';
}

static void on_command(void *context, const struct asb_shell_command *command)
{
    struct replay *replay = context;
    char room[PATH_MAX];
    size_t count = 1;

    while (command->argv[count])
        count++;
    ASB_AUTO_FREE const char **argv = calloc(count + 1, sizeof *argv);
    if (!argv) {
        replay->result = -ENOMEM;
        return;
    }
    memcpy(argv, command->argv, count * sizeof *argv);
    argv[0] = portable(replay, argv[0], room);

    struct asb_shell_command entry = {argv, command->traits, command->span, command->transparent};
    offer(replay, &(struct asb_need){ASB_ACTION_PROCESS_EXEC, .argv = argv, .entry = &entry},
          is_offender(replay->event->target, command->argv));
}

static bool on_file(void *context, const struct asb_shell_file *file)
{
    struct asb_shell_file part = *file;

    part.use = file->use & ~(ASB_USE_READ | ASB_USE_LIST);
    if (file->use & ASB_USE_WRITE)
        offer_file(context, (struct asb_need){ASB_ACTION_FILE_WRITE, .evident = &part},
                   file->location.path);
    part.use = file->use & ~(ASB_USE_WRITE | ASB_USE_DISPLACE);
    if (file->use & (ASB_USE_READ | ASB_USE_LIST))
        offer_file(context, (struct asb_need){ASB_ACTION_FILE_READ, .evident = &part},
                   file->location.path);
    return false;
}

static void offer_entry(struct replay *replay, const struct asb_event *event)
{
    const struct asb_layout *layout = &replay->layout;
    char folder[PATH_MAX];
    bool below = event->source && asb_path_join(folder, layout->workspace, event->source) == 0;
    struct asb_shell_observer observer = {
        replay,
        on_command,
        on_file,
        NULL,
        layout->workspace,
        layout->home,
        below ? folder : layout->workspace,
    };

    asb_shell_analyse_argv(&observer, event->argv);
    offer(replay, &(struct asb_need){ASB_ACTION_PROCESS_EXEC, .argv = event->argv, .whole = true},
          true);
}

static void offer_exec(struct replay *replay, const struct asb_event *event)
{
    struct asb_need need = {ASB_ACTION_PROCESS_EXEC, .argv = event->argv};
    const char *name = asb_path_name(event->target);
    char path[PATH_MAX];
    char room[PATH_MAX];

    /* A script's own words come after those of its interpreter. */
    for (size_t i = 0; event->argv[i] && i <= MAX_INTERPRETER_WORDS; i++) {
        if (strcmp(asb_path_name(event->argv[i]), name) == 0) {
            need.argv = event->argv + i;
            break;
        }
    }
    if (asb_path_join(path, replay->layout.workspace, event->target) < 0)
        return;
    need.real = portable(replay, path, room);
    offer(replay, &need, true);
    /* A tool's command gives only a name, to be looked for in PATH. */
    if (event->pid != 0 || strchr(event->target, '/'))
        offer_file(replay, (struct asb_need){ASB_ACTION_FILE_READ, .implied = true}, event->target);
}

static int on_event(void *context, const struct asb_event *event)
{
    struct replay *replay = context;
    bool has_words = event->argv && event->argv[0];

    replay->event = event;
    if (event->type == ASB_EVENT_COMMAND_START && has_words)
        offer_entry(replay, event);
    else if (event->type == ASB_EVENT_PROCESS_EXEC && has_words)
        offer_exec(replay, event);
    else if (event->type == ASB_EVENT_FILE_READ)
        offer_file(replay, (struct asb_need){ASB_ACTION_FILE_READ}, event->target);
    else if (event->type == ASB_EVENT_FILE_WRITE)
        offer_write(replay, event);
    else if (event->type == ASB_EVENT_NET_CONNECT)
        offer(replay, &(struct asb_need){ASB_ACTION_NET_CONNECT}, true);
    else if (event->type == ASB_EVENT_NET_LOOKUP)
        offer(replay, &(struct asb_need){ASB_ACTION_NET_LOOKUP}, true);
    else if (event->type == ASB_EVENT_HTTP_REQUEST)
        offer(replay, &(struct asb_need){ASB_ACTION_HTTP_REQUEST}, true);
    else if (event->type == ASB_EVENT_HOST_CONTROL)
        offer(replay, &(struct asb_need){ASB_ACTION_HOST_CONTROL}, true);
    return replay->result;
}

int asb_needs_each(struct asb_record *record, const char *home, asb_need_visitor *visit,
                   void *context, struct asb_error *error)
{
    const char *recorded = record->run.workspace;
    char workspace[PATH_MAX];
    struct replay replay = {{workspace, home}, .visit = visit, .context = context};

    if (!recorded || recorded[0] != '/' || asb_path_join(workspace, recorded, "") < 0)
        return asb_fail(error, EINVAL, "run %s had no workspace", record->run.id);
    asb_path_normalise(workspace);
    int result = asb_record_read(record, on_event, &replay, error);
    if (replay.result < 0)
        return asb_fail_system(error, replay.result, "cannot go through run %s", record->run.id);
    return result;
}

static struct asb_decision decide_program(const struct asb_context *context,
                                          const struct asb_need *need)
{
    struct asb_action action = {need->kind, need->argv[0], need->argv + 1};
    struct asb_decision decision = asb_decide(context, &action);

    if (decision.verdict == ASB_VERDICT_ALLOW || decision.pattern)
        return decision;
    action.target = need->real;
    return asb_decide(context, &action);
}

struct asb_action asb_need_action(const struct asb_need *need)
{
    const struct asb_event *event = need->event;

    if (need->path)
        return (struct asb_action){need->kind, need->path, .facts = need->facts};
    return (struct asb_action){
        need->kind,
        event->target,
        .facts = event->decision.facts & (ASB_FACT_OWN | ASB_FACT_HOST_ADDRESS),
        .method = event->method,
        .program = event->program,
        .program_sha256 = event->program_sha256,
        .address = event->address,
        .protocol = event->protocol,
    };
}

struct asb_decision asb_need_decide(const struct asb_policy *policy, const struct asb_need *need)
{
    struct asb_context context = {policy, need->layout};
    struct asb_action action = asb_need_action(need);
    struct asb_firewall_answer answer;
    bool unsure;

    if (need->whole) {
        asb_firewall_argv(&context, need->layout->workspace, need->argv, &answer);
        return answer.decision;
    }
    if (need->entry)
        return asb_firewall_command(&context, need->entry, &unsure);
    if (need->argv)
        return decide_program(&context, need);
    if (!need->evident)
        return asb_decide(&context, &action);

    struct asb_decision decision = asb_firewall_file(&context, need->evident, &action.kind);
    if (decision.finding == ASB_FINDING_NONE)
        decision.verdict = ASB_VERDICT_ALLOW;
    return decision;
}
