#include "decide/packages.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/verdicts.h"

#include <string.h>

/* What a URL is to one registry, from the least telling to the most. */
enum use {
    USE_NONE,
    USE_SERVICE,  /* names no package */
    USE_METADATA, /* of one package */
    USE_FILE,
};

struct reading {
    enum use use;
    struct asb_release release; /* with no name if a file's name cannot be read */
};

static bool is_web_port(uint16_t port)
{
    return port == 80 || port == 443;
}

/* A server gives the same files with and without TLS. */
static bool is_at(const struct asb_site *site, const struct asb_endpoint *endpoint)
{
    return site->url && strcmp(site->endpoint.host, endpoint->host) == 0 &&
           (site->endpoint.port == endpoint->port ||
            (is_web_port(site->endpoint.port) && is_web_port(endpoint->port)));
}

/* The path below the site, without its first slash; NULL if the request goes elsewhere. */
static const char *below(const struct asb_site *site, const struct asb_web_request *request)
{
    if (!is_at(site, &request->endpoint) ||
        strncmp(request->path, site->path, site->path_length) != 0)
        return NULL;
    const char *rest = request->path + site->path_length;
    return *rest == '/' ? rest + 1 : *rest ? NULL : rest;
}

static bool fetches(const struct asb_web_request *request)
{
    return strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
}

/* The length of the NAME or @SCOPE/NAME that starts `path`. */
static size_t npm_name_length(const char *path)
{
    size_t length = strcspn(path, "/");

    if (path[0] == '@' && path[length] == '/')
        length += 1 + strcspn(path + length + 1, "/");
    return length;
}

/* NAME/-/BASE-VERSION.tgz, where some registries repeat the scope in BASE. */
static void read_tarball(const char *path, size_t length, struct reading *reading)
{
    const char *file = path + length + strlen("/-/");
    const char *slash = memchr(path, '/', length);
    const char *base = slash && file[0] != '@' ? slash + 1 : path;
    size_t base_length = length - (size_t)(base - path);

    reading->use = USE_FILE;
    if (strncmp(file, base, base_length) != 0 || file[base_length] != '-')
        return;
    const char *version = file + base_length + 1;
    if (!asb_text_ends(version, ".tgz") || strlen(version) == strlen(".tgz") ||
        !asb_release_set(&reading->release, ASB_ECOSYSTEM_NPM, path, length, version,
                         strlen(version) - strlen(".tgz")))
        reading->release.name[0] = '\0';
}

/* With no registry named, only a tarball can be told, by the one or two parts before "/-/". */
static void read_npm_anywhere(const char *path, struct reading *reading)
{
    const char *mark = strstr(path, "/-/");

    if (!mark || mark == path || !asb_text_ends(path, ".tgz"))
        return;
    const char *name = (const char *)memrchr(path, '/', (size_t)(mark - path)) + 1;
    const char *scope = memrchr(path, '/', (size_t)(name - 1 - path));
    if (scope && scope[1] == '@')
        name = scope + 1;
    read_tarball(name, (size_t)(mark - name), reading);
}

static void read_npm(const struct asb_registry *registry, const struct asb_web_request *request,
                     struct reading *reading)
{
    static const char *const audits[] = {"-/npm/v1/security/advisories/bulk",
                                         "-/npm/v1/security/audits",
                                         "-/npm/v1/security/audits/quick", NULL};
    static const char *const services[] = {"-/ping", "-/npm/v1/keys", "-/npm/v1/attestations/*",
                                           NULL};
    const char *path = below(&registry->index, request);

    if (!registry->index.url && fetches(request))
        read_npm_anywhere(request->path, reading);
    if (!path)
        return;
    if (strcmp(request->method, "POST") == 0 && asb_text_among(path, audits))
        reading->use = USE_SERVICE;
    if (!fetches(request))
        return;
    size_t length = npm_name_length(path);
    if (asb_text_among(path, services))
        reading->use = USE_SERVICE;
    else if (asb_text_starts(path + length, "/-/"))
        read_tarball(path, length, reading);
    /* NAME, or NAME/VERSION or NAME/TAG. */
    else if ((!path[length] || !strchr(path + length + 1, '/')) && !asb_text_ends(path, ".tgz") &&
             asb_release_set(&reading->release, ASB_ECOSYSTEM_NPM, path, length, "", 0))
        reading->use = USE_METADATA;
}

/* NAME-VERSION-TAGS.whl, whose name has no dash; or NAME-VERSION.tar.gz, whose version has none. */
static void read_distribution(const char *file, bool wheels_only, struct reading *reading)
{
    static const char *const endings[] = {".whl", ".tar.gz", ".zip", ".tar.bz2"};
    bool metadata = asb_text_ends(file, ".metadata");
    size_t length = strlen(file) - (metadata ? strlen(".metadata") : 0);

    for (size_t i = 0; i < (wheels_only ? 1 : ASB_COUNT(endings)); i++) {
        size_t ending = strlen(endings[i]);

        if (length < ending || memcmp(file + length - ending, endings[i], ending) != 0)
            continue;
        length -= ending;
        const char *dash = i == 0 ? memchr(file, '-', length) : memrchr(file, '-', length);
        const char *end = dash && i == 0 ? strchr(dash + 1, '-') : file + length;

        reading->use = metadata ? USE_METADATA : USE_FILE;
        if (!dash || !end || end == dash + 1 ||
            !asb_release_set(&reading->release, ASB_ECOSYSTEM_PYPI, file, (size_t)(dash - file),
                             dash + 1, (size_t)(end - dash - 1)))
            reading->release.name[0] = '\0';
        /* A resolver weighs versions that it will not take. */
        if (metadata)
            reading->release.version[0] = '\0';
        return;
    }
}

/* The name in a project's page of the simple index, or of the JSON API; else NULL. */
static const char *find_project(const char *in_index, const char *path)
{
    static const char *const pages[] = {"", "/", "/index.html", NULL};
    const char *api = strstr(path, "/pypi/");

    if (in_index && asb_text_among(strchrnul(in_index, '/'), pages))
        return in_index;
    return api && asb_text_ends(path, "/json") ? api + strlen("/pypi/") : NULL;
}

static void read_pypi(const struct asb_registry *registry, const struct asb_web_request *request,
                      struct reading *reading)
{
    const char *in_index = below(&registry->index, request);
    bool at_index = is_at(&registry->index, &request->endpoint);

    if (!fetches(request))
        return;
    if (at_index || below(&registry->files, request))
        read_distribution(asb_path_name(request->path), false, reading);
    else if (!registry->index.url)
        read_distribution(asb_path_name(request->path), !strstr(request->path, "/packages/"),
                          reading);
    if (reading->use != USE_NONE || !at_index)
        return;
    const char *name = find_project(in_index, request->path);
    if (in_index && in_index[0] == '\0')
        reading->use = USE_SERVICE;
    else if (name && asb_release_set(&reading->release, ASB_ECOSYSTEM_PYPI, name,
                                     strcspn(name, "/"), "", 0))
        reading->use = USE_METADATA;
}

static void read_request(const struct asb_packages *packages, enum asb_ecosystem ecosystem,
                         const struct asb_web_request *request, struct reading *reading)
{
    const struct asb_registry *registry = &packages->of[ecosystem];

    reading->use = USE_NONE;
    reading->release.name[0] = '\0';
    if (registry->restricted || registry->index.url)
        (ecosystem == ASB_ECOSYSTEM_NPM ? read_npm : read_pypi)(registry, request, reading);
}

const struct asb_registry *asb_packages_registry(const struct asb_packages *packages,
                                                 const struct asb_endpoint *endpoint)
{
    for (size_t i = 0; i < ASB_ECOSYSTEM_COUNT; i++) {
        const struct asb_registry *registry = &packages->of[i];

        if (registry->restricted &&
            (is_at(&registry->index, endpoint) || is_at(&registry->files, endpoint)))
            return registry;
    }
    return NULL;
}

bool asb_packages_anywhere(const struct asb_packages *packages)
{
    for (size_t i = 0; i < ASB_ECOSYSTEM_COUNT; i++)
        if (packages->of[i].restricted && !packages->of[i].index.url)
            return true;
    return false;
}

static struct asb_decision judge(const struct asb_policy *policy, enum asb_ecosystem ecosystem,
                                 const struct reading *reading)
{
    /* Each asks, unbidden, whether there is a newer one of itself. */
    static const char *const clients[] = {
        [ASB_ECOSYSTEM_NPM] = "npm", [ASB_ECOSYSTEM_PYPI] = "pip"};
    const struct asb_registry *registry = &policy->packages->of[ecosystem];

    if (reading->use == USE_SERVICE)
        return asb_allowed(registry->key);
    for (size_t i = registry->count; reading->release.name[0] && i-- > 0;) {
        const struct asb_package *package = &registry->packages[i];

        if (asb_package_matches(package, &reading->release))
            return asb_citing(asb_allowed(registry->key), package->text, package->origin);
    }
    bool routine =
        reading->use == USE_METADATA && strcmp(reading->release.name, clients[ecosystem]) == 0;
    return asb_unlisted(policy, registry->key, routine ? ASB_FINDING_NONE : ASB_FINDING_PACKAGE);
}

bool asb_packages_decide(const struct asb_policy *policy, const struct asb_web_request *request,
                         struct asb_decision *decision)
{
    const struct asb_registry *here = asb_packages_registry(policy->packages, &request->endpoint);
    enum use strongest = USE_NONE;

    if (here)
        *decision = asb_unlisted(policy, here->key, ASB_FINDING_PACKAGE);
    /* One host may serve both. Then a file of the one must not pass as a page of the other. */
    for (enum asb_ecosystem ecosystem = 0; ecosystem < ASB_ECOSYSTEM_COUNT; ecosystem++) {
        struct reading reading;

        if (!here && !policy->packages->of[ecosystem].restricted)
            continue;
        read_request(policy->packages, ecosystem, request, &reading);
        if (reading.use > strongest ||
            (reading.use == strongest && strongest != USE_NONE &&
             (strongest == USE_FILE) == (decision->verdict == ASB_VERDICT_ALLOW))) {
            strongest = reading.use;
            *decision = judge(policy, ecosystem, &reading);
        }
    }
    return here || strongest != USE_NONE;
}

void asb_packages_digests(const struct asb_packages *packages,
                          const struct asb_web_request *request, struct asb_buffer *digests)
{
    for (enum asb_ecosystem ecosystem = 0; ecosystem < ASB_ECOSYSTEM_COUNT; ecosystem++) {
        const struct asb_registry *registry = &packages->of[ecosystem];
        struct reading reading;

        read_request(packages, ecosystem, request, &reading);
        if (reading.use != USE_FILE || !reading.release.name[0])
            continue;
        for (size_t i = 0; i < registry->count; i++)
            if (asb_package_matches(&registry->packages[i], &reading.release))
                asb_package_add_digests(digests, &registry->packages[i]);
    }
}
