#include "run/authority.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/history.h"
#include "policy/plan.h"
#include "reach/planted.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/*
 * Guarding what `path` leads to is not enough. A link on the way, were it replaced, would hand the
 * next run another file or folder by the same name.
 */
static int seal_way(struct asb_layout *layout, const char *path)
{
    static const char *const streams[] = {"/proc/*", "/dev/fd", "/dev/std*", NULL};
    ASB_AUTO(asb_list_release) struct asb_list turnings = {0};
    char named[PATH_MAX] = "/";

    /* First, since `path` may be the text of a key, which must not be copied. */
    if (!path || access(path, F_OK) < 0)
        return 0;
    if (path[0] != '/' && !getcwd(named, sizeof named))
        return -errno;
    int result = asb_path_join(named, named, path) ?: asb_list_turnings(named, &turnings);

    for (size_t i = 0; result == 0 && i < turnings.count; i++) {
        /* The way to a descriptor is the kernel's, and the sandbox takes it to its own. */
        if (asb_text_among(turnings.items[i], streams))
            continue;
        /* Sealing a name below it, which no file has, leaves alone what else it leads to. */
        result = asb_path_join(named, turnings.items[i], "..");
        if (result == 0 && !asb_list_has(&layout->sealed, named))
            result = asb_list_add(&layout->sealed, named);
    }
    return result;
}

/* What is not there, or is a pipe, needs no guard. */
static int guard(struct asb_layout *layout, struct asb_list *list, const char *path)
{
    char real[PATH_MAX];

    if (!realpath(path, real))
        return 0;
    return asb_list_add(list, real) ?: strcmp(path, real) == 0 ? 0 : seal_way(layout, path);
}

static int seal_ways(struct asb_run *run, const struct asb_run_request *request)
{
    const struct asb_list *files = &run->policy->files;
    const char *const names[] = {
        getenv("HOME"),
        run->state.named,
        getenv(ASB_KEY_VARIABLE),
        request->cloud.server_key,
        request->policy.text ? NULL : request->policy.file,
        request->mandate.grant,
        request->mandate.id_token,
    };
    int result = 0;

    for (size_t i = 0; result == 0 && i < ASB_COUNT(names); i++)
        result = seal_way(&run->survey.layout, names[i]);
    for (size_t i = 0; result == 0 && i < files->count; i++)
        result = seal_way(&run->survey.layout, files->items[i]);
    return result;
}

int asb_authority_guard_pair(struct asb_layout *layout, const char *public_file)
{
    char private_file[PATH_MAX];
    int result = guard(layout, &layout->sealed, public_file);

    if (result < 0 || !asb_text_ends(public_file, ".pub"))
        return result;
    snprintf(private_file, sizeof private_file, "%.*s", (int)(strlen(public_file) - strlen(".pub")),
             public_file);
    return guard(layout, &layout->secrets, private_file);
}

int asb_authority_complete(struct asb_run *run, struct asb_error *error)
{
    const struct asb_list *approvers = &run->policy->approval.approvers;
    const struct asb_list *trusted = &run->mandate.sealed_files;
    struct asb_layout *layout = &run->survey.layout;
    int result = asb_list_add_all(&layout->secrets, &run->mandate.secret_files);

    if (result == 0)
        result = asb_list_add_all(&layout->sealed, trusted);
    for (size_t i = 0; result == 0 && i < trusted->count; i++)
        result = asb_authority_guard_pair(layout, trusted->items[i]);
    for (size_t i = 0; result == 0 && i < approvers->count; i++) {
        if (asb_keyring_add(&run->approvers, approvers->items[i], error) < 0)
            return asb_fail_from(error, -EINVAL, asb_policy_origin(run->policy, "approvers"));
        result = asb_authority_guard_pair(layout, approvers->items[i]);
    }
    run->context = (struct asb_context){
        .policy = run->policy,
        .layout = layout,
        .identity = &run->mandate.identity,
        .grant = run->mandate.grant,
        .plan = run->plan,
        .history = asb_history_new(),
        .parent = run->parent ? &run->parent->context : NULL,
    };
    if (result < 0 || !run->context.history)
        return asb_fail_system(error, ENOMEM, "cannot prepare the run");
    return 0;
}

static int load_plan(struct asb_run *run, const struct asb_run_request *request,
                     struct asb_error *error)
{
    struct asb_policy_request where = {.workspace = run->place.workspace, .home = run->place.home};

    if (request->plan_text)
        return asb_plan_parse(request->plan_text, request->plan, &where, &run->plan, error);
    int result = asb_plan_load(request->plan, &where, &run->plan, error);

    if (result == 0 && guard(&run->survey.layout, &run->survey.layout.sealed, request->plan) < 0)
        return asb_fail_system(error, ENOMEM, "cannot prepare the run");
    return result;
}

int asb_authority_open(struct asb_run *run, const struct asb_run_request *request,
                       struct asb_error *error)
{
    struct asb_mandate_request wanted = request->mandate;
    int result = request->plan ? load_plan(run, request, error) : 0;
    int sealed = result < 0 ? 0 : seal_ways(run, request);

    if (sealed < 0)
        return asb_fail_system(error, sealed, "cannot guard the way to the run's own files");
    for (size_t i = 0; request->tokens && i < request->tokens->count; i++)
        asb_buffer_format(&run->tokens, "%s\n", request->tokens->items[i]);
    wanted.planned_purpose = run->plan ? asb_plan_purpose(run->plan) : NULL;
    run->grant_file = wanted.grant;
    if (result == 0)
        result = asb_mandate_open(&run->mandate, &wanted, run->policy, &run->survey.layout,
                                  &run->state, error);
    return result < 0 ? result : asb_authority_complete(run, error);
}

void asb_authority_release(struct asb_run *run)
{
    asb_history_free(&run->context.history);
    asb_buffer_release(&run->tokens);
    asb_keyring_release(&run->approvers);
    asb_plan_free(&run->plan);
    asb_mandate_release(&run->mandate);
}
