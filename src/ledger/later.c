#include "ledger/later.h"

#include "base/path.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OVERFLOW "..."

static const char *const names[] = {
    /* Builds and package managers. */
    "package.json", ".npmrc", ".yarnrc.yml", ".pnpmfile.cjs", "Makefile", "makefile", "GNUmakefile",
    "CMakeLists.txt", "configure", "justfile", "Taskfile.yml", "Rakefile", "Gemfile", "build.rs",
    "build.gradle", "build.gradle.kts", "gradlew", "mvnw", "pom.xml", "Dockerfile", ".pnp.cjs",
    ".pnp.loader.mjs", ".bazelrc", ".bazelversion", "gradle-wrapper.properties",
    "maven-wrapper.properties",
    /* Python. */
    "conftest.py", "setup.py", "pyproject.toml", "tox.ini", "noxfile.py",
    /* Hooks, and instructions to agents. */
    ".pre-commit-config.yaml", "lefthook.yml", "AGENTS.md", "CLAUDE.md", "GEMINI.md",
    ".cursorrules", "copilot-instructions.md",
    /* Git takes a folder that holds this for a bare repository, and obeys its configuration. */
    "HEAD", NULL};

/* Python runs these at every start, even from among installed packages. */
static const char *const start_up_names[] = {"*.pth", "sitecustomize.py", "usercustomize.py", NULL};

static const char *const dependency_folders[] = {"node_modules/", "site-packages/", ".git/"};

/* Where `part`, which starts a component, first ends in `path`; NULL if it is not there. */
static const char *after_part(const char *path, const char *part)
{
    for (const char *at = strstr(path, part); at; at = strstr(at + 1, part))
        if (at == path || at[-1] == '/')
            return at + strlen(part);
    return NULL;
}

/* How much of `path` to point out: all, the folder of programs that it lies in, or nothing. */
static size_t notable_length(const char *path)
{
    const char *name = asb_path_name(path);
    const char *module = after_part(path, "node_modules/");

    if (path[0] == '/')
        return 0;
    if (module && (asb_text_starts(module, ".bin/") || strcmp(module, ".bin") == 0))
        return (size_t)(module - path) + strlen(".bin");
    if (asb_text_among(name, start_up_names) || asb_text_ends(path, ".cargo/config.toml"))
        return strlen(path);
    if (!asb_text_among(name, names))
        return 0;
    for (size_t i = 0; i < ASB_COUNT(dependency_folders); i++)
        if (after_part(path, dependency_folders[i]))
            return 0;
    return strlen(path);
}

static int note(struct asb_list *later, const char *path)
{
    size_t length = notable_length(path);
    char notable[PATH_MAX];

    if (length == 0)
        return 0;
    snprintf(notable, sizeof notable, "%.*s", (int)length, path);
    if (asb_list_has(later, notable))
        return 0;
    if (later->count >= ASB_LATER_MAX_PATHS)
        return asb_list_has(later, OVERFLOW) ? 0 : asb_list_add(later, OVERFLOW);
    return asb_list_add(later, notable);
}

/* Takes `path` out of the list, and says whether it was there. */
static bool forget(struct asb_list *later, const char *path)
{
    for (size_t i = 0; i < later->count; i++) {
        if (strcmp(later->items[i], path) != 0)
            continue;
        free(later->items[i]);
        later->items[i] = later->items[--later->count];
        later->items[later->count] = NULL;
        return true;
    }
    return false;
}

int asb_later_note_event(struct asb_list *later, const struct asb_event *event)
{
    static const char *const fillers[] = {"create", "write",   "rename", "exchange",
                                          "link",   "symlink", NULL};
    const char *operation = event->operation ? event->operation : "write";

    if (event->type != ASB_EVENT_FILE_WRITE || !asb_decision_permits(&event->decision))
        return 0;
    if (strcmp(operation, "delete") == 0)
        forget(later, event->target);
    if (strcmp(operation, "rename") == 0 && event->source)
        forget(later, event->source);
    return asb_text_among(operation, fillers) ? note(later, event->target) : 0;
}

int asb_later_finish(struct asb_list *later, const struct asb_changes *changes)
{
    int result = 0;

    for (size_t i = 0; i < changes->added.count && result == 0; i++)
        result = note(later, changes->added.items[i]);
    for (size_t i = 0; i < changes->modified.count && result == 0; i++)
        result = note(later, changes->modified.items[i]);
    bool overflowed = forget(later, OVERFLOW);
    asb_list_sort(later);
    return result == 0 && overflowed ? asb_list_add(later, OVERFLOW) : result;
}
