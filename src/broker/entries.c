/* Making and removing entries: mkdir, mknod, symlink, link, unlink and rmdir. */
#include "broker/entries.h"

#include "base/path.h"
#include "base/text.h"
#include "broker/claims.h"
#include "broker/gate.h"
#include "broker/git_config.h"
#include "broker/handlers.h"
#include "broker/hard_links.h"
#include "broker/proc.h"
#include "broker/temporary.h"
#include "decide/places.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool asb_entry_is_kernels(const struct asb_node *node)
{
    if (node->path[0] != '/')
        return !asb_node_is(node, S_IFIFO) && !asb_node_is(node, S_IFSOCK);
    return asb_path_below(node->path, "/proc") ||
           (asb_path_below(node->path, "/dev") && !asb_path_below(node->path, "/dev/shm"));
}

/* Whether `folder` is or holds a place that the supervisor knows by its path. */
static bool is_anchored(const struct asb_layout *layout, const char *folder)
{
    const char *places[] = {layout->workspace, layout->scratch, layout->git_common, layout->state};
    const char *in_scratch = asb_path_below(folder, layout->scratch);

    for (size_t i = 0; i < ASB_COUNT(places); i++)
        if (places[i] && asb_path_below(places[i], folder))
            return true;
    for (size_t i = 0; i < layout->sealed.count; i++)
        if (asb_path_below(layout->sealed.items[i], folder))
            return true;
    return (in_scratch && !strchr(in_scratch, '/')) || asb_text_among(folder, asb_shared_folders());
}

int asb_entry_check_movable(struct asb_call *call, const struct asb_node *node)
{
    if (asb_entry_is_kernels(node))
        return asb_gate_act(call, ASB_ACTION_HOST_CONTROL, node->path, 0);
    if (asb_node_is(node, S_IFDIR) && is_anchored(call->broker->setup.context.layout, node->path))
        return -EBUSY;
    return 0;
}

int asb_entry_misfit(const struct asb_node *node, int code)
{
    return faccessat(node->folder, ".", W_OK, 0) < 0 ? -errno : -code;
}

/* Resolves the operands at `first` to a name that must be free. */
static int resolve_new(struct asb_call *call, int first, struct asb_node *node)
{
    int result = asb_gate_resolve(call, first, ASB_RESOLVE_ENTRY | ASB_RESOLVE_CREATE, node);

    if (result < 0)
        return result;
    return node->exists ? -EEXIST : asb_entry_check_movable(call, node);
}

int asb_entry_made(struct asb_broker *broker, const struct asb_node *node, int outcome)
{
    if (outcome < 0)
        asb_gate_disown(broker, node);
    else
        asb_usage_add_entry(&broker->usage, node->path);
    return outcome;
}

int asb_entry_claim_socket(const struct asb_broker *broker, const struct asb_node *node)
{
    return asb_claim_add(broker->setup.claims, ASB_CLAIM_SOCKET,
                         asb_claim_key_of_file(node->folder, node->name).text);
}

int asb_serve_mkdir(struct asb_call *call)
{
    ASB_NODE(node);
    int result = resolve_new(call, 0, &node);

    if (result == 0)
        result = asb_gate_change(call, &node, "mkdir", ASB_FACT_FOLDER);
    if (result < 0)
        return result;
    ASB_AUTO_UMASK mode_t mask = asb_call_adopt_umask(call);
    result = asb_outcome(mkdirat(node.folder, node.name, (mode_t)asb_call_int(call, 2)));
    return asb_entry_made(call->broker, &node, result);
}

int asb_serve_mknod(struct asb_call *call)
{
    mode_t mode = (mode_t)asb_call_int(call, 2) & (S_IFMT | S_ISVTX | 0777);
    ASB_NODE(node);

    if (S_ISCHR(mode) || S_ISBLK(mode))
        return asb_gate_act(call, ASB_ACTION_HOST_CONTROL, call->name, 0) == -EIO ? -EIO : -EPERM;
    if (!S_ISFIFO(mode) && !S_ISSOCK(mode) && !S_ISREG(mode) && (mode & S_IFMT) != 0)
        return S_ISDIR(mode) ? -EPERM : -EINVAL;
    int result = resolve_new(call, 0, &node);
    if (result == 0 && node.slash)
        result = -ENOENT;
    if (result == 0)
        result = asb_gate_change(call, &node, S_ISFIFO(mode) ? "mkfifo" : "create", 0);
    if (result < 0)
        return result;
    ASB_AUTO_UMASK mode_t mask = asb_call_adopt_umask(call);
    result =
        asb_entry_made(call->broker, &node, asb_outcome(mknodat(node.folder, node.name, mode, 0)));
    /* Nobody can listen there, so connecting to it is no attempt on the host. */
    return result < 0 || !S_ISSOCK(mode) ? result : asb_entry_claim_socket(call->broker, &node);
}

int asb_serve_symlink(struct asb_call *call)
{
    char contents[PATH_MAX];
    ASB_NODE(node);
    int result = asb_memory_text(call->thread, call->operands[2], contents, sizeof contents);

    if (result <= 0)
        return result < 0 ? result : -ENOENT;
    result = resolve_new(call, 0, &node);
    if (result == 0 && node.slash)
        result = -ENOENT;
    if (result == 0)
        result = asb_gate_change(call, &node, "symlink",
                                 ASB_FACT_LINK | asb_temporary_fact(call->broker, &node, 0, 0));
    if (result < 0)
        return result;
    result = asb_outcome(symlinkat(contents, node.folder, node.name));
    return asb_entry_made(call->broker, &node, result);
}

/* A second name gives all that the first does, so the first must allow reading and writing. */
static int admit_link(struct asb_call *call, struct asb_node *from, const struct asb_node *to)
{
    struct asb_broker *broker = call->broker;
    struct asb_decision read = asb_gate_judge(broker, ASB_ACTION_FILE_READ, from, 0);
    struct asb_decision old = asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, from, 0);
    struct asb_decision new = asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, to,
                                             asb_node_is(from, S_IFLNK) ? ASB_FACT_LINK : 0);
    /* Of files with no name, the kernel links only those made with O_TMPFILE. */
    bool named = from->status.st_nlink > 0;

    int result = 0;

    if (named && read.verdict != ASB_VERDICT_ALLOW && !asb_decision_holds(&read))
        result = asb_gate_read(call, from, &read);
    if (result < 0)
        return result;
    /*
     * Tools link to save a copy, and copy when told this. A name in scratch would let a file of the
     * workspace be changed with no record, and any second name would get past a rule's count.
     */
    if (!asb_decision_permits(&old) || (named && broker->governed && old.notable) ||
        asb_git_config_at(broker, from->path) ||
        (named && asb_decision_is_private(&old) != asb_decision_is_private(&new)))
        return -EXDEV;

    if (named && !read.waived && (read.notable || asb_decision_holds(&read)))
        result = asb_gate_read(call, from, &read);
    if (result == 0)
        result = asb_gate_commit(call, to, &new, "link", from->path);
    if (result < 0 || !named || asb_decision_is_private(&new))
        return result;
    result = asb_gate_save(broker, from->path);
    return result < 0 ? result : asb_hard_links_note(broker, from);
}

int asb_serve_link(struct asb_call *call)
{
    int flags = asb_call_int(call, 4);
    ASB_NODE(from);
    ASB_NODE(to);

    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    int result = asb_turn_take(call->broker);
    if (result < 0)
        return result;
    result = asb_resolve_operands(call, 0,
                                  (flags & AT_SYMLINK_FOLLOW ? ASB_RESOLVE_FOLLOW : 0) |
                                      (flags & AT_EMPTY_PATH ? ASB_RESOLVE_EMPTY : 0),
                                  &from);
    if (result == -ENOENT || (result == 0 && !from.exists))
        return asb_gate_missing(call, ASB_ACTION_FILE_READ, &from);
    if (result == 0)
        result = resolve_new(call, 2, &to);
    if (result == 0 && (to.slash || asb_node_is(&from, S_IFDIR)))
        result = to.slash ? -ENOENT : asb_entry_misfit(&to, EPERM);
    if (result == 0)
        result = asb_entry_is_kernels(&from) || asb_is_device(&from.status)
                     ? -EXDEV
                     : admit_link(call, &from, &to);
    if (result < 0)
        return result;

    if (from.folder >= 0)
        result = linkat(from.folder, from.name, to.folder, to.name, 0);
    else
        result =
            linkat(AT_FDCWD, asb_fd_path(from.object).text, to.folder, to.name, AT_SYMLINK_FOLLOW);
    result = asb_outcome(result);
    if (result < 0)
        asb_gate_disown(call->broker, &to);
    return result;
}

static int check_removal(const struct asb_node *node, bool folder)
{
    if (node->dots)
        return !folder ? -EISDIR : node->dots == 1 ? -EINVAL : -ENOTEMPTY;
    int code = asb_node_is(node, S_IFDIR) ? EISDIR : ENOTDIR;

    if (!folder && node->slash)
        return -code;
    return folder == asb_node_is(node, S_IFDIR) ? 0 : asb_entry_misfit(node, code);
}

int asb_serve_unlink(struct asb_call *call)
{
    struct asb_broker *broker = call->broker;
    int flags = asb_call_int(call, 2);
    ASB_NODE(node);

    if (flags & ~AT_REMOVEDIR)
        return -EINVAL;
    int result = asb_gate_resolve(call, 0, ASB_RESOLVE_ENTRY, &node);
    if (result == 0)
        result = check_removal(&node, flags);
    if (result == 0)
        result = asb_entry_check_movable(call, &node);
    if (result == 0)
        result = asb_git_config_check_removal(call, &node);
    if (result == 0)
        result = asb_gate_change(call, &node, flags ? "rmdir" : "delete",
                                 asb_node_is(&node, S_IFLNK) ? ASB_FACT_LINK
                                                             : asb_git_config_fact(broker, &node));
    if (result == 0)
        result = asb_outcome(unlinkat(node.folder, node.name, flags));
    if (result == 0) {
        asb_gate_disown(broker, &node);
        asb_usage_remove_entry(&broker->usage, node.path, &node.status);
    }
    return result;
}
