#include "broker/git_config.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/claims.h"
#include "broker/gate.h"
#include "broker/proc.h"
#include "decide/rules.h"
#include "git/config.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define CONFIG_TEXT(variable)                                                                      \
    ASB_AUTO(asb_buffer_release) struct asb_buffer variable = {.limit = ASB_GIT_CONFIG_LIMIT}

bool asb_git_config_at(const struct asb_broker *broker, const char *path)
{
    static const char *const names[] = {"config", "config.worktree", NULL};
    static const char *const references[] = {"*/refs/heads/*", "*/refs/tags/*", "*/refs/remotes/*",
                                             NULL};
    const char *common = broker->setup.context.layout->git_common;

    if (!asb_text_among(asb_path_name(path), names))
        return false;
    const char *inside = strstr(path, ".git/");
    if (!inside && common && asb_path_below(path, common))
        inside = path + strlen(common);
    return inside && !asb_text_among(inside, references);
}

bool asb_git_config_is_filtered(const struct asb_broker *broker, const struct asb_node *node)
{
    static const char *const others[] = {"*/etc/gitconfig", "*/.gitconfig", NULL};
    const struct asb_layout *layout = broker->setup.context.layout;

    /* Of the files that the configuration names, those that are not programs are included ones. */
    return asb_git_config_at(broker, node->path) ||
           (!asb_path_below(node->path, layout->workspace) && asb_text_among(node->path, others)) ||
           (!(node->status.st_mode & S_IXUSR) && asb_list_has(&layout->hooks, node->path));
}

static int read_node(const struct asb_node *node, struct asb_buffer *out)
{
    ASB_AUTO_CLOSE int fd =
        node->folder >= 0 ? asb_open_no_links(node->folder, node->name, O_RDONLY | O_NONBLOCK, 0)
                          : asb_outcome(open(asb_fd_path(node->object).text, O_RDONLY | O_CLOEXEC));

    return fd < 0 ? fd : asb_read_all(fd, out);
}

int asb_git_config_serve(const struct asb_node *node, bool permitted, struct asb_buffer *out)
{
    CONFIG_TEXT(real);
    struct asb_error error;
    int result = read_node(node, &real);

    /* The jail's Landlock rules keep us, too, from a file that lies outside them. */
    if (result == -EACCES && !permitted)
        return 0;
    if (result < 0)
        return result;
    return permitted ? asb_git_config_view(&real, out, &error)
                     : asb_git_config_stand_in(&real, out, &error);
}

unsigned asb_git_config_fact(const struct asb_broker *broker, const struct asb_node *node)
{
    if (!node->exists || node->folder < 0 || !asb_git_config_at(broker, node->path))
        return 0;
    struct asb_claim_key key = asb_claim_key_of_file(node->folder, node->name);
    return asb_claim_exists(broker->setup.claims, ASB_CLAIM_GIT_CONFIG, key.text)
               ? ASB_FACT_HARMLESS
               : 0;
}

bool asb_git_config_is_saved_by(const struct asb_broker *broker, const struct asb_node *from,
                                const struct asb_node *to)
{
    return asb_node_is(from, S_IFREG) && (!to->exists || asb_node_is(to, S_IFREG)) &&
           asb_text_starts(from->path, to->path) &&
           strcmp(from->path + strlen(to->path), ".lock") == 0 &&
           asb_git_config_at(broker, to->path);
}

/* With `anything`, every change is merged; otherwise one that is not harmless is -EPERM. */
static int merge(const struct asb_node *lock, const struct asb_node *config, bool anything,
                 struct asb_buffer *merged, struct asb_error *error)
{
    CONFIG_TEXT(real);
    CONFIG_TEXT(served);
    CONFIG_TEXT(written);
    int result = read_node(lock, &written);

    if (result == 0 && config->exists)
        result = read_node(config, &real);
    if (result < 0)
        return asb_fail_system(error, result, "cannot read the configuration");
    if (config->exists && asb_git_config_view(&real, &served, error) < 0)
        return -EINVAL;
    return asb_git_config_merge(config->exists ? &real : NULL, config->exists ? &served : NULL,
                                &written, anything, merged, error);
}

/* A new file, since the sandbox may still hold the lock file open for writing. */
static int install(const struct asb_broker *broker, const struct asb_node *lock,
                   const struct asb_node *config, const struct asb_buffer *merged)
{
    bool made_here = !config->exists || asb_git_config_fact(broker, config);
    mode_t mode = (config->exists ? config : lock)->status.st_mode & 0777;
    int result = asb_replace_file(config->folder, config->name, merged->data, merged->length, mode);

    if (result == 0 && made_here)
        result = asb_claim_add(broker->setup.claims, ASB_CLAIM_GIT_CONFIG,
                               asb_claim_key_of_file(config->folder, config->name).text);
    return result < 0 ? result : asb_outcome(unlinkat(lock->folder, lock->name, 0));
}

int asb_git_config_save(struct asb_call *call, const struct asb_node *lock,
                        const struct asb_node *config)
{
    struct asb_broker *broker = call->broker;
    struct asb_decision decision = asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, config, 0);
    CONFIG_TEXT(merged);
    struct asb_error error;
    int result = merge(lock, config, false, &merged, &error);

    if (result == 0) {
        decision = asb_gate_judge(broker, ASB_ACTION_FILE_WRITE, config, ASB_FACT_HARMLESS);
    } else if (asb_decision_permits(&decision)) {
        asb_buffer_truncate(&merged, 0);
        result = merge(lock, config, true, &merged, &error);
        if (result < 0)
            return result;
    } else {
        return asb_gate_record(call, &(struct asb_event){.type = ASB_EVENT_FILE_WRITE,
                                                         .target = config->path,
                                                         .decision = decision,
                                                         .operation = "write",
                                                         .detail = error.message});
    }
    result = asb_gate_commit(call, config, &decision, "write", NULL);
    if (result == 0)
        result = asb_gate_change(call, lock, "delete", 0);
    return result < 0 ? result : install(broker, lock, config, &merged);
}
