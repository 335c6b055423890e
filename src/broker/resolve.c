#include "broker/resolve.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/facts.h"
#include "broker/overlay.h"
#include "broker/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_LINKS = 40
};

/* A walk moves components from the front of `rest` to the end of the node's path. */
struct walk {
    struct asb_call *call;
    struct asb_node *node;
    char rest[PATH_MAX];
    bool follow;
    bool change;
    int links;
    bool arrived; /* a link of /proc gave the node itself */
};

void asb_node_release(struct asb_node *node)
{
    asb_close(&node->folder);
    asb_close(&node->object);
    asb_buffer_release(&node->aliases);
}

int asb_node_object(struct asb_node *node)
{
    if (node->object < 0)
        node->object = asb_open_no_links(node->folder, node->name, O_PATH | O_NOFOLLOW, 0);
    return node->object;
}

static int read_link(const char *path, char target[PATH_MAX])
{
    ssize_t length = readlink(path, target, PATH_MAX);

    if (length < 0 || length == PATH_MAX)
        return length < 0 ? -errno : -ENAMETOOLONG;
    target[length] = '\0';
    return 0;
}

int asb_node_pin(struct asb_node *node)
{
    char *slash = strrchr(node->path, '/');

    asb_close(&node->folder);
    node->name = slash[1] ? slash + 1 : ".";
    *slash = '\0';
    node->folder = asb_open_no_links(AT_FDCWD, slash == node->path ? "/" : node->path,
                                     O_PATH | O_DIRECTORY, 0);
    *slash = '/';
    node->exists = false;
    if (node->folder < 0)
        return node->folder;
    node->exists = fstatat(node->folder, node->name, &node->status, AT_SYMLINK_NOFOLLOW) == 0;
    return node->exists || errno == ENOENT ? 0 : -errno;
}

static bool same_field(const struct asb_proc_text *one, const struct asb_proc_text *other,
                       const char *name)
{
    return asb_proc_field(one, name, 10) == asb_proc_field(other, name, 10);
}

/* What the descriptor behind `link` is open for, if by now it still stands for `object`. */
static int held_access(const char *link, int object)
{
    static const int access[] = {[O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK, 0};
    struct asb_proc_text theirs;
    struct asb_proc_text ours;
    char name[NAME_MAX + sizeof "fdinfo/"];

    snprintf(name, sizeof name, "fdinfo/%s", asb_path_name(link));
    if (asb_proc_read(asb_path_process(link), name, &theirs) < 0)
        return 0;
    snprintf(name, sizeof name, "fdinfo/%d", object);
    if (asb_proc_read(getpid(), name, &ours) < 0 || !same_field(&theirs, &ours, "mnt_id") ||
        !same_field(&theirs, &ours, "ino"))
        return 0;
    uint64_t flags = asb_proc_field(&theirs, "flags", 8);
    return flags & O_PATH ? 0 : access[flags & O_ACCMODE];
}

bool asb_node_is_open_to_write(const struct asb_call *call, int number, const struct asb_node *node)
{
    char link[64];

    snprintf(link, sizeof link, "/proc/%d/fd/%d", call->thread, number);
    return node->object >= 0 && (held_access(link, node->object) & W_OK);
}

static int arrive_at_object(struct asb_node *node, const char *link)
{
    struct stat status;

    node->object = open(link, O_PATH | O_CLOEXEC);
    if (node->object < 0 || fstat(node->object, &status) < 0)
        return -errno;
    if (status.st_nlink == 0)
        node->held = held_access(link, node->object);
    int result = read_link(asb_fd_path(node->object).text, node->path);
    if (result < 0)
        return result;
    if (node->path[0] == '/' && asb_node_pin(node) == 0 && node->exists &&
        node->status.st_ino == status.st_ino && node->status.st_dev == status.st_dev)
        return 0;

    /* A pipe, or a file that is judged by the name it once had. */
    if (asb_text_ends(node->path, ASB_DELETED))
        node->path[strlen(node->path) - strlen(ASB_DELETED)] = '\0';
    asb_close(&node->folder);
    node->exists = true;
    node->status = status;
    return 0;
}

int asb_resolve_object(struct asb_call *call, const char *link, struct asb_node *node)
{
    int result = arrive_at_object(node, link);

    if (result == 0)
        asb_facts_gather(call, node);
    return result;
}

/* Like readlink(2) on the node's path, but /proc/self is the caller, not us. */
static int link_target(struct walk *walk, char target[PATH_MAX])
{
    struct asb_call *call = walk->call;
    bool process = strcmp(walk->node->path, "/proc/self") == 0;

    if (!process && strcmp(walk->node->path, "/proc/thread-self") != 0)
        return read_link(walk->node->path, target);
    pid_t pid = asb_process_of(&call->broker->processes, call->thread);
    if (process)
        snprintf(target, PATH_MAX, "%d", pid);
    else
        snprintf(target, PATH_MAX, "%d/task/%d", pid, call->thread);
    return pid < 0 ? pid : 0;
}

/* Whether a path can start at what the link of /proc at `link` stands for. */
static int check_start(const char *link)
{
    struct stat status;

    if (stat(link, &status) < 0)
        return 0;
    return !S_ISDIR(status.st_mode) ? -ENOTDIR : status.st_nlink == 0 ? -ENOENT : 0;
}

static int remember_alias(struct walk *walk)
{
    char alias[PATH_MAX];

    if (asb_path_below(walk->node->path, "/proc"))
        return 0;
    int result = asb_path_join(alias, walk->node->path, walk->rest);
    if (result < 0)
        return result;
    asb_path_normalise(alias);
    asb_buffer_add(&walk->node->aliases, alias, strlen(alias) + 1);
    return asb_buffer_status(&walk->node->aliases);
}

static void note_escape(struct walk *walk)
{
    if (asb_path_below(walk->node->path, walk->call->broker->setup.context.layout->workspace))
        walk->node->facts |= ASB_FACT_ESCAPED;
}

/* As under fs.protected_symlinks, which the kernel cannot apply to the links that we follow. */
static bool is_strangers_link(const char *path)
{
    char folder[PATH_MAX];
    struct stat link;
    struct stat above;

    if (!asb_path_is_shared_entry(path) || lstat(path, &link) < 0 || link.st_uid == geteuid())
        return false;
    stpcpy(folder, path);
    asb_path_cut(folder);
    return stat(folder, &above) < 0 || above.st_uid != link.st_uid;
}

static int follow_link(struct walk *walk, char target[PATH_MAX])
{
    struct asb_node *node = walk->node;
    pid_t owner = asb_path_process(node->path);

    if (++walk->links > MAX_LINKS)
        return -ELOOP;
    if (is_strangers_link(node->path))
        return -EACCES;
    /* We may look into ourselves, and the caller may not. */
    if (owner != 0 && !asb_proc_is_descendant(owner))
        return -EACCES;
    if (owner != 0 && walk->rest[0] == '\0') {
        walk->arrived = true;
        return arrive_at_object(node, node->path);
    }
    int result = owner != 0 ? check_start(node->path) : 0;
    if (result < 0)
        return result;
    if (walk->change && asb_overlay_unfold(walk->call->broker, node->path, target))
        return 0;

    node->slash |= walk->rest[0] == '\0' && asb_text_ends(target, "/");
    walk->follow &= !(node->slash && node->wanted);
    result = remember_alias(walk);
    if (result == 0)
        result = asb_path_join(target, target, walk->rest);
    if (result < 0)
        return result;
    note_escape(walk);
    memcpy(walk->rest, target, strlen(target) + 1);
    if (target[0] == '/')
        strcpy(node->path, "/"); /* NOLINT(*insecureAPI.strcpy): a constant */
    else
        asb_path_cut(node->path);
    return 0;
}

/* Takes the next component off `rest`, along with the slashes around it. */
static void take_component(struct walk *walk, char name[PATH_MAX])
{
    const char *start = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(start, "/");
    const char *after = start + length + strspn(start + length, "/");

    memcpy(name, start, length);
    name[length] = '\0';
    memmove(walk->rest, after, strlen(after) + 1);
}

static int step(struct walk *walk)
{
    struct asb_node *node = walk->node;
    char name[PATH_MAX];
    char target[PATH_MAX];
    int result;

    take_component(walk, name);
    if (name[0] == '\0')
        return 0;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
        /* Only a folder that can be searched has these. */
        result = asb_path_join(target, node->path, ".");
        if (result == 0 && access(target, F_OK) < 0)
            result = -errno;
        if (result == 0 && name[1] == '.') {
            note_escape(walk);
            asb_path_cut(node->path);
        }
        return result;
    }

    result = asb_path_join(node->path, node->path, name);
    bool last = walk->rest[0] == '\0';
    if (result < 0 || (last && !walk->follow))
        return result;
    result = link_target(walk, target);
    if (result == 0)
        return follow_link(walk, target);
    return result == -EINVAL || (result == -ENOENT && last) ? 0 : result;
}

static int walk_slowly(struct walk *walk)
{
    int result = 0;

    while (result == 0 && walk->rest[0] != '\0')
        result = step(walk);
    if (result == -ENOENT && asb_path_join(walk->node->path, walk->node->path, walk->rest) == 0)
        asb_path_normalise(walk->node->path);
    return result < 0 || walk->arrived ? result : asb_node_pin(walk->node);
}

/* Most paths hold no link and no "..", and need no walk. Returns -ELOOP for the others. */
static int try_directly(struct walk *walk, const char *start)
{
    struct asb_node *node = walk->node;

    if (node->dots || strstr(walk->rest, "../"))
        return -ELOOP;
    int result = asb_path_join(node->path, start, walk->rest);
    if (result < 0)
        return result;
    asb_path_normalise(node->path);
    result = asb_node_pin(node);
    return result == 0 && walk->follow && asb_node_is(node, S_IFLNK) ? -ELOOP : result;
}

static void note_ending(struct asb_node *node, const char *path)
{
    size_t end = strlen(path);
    size_t dots = 0;

    while (end > 0 && path[end - 1] == '/')
        end--;
    node->slash = path[end] == '/';
    while (dots < end && path[end - dots - 1] == '.')
        dots++;
    if (dots <= 2 && (dots == end || path[end - dots - 1] == '/'))
        node->dots = (int)dots;
}

static int walk_from(struct walk *walk, const char *base_link)
{
    char start[PATH_MAX] = "/";
    struct stat status;
    int result = walk->rest[0] == '/' ? 0 : read_link(base_link, start);

    if (result < 0)
        return result == -ENOENT ? -EBADF : result;
    if (start[0] != '/')
        return -ENOTDIR;
    result = asb_text_ends(start, ASB_DELETED) ? check_start(base_link) : 0;
    if (result < 0)
        return result;
    result = try_directly(walk, start);
    if (result != -ELOOP)
        return result;
    if (lstat(start, &status) == 0 && !S_ISDIR(status.st_mode))
        return -ENOTDIR;
    memcpy(walk->node->path, start, strlen(start) + 1);
    return walk_slowly(walk);
}

int asb_resolve(struct asb_call *call, int base, const char *path, unsigned flags,
                struct asb_node *node)
{
    struct walk walk = {.call = call, .node = node, .change = flags & ASB_RESOLVE_CHANGE};
    char base_link[64];
    int result = walk.change ? asb_turn_take(call->broker) : 0;

    if (result < 0)
        return result;
    node->wanted = flags & ASB_RESOLVE_CREATE;
    if (base == AT_FDCWD)
        snprintf(base_link, sizeof base_link, "/proc/%d/cwd", call->thread);
    else
        snprintf(base_link, sizeof base_link, "/proc/%d/fd/%d", call->thread, base);
    if (path[0] == '\0') {
        if (!(flags & ASB_RESOLVE_EMPTY))
            return -ENOENT;
        result = asb_resolve_object(call, base_link, node);
        return result == -ENOENT ? -EBADF : result;
    }

    note_ending(node, path);
    bool lookup = !(flags & ASB_RESOLVE_ENTRY);
    walk.follow = lookup && (node->slash ? !node->wanted : flags & ASB_RESOLVE_FOLLOW);
    result = asb_path_join(walk.rest, path, "");
    if (result == 0)
        result = walk_from(&walk, base_link);
    node->mirrored = result == 0 && asb_node_is(node, S_IFLNK) &&
                     asb_overlay_mirrors(call->broker, node->path, walk.rest);
    if (node->mirrored)
        result = walk_from(&walk, base_link);
    if (result < 0)
        return result;
    /* Nothing can be made in /proc. */
    if (!node->exists && asb_path_below(node->path, "/proc") && !node->slash)
        return -ENOENT;
    if (lookup && node->slash && node->wanted && !node->dots)
        return -EISDIR;
    if (lookup && node->slash && node->exists && !asb_node_is(node, S_IFDIR))
        return -ENOTDIR;
    asb_facts_gather(call, node);
    return 0;
}

int asb_resolve_operands(struct asb_call *call, int first, unsigned flags, struct asb_node *node)
{
    char path[PATH_MAX];
    int result = asb_memory_text(call->thread, call->operands[first + 1], path, sizeof path);

    return result < 0 ? result : asb_resolve(call, asb_call_int(call, first), path, flags, node);
}
