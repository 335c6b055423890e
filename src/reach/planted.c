#include "reach/planted.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/way.h"
#include "decide/places.h"
#include "decide/verdicts.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const authorities[] = {"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE",
                                          "NODE_EXTRA_CA_CERTS", NULL};

/* By the lists alone: the next run in this workspace may have another grant, plan or history. */
static bool may_write(const struct asb_context *context, const char *path, unsigned facts)
{
    struct asb_action action = {ASB_ACTION_FILE_WRITE, path, .facts = facts};

    return !asb_is_plain_device(path) &&
           asb_decide_file(context, &action).verdict != ASB_VERDICT_DENY;
}

/* Without namespaces, a run may make any new entry in /tmp and its like. */
static bool is_free_to_take(const char *path)
{
    char folder[PATH_MAX];

    stpcpy(folder, path);
    asb_path_cut(folder);
    return asb_text_among(folder, asb_shared_folders());
}

/* Resolves `named` into `at`. `context` may be NULL. */
static bool can_be_bent(const char *workspace, const struct asb_context *context, const char *named,
                        char at[PATH_MAX])
{
    struct asb_way way;

    for (asb_way_begin(&way, named, at); way.next;) {
        if (asb_way_advance(&way) < 0 || asb_path_below(at, workspace) ||
            (context && may_write(context, at, 0)))
            return true;
        int linked = asb_way_follow(&way);
        if (linked < 0 || (!linked && errno == ENOENT && context && is_free_to_take(at)))
            return true;
    }
    return false;
}

int asb_list_turnings(const char *named, struct asb_list *turnings)
{
    char at[PATH_MAX];
    struct asb_way way;

    for (asb_way_begin(&way, named, at); way.next;) {
        bool climbs = strcmp(way.next, "..") == 0 || asb_text_starts(way.next, "../");
        int result = climbs ? asb_list_add(turnings, at) : 0;

        if (result == 0)
            result = asb_way_advance(&way);
        if (result == 0)
            result = asb_way_follow(&way);
        if (result > 0)
            result = asb_list_add(turnings, way.link);
        if (result < 0)
            return result;
    }
    return 0;
}

bool asb_leads_through(const char *workspace, const char *named)
{
    char real[PATH_MAX];

    return can_be_bent(workspace, NULL, named, real);
}

/* Whether a pattern of allowed_paths_write names an entry of `folder`, which need not exist. */
static bool has_writable_entry(const struct asb_context *context, const char *folder)
{
    const struct asb_paths *list = context->policy->allowed_paths_write;

    for (size_t i = 0; i < asb_paths_count(list); i++) {
        const struct asb_pattern *pattern = asb_paths_at(list, i);
        const char *below =
            pattern->anchor == ASB_ANCHOR_HOST ? asb_path_below(pattern->prefix, folder) : NULL;

        if (below && !strchr(below, '/') && may_write(context, pattern->prefix, 0))
            return true;
    }
    return false;
}

bool asb_is_within_reach(const struct asb_context *context, const char *path)
{
    char real[PATH_MAX];
    struct stat status;

    while (context->parent)
        context = context->parent;
    if (path[0] != '/' || strlen(path) >= PATH_MAX ||
        can_be_bent(context->layout->workspace, context, path, real))
        return true;
    return (stat(real, &status) < 0 || S_ISDIR(status.st_mode)) &&
           (may_write(context, real, ASB_FACT_FOLDER) || has_writable_entry(context, real));
}

/* A folder of authorities is mostly links. The system's holds hundreds, and only root made them. */
static bool links_into_reach(const struct asb_context *context, const char *path)
{
    DIR *folder = asb_system_place_of(path) ? NULL : opendir(path);
    char link[PATH_MAX];
    bool found = false;

    if (!folder)
        return false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found =
            (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
            (asb_path_join(link, path, entry->d_name) < 0 || asb_is_within_reach(context, link));
    closedir(folder);
    return found;
}

static bool names_planted_authority(const struct asb_context *context, const char *word)
{
    return asb_is_within_reach(context, word) || links_into_reach(context, word);
}

/* Two slashes are the rest of a URL, and three that of a file's. */
static bool names_planted_path(const struct asb_context *context, const char *word)
{
    return word[0] == '/' && (word[1] != '/' || word[2] == '/') && strlen(word) < PATH_MAX &&
           asb_is_within_reach(context, word);
}

static bool has_word(const struct asb_context *context, const char *value, const char *separators,
                     bool (*is_planted)(const struct asb_context *, const char *))
{
    ASB_AUTO_FREE char *copy = strdup(value);

    for (char *rest = copy; rest;) {
        const char *word = strsep(&rest, separators);

        if (word[0] != '\0' && is_planted(context, word))
            return true;
    }
    return !copy;
}

static bool are_planted_authorities(const struct asb_context *context, const char *name,
                                    const char *value)
{
    return has_word(context, value, strcmp(name, "SSL_CERT_DIR") == 0 ? ":" : "",
                    names_planted_authority);
}

bool asb_variable_is_planted(const struct asb_context *context, const char *entry)
{
    const char *value = strchrnul(entry, '=');

    if (*value++ == '\0' || asb_text_starts(entry, "HOME="))
        return false;
    for (const char *const *name = authorities; *name; name++)
        if (asb_text_starts(entry, *name) && entry[strlen(*name)] == '=')
            return are_planted_authorities(context, *name, value);
    /* A list of paths, which may hold spaces; or options, as in "--require=/a/b.js -x". */
    return has_word(context, value, ":", names_planted_path) ||
           has_word(context, value, " \t\n:;,=\"'", names_planted_path);
}

static int pass_search_path(const struct asb_context *context, const char *value,
                            struct asb_list *environment)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer kept = {0};
    ASB_AUTO_FREE char *folders = strdup(value);

    for (char *rest = folders; rest;) {
        const char *folder = strsep(&rest, ":");

        if (!asb_is_within_reach(context, folder))
            asb_buffer_format(&kept, "%s%s", kept.length > 0 ? ":" : "", folder);
    }
    if (!folders || kept.status < 0)
        return -ENOMEM;
    /* An empty one would mean the current folder. */
    return asb_list_format(environment, "PATH=%s", kept.length > 0 ? kept.data : "/usr/bin:/bin");
}

int asb_variables_pass(const struct asb_context *context, const char *const *patterns,
                       struct asb_list *environment)
{
    int result = 0;

    for (char **entry = environ; result == 0 && *entry; entry++) {
        if (!asb_text_among(*entry, patterns))
            continue;
        if (context && asb_text_starts(*entry, "PATH="))
            result = pass_search_path(context, *entry + strlen("PATH="), environment);
        else if (!context || !asb_variable_is_planted(context, *entry))
            result = asb_list_add(environment, *entry);
    }
    return result;
}

int asb_variables_pass_https(const struct asb_context *context, struct asb_list *environment)
{
    static const char *const patterns[] = {
        "https_proxy=*",   "HTTPS_PROXY=*",  "no_proxy=*",       "NO_PROXY=*",
        "SSL_CERT_FILE=*", "SSL_CERT_DIR=*", "CURL_CA_BUNDLE=*", NULL};

    return asb_variables_pass(context, patterns, environment);
}

const char *asb_planted_authorities(const struct asb_context *context)
{
    for (const char *const *name = authorities; *name; name++)
        if (are_planted_authorities(context, *name, getenv(*name) ?: ""))
            return *name;
    return NULL;
}
