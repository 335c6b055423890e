#include "broker/gate.h"

#include "base/path.h"
#include "base/text.h"
#include "broker/claims.h"
#include "broker/facts.h"
#include "broker/git_config.h"
#include "broker/hard_links.h"
#include "broker/proc.h"
#include "broker/repository.h"
#include "decide/places.h"
#include "decide/rules.h"
#include "workspace/originals.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* How many of a process's ancestors are introduced along with it. */
enum {
    MAX_LINEAGE = 64
};

bool asb_decided_by(const struct asb_decision *decision, const char *rule)
{
    return strcmp(decision->rule, rule) == 0;
}

bool asb_decision_is_private(const struct asb_decision *decision)
{
    return asb_decided_by(decision, ASB_RULE_SCRATCH) || asb_decided_by(decision, ASB_RULE_OWN);
}

static bool is_unlisted(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_DENY && asb_text_starts(decision->rule, "allowed_");
}

/* Of its own processes' files in /proc, the sandbox may write only these. */
static bool is_process_setting(const char *path)
{
    static const char *const names[] = {"comm", "oom_score_adj", "coredump_filter", "mem", NULL};

    return asb_text_among(asb_path_name(path), names);
}

static unsigned facts_for(const struct asb_broker *broker, enum asb_action_kind kind,
                          const struct asb_node *node)
{
    const struct stat *status = &node->status;
    bool input = node->object >= 0 && !S_ISCHR(status->st_mode) &&
                 status->st_ino == broker->input.st_ino && status->st_dev == broker->input.st_dev;

    /*
     * /dev/stdin may open the user's input again, but only to read: the user's shell may be reading
     * its commands from that same pipe.
     */
    if (input)
        return kind == ASB_ACTION_FILE_READ ? node->facts | ASB_FACT_OWN
                                            : node->facts & ~ASB_FACT_OWN;
    /* The policy has had its say on a deleted file that the caller holds open. */
    if (node->held & (kind == ASB_ACTION_FILE_READ ? R_OK : W_OK))
        return node->facts | ASB_FACT_OWN;
    if (kind == ASB_ACTION_FILE_READ)
        return node->facts;
    if (asb_path_process(node->path) != 0 && !is_process_setting(node->path))
        return (node->facts & ~ASB_FACT_OWN) | (node->facts & ASB_FACT_OWN ? ASB_FACT_ROUTINE : 0);
    return node->facts;
}

/* Replaces an allowing decision if the deny or protect list objects to another name of the file. */
static void judge_alias(const struct asb_broker *broker, struct asb_action action,
                        const char *alias, struct asb_decision *decision)
{
    /* What is private to the run has no rules. */
    if (decision->verdict != ASB_VERDICT_ALLOW || asb_decision_is_private(decision))
        return;
    action.target = alias;
    action.facts &= ASB_FACT_FOLDER | ASB_FACT_LINK | ASB_FACT_ROUTINE | ASB_FACT_HARMLESS;
    action.facts |= ASB_FACT_ALIAS;
    struct asb_decision by_alias = asb_decide(&broker->setup.context, &action);
    if (by_alias.verdict == ASB_VERDICT_DENY)
        *decision = by_alias;
}

struct asb_decision asb_gate_judge(const struct asb_broker *broker, enum asb_action_kind kind,
                                   const struct asb_node *node, unsigned facts)
{
    const struct asb_context *context = &broker->setup.context;
    unsigned known = facts_for(broker, kind, node) | (facts & ~ASB_FACT_TEMPORARY);
    struct asb_action action = {kind, node->path, NULL, known};
    struct asb_decision decision = asb_decide(context, &action);
    char alias[PATH_MAX];

    if (decision.verdict == ASB_VERDICT_DENY && node->vacant) {
        action.facts |= ASB_FACT_OWN;
        decision = asb_decide(context, &action);
    } else if (is_unlisted(&decision) && !(known & ASB_FACT_FOLDER) &&
               ((facts & ASB_FACT_TEMPORARY) ||
                asb_claim_exists(broker->setup.claims, ASB_CLAIM_TEMPORARY, node->path))) {
        action.facts |= ASB_FACT_TEMPORARY;
        decision = asb_decide(context, &action);
    }

    /* A denied name stays denied when it is a link. */
    for (size_t at = 0; at < node->aliases.length; at += strlen(node->aliases.data + at) + 1)
        judge_alias(broker, action, node->aliases.data + at, &decision);
    if (kind == ASB_ACTION_FILE_WRITE && asb_git_config_alias(broker, node, alias))
        judge_alias(broker, action, alias, &decision);
    return decision;
}

static int append(struct asb_broker *broker, struct asb_event *event)
{
    event->jail = broker->setup.jail;
    if (asb_journal_append(broker->setup.journal, event) == 0)
        return 0;
    if (!broker->failed && asb_journal_status(broker->setup.journal, &broker->failure) == 0)
        asb_fail(&broker->failure, EIO, "cannot record an event");
    broker->failed = true;
    return -EIO;
}

/* Forks are not trapped, so a process enters the ledger with its first recorded action. */
static int introduce(struct asb_broker *broker, pid_t pid, int lineage)
{
    struct asb_process *process = asb_process_meet(&broker->processes, pid);
    struct asb_proc_stat stat;

    if (!process || process->introduced || asb_proc_stat(pid, &stat) < 0)
        return 0;
    process->introduced = true;
    pid_t parent = stat.parent == getpid() ? 0 : stat.parent;
    if (lineage < MAX_LINEAGE && introduce(broker, parent, lineage + 1) < 0)
        return -EIO;
    return append(broker, &(struct asb_event){.type = ASB_EVENT_PROCESS_START,
                                              .target = "",
                                              .pid = pid,
                                              .parent = parent,
                                              .born = stat.born});
}

static const char *shown(const struct asb_broker *broker, const char *path)
{
    const char *rest = path ? asb_path_below(path, broker->setup.context.layout->workspace) : NULL;

    return !rest ? path : rest[0] ? rest : ".";
}

pid_t asb_gate_introduce(struct asb_call *call)
{
    pid_t pid = asb_process_of(&call->broker->processes, call->thread);

    if (introduce(call->broker, pid, 0) < 0)
        return -EIO;
    return pid > 0 ? pid : call->thread;
}

int asb_gate_record(struct asb_call *call, struct asb_event *event)
{
    struct asb_broker *broker = call->broker;
    pid_t pid = asb_process_of(&broker->processes, call->thread);

    event->pid = pid > 0 ? pid : call->thread;
    event->target = shown(broker, event->target);
    event->source = shown(broker, event->source);
    if (introduce(broker, pid, 0) < 0 || append(broker, event) < 0)
        return -EIO;
    return asb_decision_permits(&event->decision) ? 0 : -EACCES;
}

int asb_gate_act(struct asb_call *call, enum asb_action_kind kind, const char *target,
                 unsigned facts)
{
    struct asb_action action = {kind, target, NULL, facts};
    struct asb_event event = {
        .type = kind == ASB_ACTION_NET_CONNECT ? ASB_EVENT_NET_CONNECT : ASB_EVENT_HOST_CONTROL,
        .target = target,
        .decision = asb_decide(&call->broker->setup.context, &action),
    };

    return asb_decision_is_private(&event.decision) ? 0 : asb_gate_record(call, &event);
}

int asb_gate_read(struct asb_call *call, const char *path, const struct asb_decision *decision)
{
    struct asb_event event = {.type = ASB_EVENT_FILE_READ, .target = path, .decision = *decision};

    if (decision->verdict == ASB_VERDICT_ALLOW && asb_text_starts(decision->rule, "builtin."))
        return 0;
    return asb_gate_record(call, &event);
}

int asb_gate_save(struct asb_broker *broker, const char *path)
{
    const char *relative = asb_path_below(path, broker->setup.context.layout->workspace);

    if (!relative || asb_originals_save(broker->originals, relative, &broker->failure) == 0)
        return 0;
    broker->failed = true;
    return -EIO;
}

/* A folder becomes a repository only if what it holds already could be put in one. */
static void judge_completion(struct asb_broker *broker, const struct asb_node *node,
                             struct asb_decision *decision)
{
    struct asb_decision strict = *decision;
    char path[PATH_MAX];

    stpcpy(path, node->path);
    asb_path_cut(path);
    if (asb_path_join(path, path, ".git/config") < 0)
        stpcpy(path, "/.git/config");
    judge_alias(broker, (struct asb_action){ASB_ACTION_FILE_WRITE}, path, &strict);
    if (strict.verdict == ASB_VERDICT_DENY &&
        (asb_repository_has_hooks(node->folder) || !asb_git_config_adopt(broker, node)))
        *decision = strict;
}

/* Through a descriptor, a file can be reached whose names we cannot find, and so cannot save. */
static bool is_untraceable(const struct asb_broker *broker, const struct asb_node *node)
{
    return node->folder < 0 && node->status.st_nlink > 0 && !asb_hard_links_are_own(broker, node);
}

int asb_gate_commit(struct asb_call *call, const struct asb_node *node,
                    const struct asb_decision *decision, const char *operation, const char *source)
{
    struct asb_broker *broker = call->broker;
    int claims = broker->setup.claims;
    struct asb_event event = {
        .type = ASB_EVENT_FILE_WRITE,
        .target = node->path,
        .decision = *decision,
        .operation = operation,
        .source = source,
    };

    if (asb_decision_is_private(decision))
        return node->vacant ? asb_claim_add(claims, ASB_CLAIM_ENTRY, node->path) : 0;
    if (asb_decision_permits(decision) && is_untraceable(broker, node))
        return -EACCES;
    if (decision->verdict == ASB_VERDICT_ALLOW && asb_repository_is_completed_by(broker, node))
        judge_completion(broker, node, &event.decision);

    int result = asb_gate_record(call, &event);
    if (result == 0 && !node->exists && asb_decided_by(decision, ASB_RULE_TEMPORARY))
        result = asb_claim_add(claims, ASB_CLAIM_TEMPORARY, node->path);
    if (result == 0 && !node->exists && asb_git_config_is_lock(node->path))
        result = asb_claim_add(claims, ASB_CLAIM_GIT_LOCK, node->path);
    return result < 0 ? result : asb_gate_save(broker, node->path);
}

int asb_gate_change(struct asb_call *call, const struct asb_node *node, const char *operation,
                    unsigned facts)
{
    struct asb_decision decision = asb_gate_judge(call->broker, ASB_ACTION_FILE_WRITE, node, facts);

    return asb_gate_commit(call, node, &decision, operation, NULL);
}

int asb_gate_modify(struct asb_call *call, struct asb_node *node, const char *operation,
                    unsigned facts)
{
    struct asb_decision decision = asb_gate_judge(call->broker, ASB_ACTION_FILE_WRITE, node, facts);
    int result = asb_gate_commit(call, node, &decision, operation, NULL);

    if (result < 0 || asb_decision_is_private(&decision))
        return result;
    return asb_hard_links_part(call->broker, node);
}

void asb_gate_disown(const struct asb_broker *broker, const struct asb_node *node)
{
    if (asb_path_is_shared_entry(node->path))
        asb_claim_drop(broker->setup.claims, ASB_CLAIM_ENTRY, node->path);
    if (asb_git_config_is_lock(node->path))
        asb_claim_drop(broker->setup.claims, ASB_CLAIM_GIT_LOCK, node->path);
    asb_claim_drop(broker->setup.claims, ASB_CLAIM_TEMPORARY, node->path);
}

int asb_gate_missing(struct asb_call *call, enum asb_action_kind kind, const struct asb_node *node)
{
    const struct asb_broker *broker = call->broker;
    struct asb_action action = {kind, node->path, NULL, node->facts & ASB_FACT_ESCAPED};
    char seen[PATH_MAX];
    struct stat status;

    if (!asb_path_is_hidden(broker, node->path) || asb_path_is_shared_entry(node->path) ||
        asb_path_join(seen, node->path + 1, "") < 0)
        return -ENOENT;
    /* To make a file takes only its folder. */
    if (node->wanted)
        asb_path_cut(seen);
    if (fstatat(broker->setup.host_root, seen, &status, 0) < 0)
        return -ENOENT;

    struct asb_event event = {
        .type = kind == ASB_ACTION_FILE_READ ? ASB_EVENT_FILE_READ : ASB_EVENT_FILE_WRITE,
        .target = node->path,
        .decision = asb_decide(&broker->setup.context, &action),
        .operation = kind == ASB_ACTION_FILE_READ ? NULL : "write",
    };
    return event.decision.verdict == ASB_VERDICT_ALLOW ? -ENOENT : asb_gate_record(call, &event);
}

int asb_gate_resolve(struct asb_call *call, int first, unsigned flags, struct asb_node *node)
{
    int result = asb_resolve_operands(call, first, flags | ASB_RESOLVE_CHANGE, node);

    if (result == -ENOENT || (result == 0 && !node->exists && !node->wanted))
        return asb_gate_missing(call, ASB_ACTION_FILE_WRITE, node);
    return result;
}

void asb_broker_record_limit(struct asb_broker *broker, enum asb_limit_kind kind,
                             const char *detail)
{
    const struct asb_limit *limit = &broker->setup.context.policy->limits[kind];
    struct asb_event event = asb_limit_event(limit, detail);

    if (limit->value == 0 || (broker->limits_recorded & 1U << kind))
        return;
    broker->limits_recorded |= 1U << kind;
    append(broker, &event);
}
