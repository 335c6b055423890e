#include "broker/hard_links.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "broker/claims.h"

#include <fcntl.h>
#include <stdio.h>

#define STAGING ".agent-sandbox-parting"

static struct asb_claim_key key_of(const struct asb_node *node)
{
    return node->folder < 0 ? asb_claim_key_of_file(node->object, "")
                            : asb_claim_key_of_file(node->folder, node->name);
}

bool asb_has_twin(const struct asb_node *node)
{
    return asb_node_is(node, S_IFREG) && node->status.st_nlink > 1;
}

int asb_hard_links_note(const struct asb_broker *broker, struct asb_node *node)
{
    if (node->status.st_nlink > 1 || (node->folder < 0 && node->status.st_nlink > 0))
        return 0;
    return asb_claim_add(broker->setup.claims, ASB_CLAIM_LINKED, key_of(node).text);
}

bool asb_hard_links_are_own(const struct asb_broker *broker, const struct asb_node *node)
{
    return asb_claim_exists(broker->setup.claims, ASB_CLAIM_LINKED, key_of(node).text);
}

static int fill(struct asb_broker *broker, const struct asb_node *node, int copy)
{
    const struct timespec times[] = {node->status.st_atim, node->status.st_mtim};
    ASB_AUTO_CLOSE int old = asb_open_no_links(node->folder, node->name, O_RDONLY | O_NONBLOCK, 0);
    int result = old < 0 ? old : asb_usage_watch(&broker->usage, copy, node->path, NULL);

    if (result == 0)
        result = asb_copy_contents(old, copy);
    if (result == 0 && (fchmod(copy, node->status.st_mode & 0777) < 0 || futimens(copy, times) < 0))
        result = -errno;
    return result;
}

int asb_hard_links_part(struct asb_broker *broker, struct asb_node *node)
{
    if (!asb_has_twin(node) || node->folder < 0 || asb_hard_links_are_own(broker, node))
        return 0;
    ASB_AUTO_CLOSE int copy =
        asb_open_no_links(node->folder, STAGING, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (copy < 0)
        return copy == -EEXIST ? -EBUSY : copy;

    int result = fill(broker, node, copy);
    if (result == 0)
        result = asb_outcome(renameat(node->folder, STAGING, node->folder, node->name));
    if (result < 0) {
        unlinkat(node->folder, STAGING, 0);
        return result;
    }
    asb_close(&node->object);
    return asb_outcome(fstat(copy, &node->status));
}
