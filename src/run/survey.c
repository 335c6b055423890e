#include "run/survey.h"

#include "base/helper.h"
#include "base/path.h"
#include "base/text.h"
#include "decide/places.h"
#include "reach/planted.h"
#include "run/toolchains.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int add_exposure(struct asb_exposures *exposures, const char *named, const char *real,
                        const char *root, bool writable)
{
    if (asb_array_grow(&exposures->items, exposures->count, sizeof *exposures->items) < 0)
        return -ENOMEM;
    struct asb_exposure *added = &exposures->items[exposures->count++];

    *added = (struct asb_exposure){strdup(named), strdup(real), strdup(root), writable};
    return added->named && added->real && added->root ? 0 : -ENOMEM;
}

int asb_survey_expose(struct asb_survey *survey, const char *named, bool writable)
{
    char existing[PATH_MAX];
    char root[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;
    int result = asb_path_join(existing, named, "");

    if (result < 0)
        return result;
    while (!realpath(existing, root)) {
        if (existing[0] != '/' || existing[1] == '\0')
            return -errno;
        asb_path_cut(existing);
    }
    result = asb_path_join(real, root, asb_path_below(named, existing));
    if (result < 0)
        return result;
    /* A file is saved by replacing it, which a grant on the old one would not cover. */
    if (stat(root, &status) == 0 && S_ISREG(status.st_mode))
        asb_path_cut(root);
    return add_exposure(&survey->exposures, named, real, root, writable);
}

/* A stray entry on PATH must not open up home, a neighbouring project or a shared folder. */
static bool is_too_wide(const struct asb_layout *layout, const char *real)
{
    return asb_path_below(layout->home, real) || asb_path_below(layout->workspace, real) ||
           asb_text_among(real, asb_shared_folders());
}

static bool is_exposed(const struct asb_exposures *exposures, const char *named)
{
    for (size_t i = 0; i < exposures->count; i++)
        if (asb_path_below(named, exposures->items[i].named))
            return true;
    return false;
}

int asb_survey_add_toolchain(struct asb_survey *survey, const char *spelled)
{
    struct asb_layout *layout = &survey->layout;
    char named[PATH_MAX];
    char real[PATH_MAX];

    if (asb_path_join(named, spelled, "") < 0)
        return 0;
    asb_path_normalise(named);
    const struct asb_system_place *system = asb_system_place_of(named);

    if (asb_path_below(named, layout->workspace) ||
        (system && (system->essential || asb_path_below("/usr/local", named))) ||
        access(named, F_OK) < 0 || !realpath(named, real) || is_too_wide(layout, real) ||
        (strcmp(named, real) != 0 && asb_leads_through(layout->workspace, named)))
        return 0;
    for (size_t i = 0; i < layout->toolchains.count; i++)
        if (asb_path_below(real, layout->toolchains.items[i]) &&
            is_exposed(&survey->exposures, named))
            return 0;

    int result = asb_list_add(&layout->toolchains, real);
    return result < 0 ? result : add_exposure(&survey->exposures, named, real, real, false);
}

static int expose_host_patterns(struct asb_survey *survey, const struct asb_paths *list,
                                bool writable)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < asb_paths_count(list); i++) {
        const struct asb_pattern *pattern = asb_paths_at(list, i);

        if (pattern->anchor == ASB_ANCHOR_HOST && !pattern->negated &&
            !asb_path_below(pattern->prefix, survey->layout.workspace))
            result =
                asb_survey_expose(survey, pattern->prefix[0] ? pattern->prefix : "/", writable);
    }
    return result;
}

/* Whether a sandbox could change `path`, or a folder on the way to it. */
static bool is_in_reach(const struct asb_exposures *exposures, const char *path)
{
    for (size_t i = 0; i < exposures->count; i++)
        if (exposures->items[i].writable && (asb_path_below(path, exposures->items[i].real) ||
                                             asb_path_below(exposures->items[i].real, path)))
            return true;
    return false;
}

/* A virtualenv in the workspace may hold this program, and helpers that start outside mid-run. */
static int seal_own_code(struct asb_survey *survey, const char *program)
{
    ASB_AUTO(asb_list_release) struct asb_list code = {0};
    int result = asb_helper_list_code(program, &code);

    for (size_t i = 0; result == 0 && i < code.count; i++)
        if (is_in_reach(&survey->exposures, code.items[i]))
            result = asb_list_add(&survey->layout.sealed, code.items[i]);
    return result;
}

static int survey_host(struct asb_survey *survey, const struct asb_policy *policy)
{
    struct asb_layout *layout = &survey->layout;
    char program[PATH_MAX];
    bool found = realpath("/proc/self/exe", program) != NULL;
    int result = layout->app_data ? 0 : asb_toolchains_find(survey, policy);

    /* For sub-agents, and `authorize`. */
    if (result == 0 && found)
        result = asb_survey_add_toolchain(survey, program);
    if (result == 0)
        result = expose_host_patterns(survey, policy->allowed_paths_read, false);
    if (result == 0)
        result = expose_host_patterns(survey, policy->allowed_paths_write, true);
    if (result == 0)
        result = asb_survey_expose(survey, layout->workspace, true);
    if (result == 0 && layout->git_common)
        result = asb_survey_expose(survey, layout->git_common, true);
    for (size_t i = 0; result == 0 && i < policy->files.count; i++)
        result = asb_list_add(&layout->sealed, policy->files.items[i]);
    return result == 0 && found ? seal_own_code(survey, program) : result;
}

int asb_layout_survey(const struct asb_place *place, const struct asb_state *state,
                      const struct asb_policy *policy, struct asb_survey *survey,
                      struct asb_error *error)
{
    survey->layout = (struct asb_layout){
        .app_data = survey->layout.app_data,
        .workspace = place->workspace,
        .home = place->home,
        .state = state ? state->path : NULL,
        .git_common = place->git_common[0] ? place->git_common : NULL,
        .git_own = place->git_own[0] ? place->git_own : NULL,
    };
    int result = survey_host(survey, policy);

    if (result < 0)
        return asb_fail_system(error, result, "cannot survey this host");
    return survey->layout.app_data ? 0 : asb_workspace_hooks(place, &survey->layout.hooks, error);
}

static void release_exposure(struct asb_exposure *exposure)
{
    free(exposure->named);
    free(exposure->real);
    free(exposure->root);
}

void asb_survey_withdraw(struct asb_survey *survey, const char *named)
{
    struct asb_exposures *exposures = &survey->exposures;

    for (size_t i = exposures->count; i-- > 0;) {
        if (strcmp(exposures->items[i].named, named) == 0) {
            release_exposure(&exposures->items[i]);
            exposures->items[i] = exposures->items[--exposures->count];
        }
    }
}

void asb_survey_release(struct asb_survey *survey)
{
    for (size_t i = 0; i < survey->exposures.count; i++)
        release_exposure(&survey->exposures.items[i]);
    free(survey->exposures.items);
    asb_list_release(&survey->layout.toolchains);
    asb_list_release(&survey->layout.sealed);
    asb_list_release(&survey->layout.secrets);
    asb_list_release(&survey->layout.hooks);
    *survey = (struct asb_survey){0};
}
