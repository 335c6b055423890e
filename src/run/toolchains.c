#include "run/toolchains.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

static const char *const under_home[] = {
    ".pyenv",
    ".nvm",
    ".rustup",
    ".cargo/bin",
    ".asdf",
    ".volta",
    ".rbenv",
    ".rvm",
    ".sdkman/candidates",
    ".bun/bin",
    ".deno/bin",
    ".local/bin",
    ".local/lib",
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/mise",
    ".local/share/fnm",
    ".local/share/pnpm",
    ".cache/node/corepack",
    ".tool-versions",
    ".bun/install/global",
    /* Where agents' own installers put them, beside settings and logins that stay hidden. */
    ".local/share/claude/versions",
    ".claude/local",
    ".codex/packages",
    ".opencode/bin",
    NULL,
};

/* It holds what the user's other projects compiled to, so a policy has to ask for it. */
#define GO_BUILD_CACHE ".cache/go-build"

static const char *const caches[] = {
    ".cargo/registry", ".cargo/git",   "go/pkg/mod", ".npm/_cacache",
    ".m2/repository",  GO_BUILD_CACHE, NULL,
};

static const struct {
    const char *variable;
    const char *below;
} named_by_variable[] = {
    {"VIRTUAL_ENV", ""}, {"CONDA_PREFIX", ""},  {"PYENV_ROOT", ""},         {"NVM_DIR", ""},
    {"RUSTUP_HOME", ""}, {"CARGO_HOME", "bin"}, {"CARGO_HOME", "registry"}, {"CARGO_HOME", "git"},
    {"GOROOT", ""},      {"GOMODCACHE", ""},    {"GOPATH", "pkg/mod"},      {"JAVA_HOME", ""},
};

const char *const *asb_toolchain_caches(void)
{
    return caches;
}

static int add_below(struct asb_survey *survey, const char *folder, const char *name)
{
    char path[PATH_MAX];

    return asb_path_join(path, folder, name) < 0 ? 0 : asb_survey_add_toolchain(survey, path);
}

static bool holds(const char *folder, const char *name)
{
    char path[PATH_MAX];

    return asb_path_join(path, folder, name) == 0 && access(path, F_OK) == 0;
}

/* Programs in PREFIX/bin need the rest of PREFIX, but ~/.local also holds the user's data. */
static int add_program_folder(struct asb_survey *survey, const char *folder)
{
    char prefix[PATH_MAX];

    if (folder[0] != '/' || asb_path_join(prefix, folder, "") < 0)
        return 0;
    asb_path_normalise(prefix);
    bool is_bin = asb_text_ends(prefix, "/bin");
    bool is_npm = asb_text_ends(prefix, "/node_modules/.bin");

    asb_path_cut(prefix);
    if (is_npm || (is_bin && !asb_text_ends(prefix, "/.local") &&
                   (holds(prefix, "lib") || holds(prefix, "libexec")))) {
        int result = asb_survey_add_toolchain(survey, prefix);

        if (result < 0)
            return result;
    }
    return asb_survey_add_toolchain(survey, folder);
}

static int add_search_path(struct asb_survey *survey)
{
    const char *search_path = getenv("PATH");
    ASB_AUTO_FREE char *copy = strdup(search_path ? search_path : "");
    int result = copy ? 0 : -ENOMEM;

    for (char *rest = copy; result == 0 && rest;)
        result = add_program_folder(survey, strsep(&rest, ":"));
    return result;
}

/* Cargo cannot find vendored or mirrored crates without it, but it may hold a token. */
static int add_cargo_configuration(struct asb_survey *survey)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = 1 << 20};
    char path[PATH_MAX];

    if (asb_path_join(path, survey->layout.home, ".cargo/config.toml") < 0 ||
        asb_read_file(AT_FDCWD, path, &text) < 0 || strstr(asb_buffer_text(&text), "token") ||
        strchr(asb_buffer_text(&text), '@'))
        return 0;
    return asb_survey_add_toolchain(survey, path);
}

static int add_cache(struct asb_survey *survey, const struct asb_policy *policy, const char *name)
{
    char path[PATH_MAX];

    if (asb_path_join(path, survey->layout.home, name) < 0 ||
        (strcmp(name, GO_BUILD_CACHE) == 0 &&
         !asb_paths_permit(policy->allowed_paths_read, &(struct asb_path){path, NULL, true})))
        return 0;
    return asb_survey_add_toolchain(survey, path);
}

int asb_toolchains_find(struct asb_survey *survey, const struct asb_policy *policy)
{
    const char *home = survey->layout.home;
    int result = add_cargo_configuration(survey);

    for (const char *const *name = under_home; result == 0 && *name; name++)
        result = add_below(survey, home, *name);
    for (const char *const *name = caches; result == 0 && *name; name++)
        result = add_cache(survey, policy, *name);
    for (size_t i = 0; result == 0 && i < ASB_COUNT(named_by_variable); i++) {
        const char *folder = getenv(named_by_variable[i].variable);

        if (folder && folder[0] == '/')
            result = add_below(survey, folder, named_by_variable[i].below);
    }
    return result < 0 ? result : add_search_path(survey);
}

int asb_toolchains_add_program(struct asb_survey *survey, const char *program)
{
    char path[PATH_MAX];

    if (program[0] != '/' || access(program, X_OK) < 0 || asb_path_join(path, program, "") < 0)
        return 0;
    asb_path_cut(path);
    if (asb_text_ends(path, "/bin"))
        return add_program_folder(survey, path);
    return asb_survey_add_toolchain(survey, program);
}
