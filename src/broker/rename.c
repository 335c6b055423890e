/* rename(2) moves names from under one rule to another, so every name that moves is decided. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "broker/entries.h"
#include "broker/facts.h"
#include "broker/gate.h"
#include "broker/git_config.h"
#include "broker/handlers.h"
#include "broker/temporary.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

/* Past these the answer is EXDEV, on which mv(1) copies instead. */
enum {
    MAX_DEPTH = 128,
    MAX_ENTRIES = 1000000,
};

/* One entry on the move. The nodes' paths grow and shrink as a folder is walked. */
struct move {
    struct asb_call *call;
    struct asb_node old;
    struct asb_node new;
    bool saving; /* the second pass, after everything was allowed */
    int depth;
    size_t entries;
};

static unsigned facts_of(const struct asb_node *moved)
{
    return asb_node_is(moved, S_IFDIR)   ? ASB_FACT_FOLDER
           : asb_node_is(moved, S_IFLNK) ? ASB_FACT_LINK
                                         : 0;
}

/* Records the decision if it is a denial, and returns whether the move may go on. */
static int object_to(struct asb_call *call, const struct asb_node *node,
                     struct asb_decision decision)
{
    if (decision.verdict == ASB_VERDICT_ALLOW)
        return 0;
    return asb_gate_record(call, &(struct asb_event){.type = ASB_EVENT_FILE_WRITE,
                                                     .target = node->path,
                                                     .decision = decision,
                                                     .operation = "rename"});
}

static int check_departure(struct asb_call *call, const struct asb_node *old, unsigned facts)
{
    const struct asb_broker *broker = call->broker;
    int result = object_to(call, old, asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, old, facts));

    if (result < 0 || !asb_node_is(old, S_IFREG))
        return result;
    /* Under its new name, it could be read. */
    struct asb_decision read = asb_gate_judge(broker, ASB_ACTION_FILE_READ, old, 0);
    return read.verdict == ASB_VERDICT_ALLOW ? 0 : asb_gate_read(call, old->path, &read);
}

static int check_entry(struct move *move)
{
    const struct asb_broker *broker = move->call->broker;
    unsigned facts = facts_of(&move->old);

    if (asb_git_config_at(broker, move->new.path))
        facts |= asb_git_config_fact(broker, &move->old);
    int result = check_departure(move->call, &move->old, facts);
    if (result < 0)
        return result;
    return object_to(move->call, &move->new,
                     asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, &move->new, facts));
}

static int save_entry(struct move *move)
{
    int result = asb_gate_save(move->call->broker, move->old.path);

    return result < 0 ? result : asb_gate_save(move->call->broker, move->new.path);
}

static int visit_entry(void *context, int folder, const struct dirent *entry)
{
    struct move *move = context;

    if (++move->entries > MAX_ENTRIES || move->depth == MAX_DEPTH ||
        asb_path_join(move->old.path, move->old.path, entry->d_name) < 0 ||
        asb_path_join(move->new.path, move->new.path, entry->d_name) < 0)
        return -EXDEV;
    move->old.folder = folder;
    move->old.name = entry->d_name;
    if (fstatat(folder, entry->d_name, &move->old.status, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;

    int result = move->saving ? save_entry(move) : check_entry(move);
    if (result == 0 && asb_node_is(&move->old, S_IFDIR)) {
        move->depth++;
        result = asb_each_entry(folder, entry->d_name, visit_entry, move);
        move->depth--;
    }
    asb_path_cut(move->old.path);
    asb_path_cut(move->new.path);
    return result;
}

static int walk_contents(struct asb_call *call, const struct asb_node *from,
                         const struct asb_node *to, bool saving)
{
    struct move move = {
        .call = call,
        .old = {.object = -1, .exists = true, .facts = from->facts & ASB_FACT_OWN},
        .new = {.object = -1, .facts = to->vacant ? ASB_FACT_OWN : to->facts & ASB_FACT_OWN},
        .saving = saving,
    };

    if (!asb_node_is(from, S_IFDIR))
        return 0;
    memcpy(move.old.path, from->path, sizeof move.old.path);
    memcpy(move.new.path, to->path, sizeof move.new.path);
    return asb_each_entry(from->folder, from->name, visit_entry, &move);
}

/* Decides on `from` taking the name of `to`, which is then the subject of `*arrival`. */
static int check_move(struct asb_call *call, const struct asb_node *from, const struct asb_node *to,
                      struct asb_decision *arrival)
{
    const struct asb_broker *broker = call->broker;
    unsigned facts = facts_of(from);
    struct asb_node landed = *to;
    int result = check_departure(call, from, facts);

    /* What matters at the new name is what will be there, and that a link there may be replaced. */
    landed.facts &= ~ASB_FACT_FOLDER;
    if (asb_node_is(to, S_IFLNK))
        facts |= ASB_FACT_LINK;
    if (asb_node_is(from, S_IFREG))
        facts |= asb_temporary_fact(broker, to, 0, 0);
    *arrival = asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, &landed, facts);
    if (result < 0 || !asb_decision_permits(arrival))
        return result < 0 ? result : object_to(call, to, *arrival);
    return walk_contents(call, from, to, false);
}

static int commit_move(struct asb_call *call, const struct asb_node *from,
                       const struct asb_node *to, const struct asb_decision *arrival,
                       const char *operation)
{
    int result = asb_gate_commit(call, to, arrival, operation, from->path);

    /* Seen from the workspace, a move into scratch is a removal. */
    if (result == 0 && asb_decision_is_private(arrival))
        result = asb_gate_change(call, from, "delete", facts_of(from));
    if (result == 0)
        result = asb_gate_save(call->broker, from->path);
    return result < 0 ? result : walk_contents(call, from, to, true);
}

static bool is_private(const struct asb_broker *broker, const struct asb_node *node)
{
    struct asb_decision decision = asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, node, 0);

    return asb_decision_is_private(&decision);
}

static int admit(struct asb_call *call, const struct asb_node *from, const struct asb_node *to,
                 bool exchange)
{
    const char *operation = exchange ? "exchange" : "rename";
    struct asb_decision there;
    struct asb_decision back;
    int result = check_move(call, from, to, &there);

    if (result == 0 && exchange)
        result = check_move(call, to, from, &back);
    if (result == 0)
        result = commit_move(call, from, to, &there, operation);
    if (result == 0 && exchange)
        result = commit_move(call, to, from, &back, operation);
    return result;
}

/* Opens the node's folder as the host sees it, where the jail's mounts do not divide it up. */
static int folder_on_host(const struct asb_broker *broker, const struct asb_node *node)
{
    const char *in_tmp = asb_path_below(node->path, "/tmp");
    char path[PATH_MAX];
    struct stat ours;
    struct stat theirs;
    int result = asb_path_join(path, node->path, "");

    if (in_tmp && asb_path_is_hidden(broker, node->path)) {
        result = asb_path_join(path, broker->setup.context.layout->scratch, ASB_SCRATCH_SHARED);
        if (result == 0)
            result = asb_path_join(path, path, in_tmp);
    }
    asb_path_cut(path);
    ASB_AUTO_CLOSE int fd =
        result < 0 ? result
                   : asb_open_no_links(broker->setup.host_root, path + 1, O_PATH | O_DIRECTORY, 0);
    if (fd < 0 || fstat(fd, &theirs) < 0 || fstat(node->folder, &ours) < 0 ||
        ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino)
        return -EXDEV;
    return asb_take_fd(&fd);
}

static int perform(const struct asb_broker *broker, const struct asb_node *from,
                   const struct asb_node *to, unsigned flags)
{
    /* It was judged as a new name, so a file that has appeared since must not be replaced. */
    if (to->vacant)
        flags |= RENAME_NOREPLACE;
    int result = asb_outcome(renameat2(from->folder, from->name, to->folder, to->name, flags));

    if (result != -EXDEV || !broker->setup.namespaces)
        return result;
    ASB_AUTO_CLOSE int old = folder_on_host(broker, from);
    ASB_AUTO_CLOSE int new = folder_on_host(broker, to);
    if (old < 0 || new < 0)
        return -EXDEV;
    return asb_outcome(renameat2(old, from->name, new, to->name, flags));
}

static int check_request(const struct asb_node *from, const struct asb_node *to, unsigned flags)
{
    bool folder = asb_node_is(from, S_IFDIR);

    if (from->dots || to->dots)
        return !from->dots && (flags & RENAME_NOREPLACE) ? -EEXIST : -EBUSY;
    if (!from->exists || (!to->exists && (flags & RENAME_EXCHANGE)))
        return -ENOENT;
    if (to->exists && (flags & RENAME_NOREPLACE))
        return -EEXIST;
    if ((from->slash && !folder) ||
        (to->slash && !(flags & RENAME_EXCHANGE ? asb_node_is(to, S_IFDIR) : folder)))
        return -ENOTDIR;
    const char *inside = asb_path_below(to->path, from->path);
    return inside && inside[0] != '\0' ? -EINVAL : 0;
}

int asb_serve_rename(struct asb_call *call)
{
    struct asb_broker *broker = call->broker;
    unsigned flags = (unsigned)asb_call_int(call, 4);
    ASB_NODE(from);
    ASB_NODE(to);

    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    int result = asb_gate_resolve(call, 0, ASB_RESOLVE_ENTRY, &from);
    if (result == 0)
        result = asb_gate_resolve(call, 2, ASB_RESOLVE_ENTRY, &to);
    if (result == 0)
        result = check_request(&from, &to, flags);
    if (result == 0)
        result = asb_entry_check_movable(call, &from);
    if (result == 0)
        result = asb_entry_check_movable(call, &to);
    if (result < 0)
        return result;

    if (is_private(broker, &from) && is_private(broker, &to))
        result = asb_gate_change(call, &to, "rename", 0);
    else if (flags == 0 && asb_git_config_is_saved_by(broker, &from, &to))
        return asb_git_config_save(call, &from, &to);
    else
        result = admit(call, &from, &to, flags == RENAME_EXCHANGE);
    if (result == 0)
        result = perform(broker, &from, &to, flags);

    /* Two names of one file both stay. */
    bool same = to.exists && to.status.st_ino == from.status.st_ino;
    if (result < 0 && !to.exists)
        asb_gate_disown(broker, &to);
    if (result == 0 && flags != RENAME_EXCHANGE && !same) {
        asb_gate_disown(broker, &from);
        if (to.exists)
            asb_usage_remove_entry(&broker->usage, to.path, &to.status);
    }
    return result;
}
