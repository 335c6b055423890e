#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/chain.h"
#include "run/profile_login.h"
#include "run/profile_store.h"
#include "workspace/locate.h"

#include <fcntl.h>
#include <string.h>

enum {
    LIST_JSON,
};

enum {
    CLEAR_PROJECT,
    CLEAR_ROOT,
};

static const struct asb_option list_options[] = {
    [LIST_JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

static const struct asb_option clear_options[] = {
    [CLEAR_PROJECT] = {"project", NULL, "only this workspace's files, and not the login"},
    [CLEAR_ROOT] = {"root", "DIR", "that workspace"},
    {0},
};

struct listing {
    struct asb_buffer text;
    struct asb_buffer json;
};

static void release_listing(struct listing *listing)
{
    asb_buffer_release(&listing->text);
    asb_buffer_release(&listing->json);
}

static void add_line(struct listing *listing, const char *label, const char *text)
{
    asb_buffer_format(&listing->text, "  %-12s", label);
    asb_text_printable(&listing->text, text);
    asb_buffer_add_byte(&listing->text, '\n');
}

static void add_login(struct listing *listing, int home)
{
    json_auto_t *login = NULL;
    const char *path;
    json_t *fields;

    if (asb_login_load(home, &login) < 0)
        add_line(listing, "login", "damaged");
    asb_json_raw(&listing->json, "login", "[");
    json_object_foreach(json_object_get(login, "files"), path, fields)
    {
        if (json_object_size(fields) == 0)
            continue;
        add_line(listing, "login", path);
        asb_json_text(&listing->json, NULL, path);
    }
    asb_buffer_add_byte(&listing->json, ']');
    const char *workspace = json_string_value(json_object_get(login, "workspace"));
    if (workspace)
        add_line(listing, "changed in", workspace);
    asb_json_text(&listing->json, "login_changed_in", workspace);
}

static int add_projects(struct listing *listing, int home)
{
    ASB_AUTO(asb_list_release) struct asb_list ids = {0};
    char path[PATH_MAX];
    int result = asb_home_list(home, ASB_HOME_PROJECTS, &ids);

    asb_json_raw(&listing->json, "projects", "[");
    for (size_t i = 0; i < ids.count; i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer workspace = {.limit = PATH_MAX};

        if (asb_path_join(path, ASB_HOME_PROJECTS, ids.items[i]) < 0 ||
            asb_path_join(path, path, ASB_HOME_WORKSPACE) < 0 ||
            asb_read_file(home, path, &workspace) < 0)
            continue;
        add_line(listing, "project", asb_buffer_text(&workspace));
        asb_json_text(&listing->json, NULL, asb_buffer_text(&workspace));
    }
    asb_buffer_add_byte(&listing->json, ']');
    return result;
}

static int add_home(struct listing *listing, const struct asb_state *state, const char *name)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer folder = {0};
    ASB_AUTO_CLOSE int home = asb_home_open(state, name);

    if (home < 0)
        return home;
    asb_buffer_format(&folder, "%s/" ASB_STATE_VERSION "/" ASB_HOMES_FOLDER "/%s", state->path,
                      name);
    asb_buffer_format(&listing->text, "\nKept home %s\n", name);
    add_line(listing, "folder", asb_buffer_text(&folder));
    asb_json_raw(&listing->json, NULL, "{");
    asb_json_text(&listing->json, "name", name);
    asb_json_text(&listing->json, "folder", asb_buffer_text(&folder));
    add_login(listing, home);
    int result = add_projects(listing, home);
    asb_buffer_add_byte(&listing->json, '}');
    return result;
}

static int list(const struct asb_arguments *arguments)
{
    ASB_AUTO(release_listing) struct listing listing = {0};
    ASB_AUTO(asb_list_release) struct asb_list names = {0};
    ASB_AUTO(asb_state_release) struct asb_state state;
    struct asb_error error;

    if (asb_state_open(&state, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    asb_buffer_add_text(&listing.text, "Profiles:");
    asb_buffer_add_text(&listing.json, "{\"profiles\":[");
    for (size_t i = 0; asb_profile_name(i); i++) {
        asb_buffer_format(&listing.text, " %s", asb_profile_name(i));
        asb_json_text(&listing.json, NULL, asb_profile_name(i));
    }
    asb_buffer_add_text(&listing.text, "\n");
    asb_buffer_add_text(&listing.json, "],\"homes\":[");
    int result = asb_home_list(state.fd, ASB_HOMES_FOLDER, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        if (asb_is_home_name(names.items[i]))
            result = add_home(&listing, &state, names.items[i]);
    asb_buffer_add_text(&listing.json, "]}\n");
    if (result == 0)
        return asb_cli_print(arguments->options[LIST_JSON] ? &listing.json : &listing.text,
                             ASB_EXIT_OK);
    asb_fail_system(&error, result, "cannot read the kept homes in %s", state.path);
    return asb_cli_fail(&error, ASB_EXIT_USAGE);
}

static int remove_entry(void *context, int folder, const struct dirent *entry)
{
    (void)context;
    return asb_remove_tree(folder, entry->d_name);
}

static int clear_project(const struct asb_state *state, const char *name, const char *workspace)
{
    ASB_AUTO_CLOSE int home = asb_home_open(state, name);
    ASB_AUTO_CLOSE int files = home < 0 ? home : asb_home_open_project(home, workspace);
    ASB_AUTO_CLOSE int lock = files < 0 ? files : asb_home_lock(files, true);

    return lock < 0 ? lock : asb_each_entry(files, ".", remove_entry, NULL);
}

static int clear(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_state_release) struct asb_state state;
    const char *name = arguments->operands[0];
    const char *root = arguments->options[CLEAR_ROOT];
    bool project = root || arguments->options[CLEAR_PROJECT];
    struct asb_place place;
    struct asb_error error;
    char path[PATH_MAX];

    if (asb_state_open(&state, &error) < 0 ||
        (project && asb_workspace_locate(root, &place, &error) < 0))
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (!asb_is_home_name(name) || asb_path_join(path, ASB_HOMES_FOLDER, name) < 0 ||
        faccessat(state.fd, path, F_OK, 0) < 0) {
        asb_cli_say("no home is kept for '%s'; see 'agent-sandbox profile list'", name);
        return ASB_EXIT_REFUSED;
    }
    int result =
        project ? clear_project(&state, name, place.workspace) : asb_remove_tree(state.fd, path);
    if (result == 0)
        return ASB_EXIT_OK;
    asb_fail_system(&error, result, "cannot clear the kept home %s", name);
    return asb_cli_fail(&error, ASB_EXIT_USAGE);
}

const struct asb_verb asb_verb_profile_list = {
    .name = "profile list",
    .summary = "list the built-in profiles, and what their homes have kept",
    .options = list_options,
    .run = list,
};

const struct asb_verb asb_verb_profile_clear = {
    .name = "profile clear",
    .operands = "NAME",
    .summary = "remove a kept home, with its login",
    .options = clear_options,
    .least = 1,
    .most = 1,
    .run = clear,
};
