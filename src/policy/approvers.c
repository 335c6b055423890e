#include "policy/approvers.h"

#include "policy/settings.h"

#include <errno.h>

#define MAKE_ONE                                                                                   \
    "make a key with 'agent-sandbox key new --output alice.key', keep it outside the workspace, "  \
    "and add 'approvers: [alice.key.pub]' to a policy that you name or trust"

enum {
    TIMEOUT_MAX = 24 * 60 * 60
};

int asb_approval_settings_read(struct asb_approval_settings *approval,
                               const struct asb_settings *settings, struct asb_error *error)
{
    const struct asb_setting *required = &settings->of[ASB_KEY_REQUIRE_HUMAN_APPROVAL];
    const struct asb_setting *approvers = &settings->of[ASB_KEY_APPROVERS];
    const struct asb_setting *quorum = &settings->of[ASB_KEY_APPROVALS_REQUIRED];
    const struct asb_setting *timeout = &settings->of[ASB_KEY_APPROVAL_TIMEOUT];

    approval->required = required->choice->value;
    approval->quorum = (unsigned)quorum->choice->value;
    approval->timeout_seconds = timeout->number;
    for (size_t i = 0; i < approvers->count; i++)
        if (!asb_list_has(&approval->approvers, approvers->entries[i].text) &&
            asb_list_add(&approval->approvers, approvers->entries[i].text) < 0)
            return asb_fail_system(error, ENOMEM, "cannot keep approvers");

    size_t count = approval->approvers.count;
    if (approval->required && count == 0)
        return asb_fail_at(error, required->origin,
                           "require_human_approval needs approvers; " MAKE_ONE);
    if (approval->quorum > 1 && approval->quorum > count)
        return asb_fail_at(error, quorum->origin,
                           "approvals_required is %u, but approvers lists %zu; for each, " MAKE_ONE,
                           approval->quorum, count);
    if (timeout->number == 0 || timeout->number > TIMEOUT_MAX)
        return asb_fail_at(error, timeout->origin,
                           "an action is held for at most 24h; write a shorter "
                           "approval_timeout_seconds");
    return 0;
}
