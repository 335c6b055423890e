#include "policy/advice.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/network_keys.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Up to this many letters and a star also match many unrelated programs. */
    SHORT_NAME = 2
};

struct adviser {
    const struct asb_policy *policy;
    const struct asb_policy_request *request;
    struct asb_list *warnings;
    int status;
};

/* One path that a pattern matches. */
struct example {
    char absolute[PATH_MAX];
    struct asb_path path;
};

static void warn(struct adviser *adviser, struct asb_origin origin, const char *subject,
                 const char *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer line = {0};

    if (strcmp(origin.file, ASB_DEFAULT_PROFILE) == 0 || adviser->status < 0)
        return;
    asb_buffer_format(&line, "%s:%u: \"%s\" %s", origin.file, origin.line, subject, text);
    adviser->status = asb_buffer_status(&line);
    if (adviser->status == 0 && !asb_list_has(adviser->warnings, line.data))
        adviser->status = asb_list_add(adviser->warnings, line.data);
}

static void warn_overruled(struct adviser *adviser, const struct asb_pattern *pattern,
                           const struct asb_pattern *cause, const char *fix)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    asb_buffer_format(&text, "has no effect, since \"%s\" (%s:%u) covers it; %s", cause->text,
                      cause->origin.file, cause->origin.line, fix);
    warn(adviser, pattern->origin, pattern->text, asb_buffer_text(&text));
}

static bool make_example(const struct adviser *adviser, const struct asb_pattern *pattern,
                         struct example *example)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *workspace = adviser->request->workspace;
    const char *glob = pattern->text + pattern->negated;

    if (pattern->anchor == ASB_ANCHOR_HOST && glob[0] == '~') {
        asb_buffer_add_text(&text, adviser->request->home);
        glob++;
    }
    asb_glob_fill(&text, glob, ASB_GLOB_FILLER);
    if (strchr(glob, '[') || asb_path_join(example->absolute, workspace, text.data) < 0)
        return false;
    asb_path_normalise(example->absolute);
    example->path = (struct asb_path){
        example->absolute, asb_path_below(example->absolute, workspace), asb_text_ends(glob, "/")};
    return true;
}

/* "/src" is the top of the repository to git, and the top of the host here. */
static void check_host_slip(struct adviser *adviser, const struct asb_pattern *pattern)
{
    char inside[PATH_MAX];

    if (pattern->text[pattern->negated] == '/' && access(pattern->prefix, F_OK) < 0 &&
        asb_path_join(inside, adviser->request->workspace, pattern->prefix + 1) == 0 &&
        access(inside, F_OK) == 0)
        warn(adviser, pattern->origin, pattern->text,
             "is a path on the host; for the one in the workspace, start it with ./");
}

/* `before` holds the patterns that precede the exception. */
static void check_exception(struct adviser *adviser, const struct asb_paths *all,
                            const struct asb_paths *before, const struct asb_pattern *pattern)
{
    struct example example;

    if (!make_example(adviser, pattern, &example))
        return;
    const struct asb_pattern *cause = asb_paths_forbid(all, &example.path);
    if (cause) {
        warn_overruled(adviser, pattern, cause,
                       cause > pattern ? "put the exception after it"
                                       : "except each folder on the way too");
        return;
    }
    example.path.folder = true;
    if (pattern->literal && pattern->anchor != ASB_ANCHOR_ANYWHERE &&
        !asb_paths_forbid(before, &example.path) && !asb_paths_lead_through(before, &example.path))
        warn(adviser, pattern->origin, pattern->text,
             "has no effect, since no entry before it matches that path; for what a folder holds, "
             "end it with /**");
}

static void check_forbidding(struct adviser *adviser, const struct asb_paths *paths)
{
    ASB_AUTO(asb_paths_free) struct asb_paths *before = NULL;
    struct asb_error error;

    for (size_t i = 0; adviser->status == 0 && i < asb_paths_count(paths); i++) {
        const struct asb_pattern *pattern = asb_paths_at(paths, i);

        check_host_slip(adviser, pattern);
        if (pattern->negated)
            check_exception(adviser, paths, before, pattern);
        if (asb_paths_add(&before, pattern->text, pattern->origin, adviser->request->home, &error) <
            0)
            adviser->status = -ENOMEM;
    }
}

static void check_permitting(struct adviser *adviser, const struct asb_paths *paths, bool writes)
{
    const struct asb_policy *policy = adviser->policy;
    struct example example;

    for (size_t i = 0; i < asb_paths_count(paths); i++) {
        const struct asb_pattern *pattern = asb_paths_at(paths, i);

        check_host_slip(adviser, pattern);
        if (pattern->negated && i == 0)
            warn(adviser, pattern->origin, pattern->text,
                 "has no effect, since an allow list replaces the inherited one; put \"**\" first");
        if (pattern->negated || !make_example(adviser, pattern, &example))
            continue;
        const struct asb_pattern *cause = asb_paths_forbid(policy->denied_paths, &example.path);
        if (cause)
            warn_overruled(adviser, pattern, cause, "add an exception with ! to denied_paths");
        else if (writes && (cause = asb_paths_forbid(policy->protected_paths, &example.path)))
            warn_overruled(adviser, pattern, cause, "add an exception with ! to protected_paths");
    }
}

static void check_workspace_left_out(struct adviser *adviser, const struct asb_paths *paths)
{
    struct asb_path top = {adviser->request->workspace, "", true};

    if (asb_paths_count(paths) == 0 || asb_paths_at(paths, 0)->negated ||
        asb_paths_permit_below(paths, &top))
        return;
    warn(adviser, asb_paths_at(paths, 0)->origin, asb_paths_at(paths, 0)->text,
         "replaces the inherited list, so the workspace is left out; add \"**\" to keep it");
}

static void check_commands(struct adviser *adviser, enum asb_key_id id)
{
    const struct asb_setting *setting = &adviser->policy->settings->of[id];

    for (size_t i = 0; i < setting->count; i++) {
        const struct asb_entry *entry = &setting->entries[i];
        size_t letters = strspn(entry->text, "abcdefghijklmnopqrstuvwxyz");

        if (entry->text[0] == '!' && i == 0 && !asb_key(id)->adds)
            warn(adviser, entry->origin, entry->text,
                 "has no effect, since an allow list replaces the inherited one; put \"*\" first");
        if (letters > 0 && letters <= SHORT_NAME && strcmp(entry->text + letters, "*") == 0)
            warn(adviser, entry->origin, entry->text,
                 "matches every program whose name starts so; for that one program, with any "
                 "arguments, leave out the star");
    }
}

static bool is_allowed(const struct asb_network *network, const struct asb_host_pattern *host)
{
    const struct asb_hosts *const lists[] = {&network->allowed_domains,
                                             &network->allowed_addresses};

    for (size_t i = 0; i < ASB_COUNT(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            if (asb_host_patterns_overlap(&lists[i]->patterns[j], host))
                return true;
    return network->host_ports.count > 0 &&
           (host->kind == ASB_HOST_LOOPBACK ||
            (host->kind == ASB_HOST_RANGE && asb_ip_is_loopback(&host->range.first)));
}

static void check_allowed(struct adviser *adviser, const struct asb_host_pattern *host)
{
    if (!host->negated && !is_allowed(adviser->policy->network, host))
        warn(adviser, host->origin, host->text,
             "is not allowed by being named here; add it to network.allowed_domains");
}

static void check_site(struct adviser *adviser, const struct asb_site *site, enum asb_key_id id)
{
    struct asb_origin origin = adviser->policy->settings->of[id].origin;
    struct asb_host_pattern host;
    struct asb_error error;

    if (site->url && asb_host_pattern_parse(site->endpoint.host, origin, &host, &error) == 0)
        check_allowed(adviser, &host);
}

static void check_registry(struct adviser *adviser, const struct asb_registry *registry,
                           enum asb_key_id index)
{
    const struct asb_hosts *allowed = &adviser->policy->network->allowed_domains;
    struct asb_origin origin = asb_policy_origin(adviser->policy, registry->key);

    check_site(adviser, &registry->index, index);
    check_site(adviser, &registry->files, ASB_KEY_PYPI_FILES);
    if (registry->restricted && !registry->index.url)
        warn(adviser, origin, registry->key,
             "has no registry, so TLS is ended for every host, and packages are told only by the "
             "shape of their URLs; name one");
    for (size_t i = 0; registry->restricted && registry->index.url && i < allowed->count; i++)
        if (allowed->patterns[i].kind == ASB_HOST_ANY)
            warn(adviser, origin, registry->key,
                 "binds only its registry, and any other is within reach; set "
                 "network.allowed_domains");
}

static void check_network(struct adviser *adviser)
{
    const struct asb_network *network = adviser->policy->network;
    const struct asb_packages *packages = adviser->policy->packages;

    if (!network->allowed)
        return;
    for (size_t i = 0; i < network->rule_count; i++)
        check_allowed(adviser, &network->rules[i].host);
    for (size_t i = 0; i < network->host_count; i++)
        check_allowed(adviser, &network->hosts[i].name);
    for (size_t i = 0; i < network->credential_count; i++)
        for (size_t j = 0; j < network->credentials[i].hosts.count; j++)
            check_allowed(adviser, &network->credentials[i].hosts.patterns[j]);
    check_registry(adviser, &packages->of[ASB_ECOSYSTEM_NPM], ASB_KEY_NPM_REGISTRY);
    check_registry(adviser, &packages->of[ASB_ECOSYSTEM_PYPI], ASB_KEY_PYPI_REGISTRY);
}

int asb_policy_advise(const struct asb_policy *policy, const struct asb_policy_request *request,
                      struct asb_list *warnings)
{
    struct adviser adviser = {policy, request, warnings};

    check_commands(&adviser, ASB_KEY_ALLOWED_COMMANDS);
    check_commands(&adviser, ASB_KEY_DENIED_COMMANDS);
    check_workspace_left_out(&adviser, policy->allowed_paths_read);
    check_workspace_left_out(&adviser, policy->allowed_paths_write);
    check_permitting(&adviser, policy->allowed_paths_read, false);
    check_permitting(&adviser, policy->allowed_paths_write, true);
    check_forbidding(&adviser, policy->protected_paths);
    check_forbidding(&adviser, policy->denied_paths);
    check_network(&adviser);
    return adviser.status;
}
