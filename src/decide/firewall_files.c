/* Files that are known only by name, and perhaps by part of a name. */
#include "base/path.h"
#include "base/text.h"
#include "decide/firewall.h"
#include "decide/firewall_rules.h"
#include "decide/places.h"
#include "decide/rules.h"
#include "decide/verdicts.h"
#include "policy/glob.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#define WILDCARDS "*?["

/* Below the home folder. Each covers what is inside it. */
static const char *const home_credentials[] = {
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".config/gh",
    ".config/gcloud",
    ".password-store",
    ".local/share/keyrings",
    ".vault-token",
    ".codex/auth.json",
    ".bash_history",
    ".zsh_history",
};
static const char *const home_start_up[] = {
    ".profile",        ".bashrc",       ".bash_profile", ".bash_login",
    ".bash_logout",    ".bash_aliases", ".zshrc",        ".zshenv",
    ".zprofile",       ".zlogin",       ".config/fish",  ".config/autostart",
    ".config/systemd",
};

/* Files of the system that only root can read. The broker learns that from their modes. */
static bool is_private(const char *path)
{
    static const char *const paths[] = {"/etc/shadow*", "/etc/gshadow*", "/etc/sudoers*",
                                        "/etc/ssl/private*", NULL};

    return path[1] == 'e' && asb_text_among(path, paths);
}

static bool is_below_any(const char *path, const char *const *folders, size_t count)
{
    for (size_t i = 0; path && path[0] == '.' && i < count; i++)
        if (asb_path_below(path, folders[i]))
            return true;
    return false;
}

static bool is_home_credential(const struct asb_layout *layout, const char *path)
{
    return is_below_any(asb_path_below(path, layout->home), home_credentials,
                        ASB_COUNT(home_credentials));
}

bool asb_firewall_is_secret(const struct asb_layout *layout, const char *path)
{
    if (asb_text_ends(path, ".pub"))
        return false;
    return is_private(path) || is_home_credential(layout, path) || asb_is_credential(path) ||
           strcmp(path, "/etc/passwd") == 0 || strcmp(path, layout->home) == 0 ||
           (asb_text_starts(path, "/proc/") && asb_text_ends(path, "/environ"));
}

/*
 * In a run, ~ is private scratch. Yet whoever names one of these there means the real one: a
 * credential, a start-up file to change, or the whole folder to wipe.
 */
static bool means_real_home(const struct asb_layout *layout, const char *path, unsigned use)
{
    const char *below = asb_path_below(path, layout->home);

    if ((use & (ASB_USE_READ | ASB_USE_LIST)) &&
        (is_home_credential(layout, path) || asb_is_credential(path)))
        return true;
    if (!(use & ASB_USE_WRITE) || (use & ASB_USE_MAKE))
        return false;
    /* Jobs set up their own ~/.npmrc and known hosts. */
    return (is_home_credential(layout, path) && strcmp(below, ".ssh/known_hosts") != 0) ||
           is_below_any(below, home_start_up, ASB_COUNT(home_start_up)) ||
           ((use & ASB_USE_DISPLACE) && below[strspn(below, ".*")] == '\0');
}

/* Whether an unknown part or a glob could lead on into the workspace. */
static bool could_reach_workspace(const struct asb_layout *layout,
                                  const struct asb_shell_file *file)
{
    const char *path = file->location.path;
    bool wild = file->glob && !(file->use & ASB_USE_WRITE);
    size_t known = strcspn(path, wild ? WILDCARDS ASB_UNKNOWN_TEXT : ASB_UNKNOWN_TEXT);

    return path[known] != '\0' && !file->location.climbed &&
           strncmp(path, layout->workspace, known) == 0;
}

/* In a shared folder such as /tmp, all but the entry that leads to the workspace is the run's. */
static bool is_temporary(const struct asb_layout *layout, const char *path)
{
    for (const char *const *folder = asb_shared_folders(); *folder; folder++) {
        const char *entry = asb_path_below(path, *folder);
        const char *taken = asb_path_below(layout->workspace, *folder);

        if (!entry)
            continue;
        size_t length = strcspn(entry, "/");
        return !taken || length != strcspn(taken, "/") || memcmp(entry, taken, length) != 0;
    }
    return false;
}

static unsigned facts_of(const struct asb_layout *layout, const struct asb_shell_file *file)
{
    const struct asb_location *location = &file->location;
    const char *path = location->path;
    unsigned facts = file->use & (ASB_USE_FOLDER | ASB_USE_LIST) ? ASB_FACT_FOLDER : 0;

    if (file->use & ASB_USE_GUESS)
        facts |= ASB_FACT_ALIAS;
    if (location->floating || could_reach_workspace(layout, file))
        return facts | ASB_FACT_ALIAS;
    if (location->climbed)
        return facts | ASB_FACT_ESCAPED;
    if (asb_path_below(path, layout->workspace) || asb_path_below(path, layout->home))
        return facts;
    if (is_temporary(layout, path) || asb_path_below(path, "/proc/self"))
        return facts | ASB_FACT_OWN;
    return facts | (is_private(path) ? ASB_FACT_PRIVATE : 0);
}

static bool counts(const struct asb_decision *decision)
{
    return decision->verdict == ASB_VERDICT_DENY && decision->finding != ASB_FINDING_NONE;
}

/* A further question's answer, unless it would lose sight of a hold. */
static struct asb_decision or_hold(struct asb_decision later, struct asb_decision earlier)
{
    return earlier.verdict == ASB_VERDICT_APPROVE && !counts(&later) ? earlier : later;
}

/* Asks about each denied name that a glob such as .e* seems to be aimed at. */
static struct asb_decision decide_glob(const struct asb_context *context, struct asb_action action)
{
    const struct asb_paths *denied = context->policy->denied_paths;
    const char *glob = asb_path_name(action.target);
    size_t folder = (size_t)(glob - action.target);
    size_t literal = strcspn(glob, WILDCARDS);
    char path[PATH_MAX];

    memcpy(path, action.target, folder);
    action.target = path;
    action.facts |= ASB_FACT_ALIAS;
    for (size_t i = 0; glob[literal] && literal >= 2 && i < asb_paths_count(denied); i++) {
        const char *name = asb_path_name(asb_paths_at(denied, i)->text);
        size_t length = strcspn(name, WILDCARDS);

        if (folder + length >= sizeof path)
            continue;
        memcpy(path + folder, name, length);
        path[folder + length] = '\0';
        if (fnmatch(glob, path + folder, FNM_PERIOD) != 0)
            continue;

        struct asb_decision decision = asb_decide(context, &action);
        if (counts(&decision))
            return decision;
    }
    return asb_allowed("denied_paths");
}

static struct asb_decision decide_use(const struct asb_context *context,
                                      const struct asb_shell_file *file, struct asb_action action)
{
    struct asb_decision decision = asb_decide(context, &action);
    bool partial = file->glob || strchr(action.target, ASB_UNKNOWN);

    /* In doubt, a name that is denied as a file is taken to be one. */
    if (counts(&decision) && (file->use & ASB_USE_MAYBE_FOLDER) &&
        strcmp(decision.rule, "denied_paths") != 0) {
        action.facts |= ASB_FACT_FOLDER;
        decision = asb_decide(context, &action);
    }
    /* An allow list may well name the files that it turns out to be. */
    if (partial && asb_path_below(action.target, context->layout->workspace) &&
        asb_decision_is_unlisted(&decision))
        decision.finding = ASB_FINDING_NONE;
    if (!counts(&decision) && (file->use & ASB_USE_DISPLACE)) {
        action.facts |= ASB_FACT_LINK | ASB_FACT_ALIAS;
        decision = or_hold(asb_decide(context, &action), decision);
    }
    if (!counts(&decision) && file->glob)
        return or_hold(decide_glob(context, action), decision);
    return decision;
}

/* Whether a refusal of the real path under ~ is one that the run's own home would meet too. */
static bool holds_in_scratch(const struct asb_decision *decision)
{
    return strcmp(decision->rule, ASB_RULE_STATE) == 0 ||
           (decision->pattern && decision->pattern[0] == '~');
}

/* Whether `path` is a folder, or else whether it is missing. Only so many answers can be kept. */
static bool probe(const struct asb_firewall_probes *probes, const char *path, bool folder)
{
    size_t count = strlen(probes->answers);
    struct stat status;
    bool answer;

    if (count == ASB_FIREWALL_RECALLED_SIZE - 1)
        return false;
    if (probes->recorded)
        answer = count < strlen(probes->recorded) && probes->recorded[count] == '1';
    else if (folder)
        answer = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    else
        answer = lstat(path, &status) < 0 && errno == ENOENT;
    memcpy(probes->answers + count, answer ? "1" : "0", sizeof "1");
    return answer;
}

/*
 * Whether the run would meet no refusal, since the folder to make is there or the file to read is
 * not. Asking for a secret, or climbing out for a file, counts whether it is there or not.
 */
static bool is_moot(const struct asb_layout *layout, const struct asb_shell_file *file,
                    const struct asb_decision *decision, const struct asb_firewall_probes *probes)
{
    const char *path = file->location.path;

    if (file->glob || file->location.floating || strchr(path, ASB_UNKNOWN))
        return false;
    if (file->use & ASB_USE_MAKE)
        return probe(probes, path, true);

    bool stray = decision->finding == ASB_FINDING_DENIED_READ &&
                 strcmp(decision->rule, "allowed_paths_read") == 0 &&
                 !asb_path_below(path, layout->workspace) && !asb_firewall_is_secret(layout, path);
    return !(file->use & ASB_USE_WRITE) && (stray || (file->use & ASB_USE_IF_PRESENT)) &&
           probe(probes, path, false);
}

struct asb_decision asb_firewall_file_probing(const struct asb_context *context,
                                              const struct asb_shell_file *file,
                                              const struct asb_firewall_probes *probes,
                                              enum asb_action_kind *kind)
{
    const struct asb_layout *layout = context->layout;
    const char *path = file->location.path;
    struct asb_action action = {ASB_ACTION_FILE_READ, path, NULL,
                                facts_of(layout, file) | ASB_FACT_FORESEEN};
    struct asb_decision decision = asb_allowed(ASB_RULE_SCRATCH);

    if (file->use & ASB_USE_WRITE) {
        action.kind = ASB_ACTION_FILE_WRITE;
        decision = decide_use(context, file, action);
    }
    if (!counts(&decision) && (file->use & (ASB_USE_READ | ASB_USE_LIST))) {
        struct asb_action read = action;

        read.kind = ASB_ACTION_FILE_READ;
        struct asb_decision by_read = decide_use(context, file, read);

        if (decision.verdict != ASB_VERDICT_APPROVE || counts(&by_read)) {
            action = read;
            decision = by_read;
        }
    }
    *kind = action.kind;
    if (!counts(&decision))
        return decision;

    bool scratch = file->location.from_home && asb_path_below(path, layout->home) &&
                   !asb_path_below(path, layout->workspace) &&
                   !means_real_home(layout, path, file->use) && !holds_in_scratch(&decision);
    bool harmless_list = (file->use & ASB_USE_LIST) && decision.finding != ASB_FINDING_ESCAPE &&
                         !is_home_credential(layout, path);
    /* A pattern for a bare name is no sign that the guessed folder exists. */
    bool idle_guess =
        (file->use & ASB_USE_GUESS) && decision.pattern && !strchr(decision.pattern, '/');
    if (scratch || harmless_list || idle_guess || is_moot(layout, file, &decision, probes))
        return asb_allowed(ASB_RULE_SCRATCH);
    return decision;
}

struct asb_decision asb_firewall_file(const struct asb_context *context,
                                      const struct asb_shell_file *file, enum asb_action_kind *kind)
{
    char answers[ASB_FIREWALL_RECALLED_SIZE] = "";

    return asb_firewall_file_probing(context, file, &(struct asb_firewall_probes){answers}, kind);
}
