#include "broker/overlay.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "broker/gate.h"
#include "broker/git_config.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define STAGING ".agent-sandbox-unfolding"

struct unfolding {
    const char *target;
    int into;
};

static const char *below_home(const struct asb_broker *broker, const char *path)
{
    const char *rest = asb_path_below(path, broker->setup.context.layout->scratch);

    return rest ? asb_path_below(rest, "home") : NULL;
}

static bool is_in_cache(const struct asb_broker *broker, const char *path)
{
    const char *rest = below_home(broker, path);

    for (const char *const *cache = broker->setup.caches; rest && *cache; cache++)
        if (asb_path_below(rest, *cache))
            return true;
    return false;
}

static bool is_allowed(const struct asb_broker *broker, enum asb_action_kind kind, const char *path,
                       bool folder)
{
    struct asb_action action = {kind, path, NULL, folder ? ASB_FACT_FOLDER : 0};
    struct asb_decision decision = asb_gate_peek(broker, action);

    /* A copy is made without a record, so not of what a rule must hear about. */
    return decision.verdict == ASB_VERDICT_ALLOW &&
           !(kind == ASB_ACTION_FILE_READ && broker->governed && decision.notable);
}

bool asb_overlay_mirrors(const struct asb_broker *broker, const char *path, char real[PATH_MAX])
{
    const char *rest = below_home(broker, path);
    char target[PATH_MAX];

    if (!rest || asb_path_join(real, broker->setup.context.layout->home, rest) < 0)
        return false;
    ssize_t length = readlink(path, target, sizeof target);
    return length == (ssize_t)strlen(real) && memcmp(target, real, (size_t)length) == 0 &&
           is_allowed(broker, ASB_ACTION_FILE_WRITE, real, true);
}

/* The sandbox can plant links here too, so the target must be something that it may read as is. */
static bool may_copy(const struct asb_broker *broker, const char *target, const struct stat *status)
{
    const struct asb_list *toolchains = &broker->setup.context.layout->toolchains;
    bool folder = S_ISDIR(status->st_mode);
    bool toolchain = false;
    ASB_NODE(node);

    if (target[0] != '/' || !(folder || S_ISREG(status->st_mode)))
        return false;
    stpcpy(node.path, target);
    node.exists = true;
    node.object = asb_open_no_links(AT_FDCWD, target, O_PATH, 0);
    asb_path_normalise(node.path);
    for (size_t i = 0; i < toolchains->count; i++)
        toolchain |= asb_path_below(node.path, toolchains->items[i]) != NULL;
    /* A policy that allows writing to the real cache means just that. */
    return toolchain && is_allowed(broker, ASB_ACTION_FILE_READ, node.path, folder) &&
           !is_allowed(broker, ASB_ACTION_FILE_WRITE, node.path, false) &&
           (folder || !asb_git_config_is_filtered(broker, &node));
}

static int link_entry(void *context, int folder, const struct dirent *entry)
{
    const struct unfolding *unfolding = context;
    char target[PATH_MAX];
    int result = asb_path_join(target, unfolding->target, entry->d_name);

    (void)folder;
    return result < 0 ? result : asb_outcome(symlinkat(target, unfolding->into, entry->d_name));
}

static int stage_folder(int folder, int real, const char *target)
{
    if (mkdirat(folder, STAGING, 0755) < 0)
        return -errno;
    ASB_AUTO_CLOSE int into = asb_open_no_links(folder, STAGING, O_PATH | O_DIRECTORY, 0);
    return into < 0 ? into
                    : asb_each_entry(real, ".", link_entry, &(struct unfolding){target, into});
}

static int stage_file(int folder, int real, mode_t mode)
{
    ASB_AUTO_CLOSE int copy =
        asb_open_no_links(folder, STAGING, O_WRONLY | O_CREAT | O_EXCL, mode & 0777);

    return copy < 0 ? copy : asb_copy_contents(real, copy);
}

bool asb_overlay_unfold(const struct asb_broker *broker, const char *path, const char *target)
{
    char above[PATH_MAX];
    struct stat status;

    if (!is_in_cache(broker, path) || lstat(target, &status) < 0 ||
        !may_copy(broker, target, &status) || asb_path_join(above, path, "") < 0)
        return false;
    asb_path_cut(above);
    ASB_AUTO_CLOSE int folder = asb_open_no_links(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
    ASB_AUTO_CLOSE int real = asb_open_no_links(AT_FDCWD, target, O_RDONLY | O_NONBLOCK, 0);
    if (folder < 0 || real < 0)
        return false;

    int result = S_ISDIR(status.st_mode) ? stage_folder(folder, real, target)
                                         : stage_file(folder, real, status.st_mode);
    if (result == 0)
        result = renameat2(folder, STAGING, folder, asb_path_name(path), RENAME_EXCHANGE);
    return asb_remove_tree(folder, STAGING) == 0 && result == 0;
}
