#include "policy/reload.h"

#include "policy/compile.h"
#include "policy/hash.h"

#include <errno.h>
#include <string.h>

/* The sandbox was handed what came of the three at its start. */
static bool can_change(enum asb_key_id id)
{
    if (id == ASB_KEY_CREDENTIALS || id == ASB_KEY_CA_FILE || id == ASB_KEY_PUBLISH)
        return false;
    return id == ASB_KEY_ALLOW_NETWORK || (id >= ASB_KEY_NETWORK && id <= ASB_KEY_PYPI_FILES);
}

static int take_setting(const struct asb_policy *running, const struct asb_policy *fresh,
                        enum asb_key_id id, struct asb_policy *policy)
{
    const struct asb_setting *old = &running->settings->of[id];
    const struct asb_setting *new = &fresh->settings->of[id];
    char hashes[2][65];

    if (can_change(id))
        return asb_setting_copy(&policy->settings->of[id], new);
    asb_setting_hash(asb_key(id), old, running, hashes[0]);
    asb_setting_hash(asb_key(id), new, fresh, hashes[1]);
    if (!asb_key(id)->unhashed && strcmp(hashes[0], hashes[1]) != 0 &&
        asb_list_format(&policy->notices, "the change to %s applies only to later runs",
                        asb_key(id)->name) < 0)
        return -ENOMEM;
    return asb_setting_copy(&policy->settings->of[id], old);
}

static int combine(const struct asb_policy *running, struct asb_policy *fresh,
                   struct asb_policy *policy)
{
    struct asb_document *empty = policy->nodes;
    int result = 0;

    for (enum asb_key_id id = 0; result == 0 && id < ASB_KEY_COUNT; id++)
        result = take_setting(running, fresh, id, policy);
    if (result == 0)
        result = asb_list_add_all(&policy->files, &running->files);
    if (result == 0)
        result = asb_list_add_all(&policy->secrets, &running->secrets);
    if (result == 0)
        result = asb_list_add_all(&policy->places, &running->places);
    /* The fresh settings refer to these. */
    policy->names = fresh->names;
    policy->nodes = fresh->nodes;
    fresh->names = (struct asb_list){0};
    fresh->nodes = empty;
    policy->source_count = running->source_count;
    policy->pinned = fresh->pinned;
    policy->distrusted = fresh->distrusted;
    return result;
}

int asb_policy_reload(const struct asb_policy *running, const struct asb_policy_request *request,
                      struct asb_policy **policy, struct asb_error *error)
{
    ASB_AUTO(asb_policy_free) struct asb_policy *fresh = NULL;
    int result = asb_policy_load(request, &fresh, error);

    *policy = NULL;
    if (result < 0)
        return result;
    if (running->pinned && !fresh->pinned)
        return asb_fail(error, ESTALE,
                        "%s has changed since it was trusted; read it, then run "
                        "'agent-sandbox policy trust %s/%s'",
                        ASB_POLICY_FILE, running->workspace, ASB_POLICY_FILE);
    /* Only the files that the run began with are sealed against it. */
    for (size_t i = 0; i < fresh->files.count; i++)
        if ((i < fresh->source_count || asb_list_has(&fresh->consulted, fresh->files.items[i])) &&
            !asb_list_has(&running->files, fresh->files.items[i]))
            return asb_fail(error, EPERM,
                            "%s was no part of the policy when the run began, so the sandbox may "
                            "have written it; start a new run",
                            fresh->files.items[i]);
    *policy = asb_policy_new(running->workspace, running->home);
    if (!*policy || combine(running, fresh, *policy) < 0)
        result = asb_fail_system(error, ENOMEM, "cannot load the policy");
    if (result == 0)
        result = asb_compile(*policy, ASB_ASK_ABOUT_NETWORK, error);
    if (result < 0)
        asb_policy_free(policy);
    return result;
}
