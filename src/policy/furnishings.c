#include "policy/furnishings.h"

#include "base/text.h"
#include "policy/fields.h"
#include "policy/network_keys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOME_NAME_MAX = 64
};

int asb_check_environment(const struct asb_entry *entry, struct asb_error *error)
{
    static const char *const ours[] = {"HOME", "TMPDIR", "PWD", "AGENT_SANDBOX_*", NULL};
    const char *name = entry->word->text;

    if (!asb_is_variable_name(name))
        return asb_fail_at(error, entry->origin,
                           "environment takes 'NAME: value', with no $ or = in the name");
    if (asb_text_among(name, ours))
        return asb_fail_at(error, entry->origin, "%.60s is the sandbox's to set; remove it", name);
    if (entry->node->kind != ASB_NODE_SCALAR)
        return asb_fail_at(error, entry->origin, "%.60s needs one value; put it in quotes", name);
    return 0;
}

static int check_path(const struct asb_node *node, struct asb_error *error)
{
    static const char *const unfit[] = {
        "",     "[/~]*", "*/",   "*//*",  ".",      "..",     "./*",
        "../*", "*/.",   "*/..", "*/./*", "*/../*", "*[*?]*", NULL,
    };

    if (!asb_text_among(node->text, unfit))
        return 0;
    asb_fail(error, EINVAL, "write a plain path within home, such as .config/tool, with no ~/");
    return asb_fail_in_entry(error, -EINVAL, node->origin, node->text);
}

int asb_check_home_file(const struct asb_entry *entry, struct asb_error *error)
{
    struct asb_items lines;
    int result = check_path(entry->word, error);

    return result < 0 ? result : asb_field_items(&entry->node, entry->word->text, &lines, error);
}

bool asb_is_home_name(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");

    return length > 0 && length <= HOME_NAME_MAX && name[length] == '\0';
}

static int add(struct asb_furnishing_list *list, const struct asb_node *word,
               const struct asb_node *value, struct asb_error *error)
{
    if (asb_array_grow(&list->items, list->count, sizeof *list->items) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep %s", word->text);
    struct asb_furnishing *added = &list->items[list->count++];

    added->name = word->text;
    if (value->kind != ASB_NODE_SCALAR)
        return asb_field_list(value, word->text, &added->texts, error);
    if (asb_list_add(&added->texts, value->text) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep %s", word->text);
    return 0;
}

static void release_list(struct asb_furnishing_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        asb_list_release(&list->items[i].texts);
    free(list->items);
}

static int read_login(const struct asb_node *login, struct asb_kept_home *home,
                      struct asb_error *error)
{
    int result = 0;

    if (login->kind != ASB_NODE_MAPPING)
        return asb_fail_at(
            error, login->origin,
            "login takes files and their fields, such as {.tool/auth.json: [token]}");
    for (size_t i = 0; result == 0 && i < login->count; i += 2) {
        result = check_path(login->children[i], error);
        if (result == 0)
            result = add(&home->login, login->children[i], login->children[i + 1], error);
    }
    return result;
}

static int read_home(const struct asb_entry *entry, struct asb_kept_home *home,
                     struct asb_error *error)
{
    enum {
        PROJECT,
        LOGIN,
        FIELD_COUNT
    };
    static const char *const names[] = {"project", "login", NULL};
    const struct asb_node *values[FIELD_COUNT];
    struct asb_items paths = {0};

    home->name = entry->word->text;
    if (!asb_is_home_name(home->name))
        return asb_fail_at(error, entry->origin,
                           "name a kept home with up to %d small letters, digits, - and _",
                           HOME_NAME_MAX);
    int result = asb_fields_read(entry->node, "a kept home", names, 0, values, error);
    if (result == 0)
        result = asb_field_items(&values[PROJECT], "project", &paths, error);
    for (size_t i = 0; result == 0 && i < paths.count; i++)
        result = check_path(paths.nodes[i], error);
    if (result == 0)
        result = asb_field_list(values[PROJECT], "project", &home->project, error);
    return result == 0 && values[LOGIN] ? read_login(values[LOGIN], home, error) : result;
}

static void release_home(struct asb_kept_home *home)
{
    asb_list_release(&home->project);
    release_list(&home->login);
}

int asb_check_kept_home(const struct asb_entry *entry, struct asb_error *error)
{
    ASB_AUTO(release_home) struct asb_kept_home home = {0};

    return read_home(entry, &home, error);
}

static int add_all(struct asb_furnishing_list *list, const struct asb_setting *setting,
                   struct asb_error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < setting->count; i++)
        result = add(list, setting->entries[i].word, setting->entries[i].node, error);
    return result;
}

int asb_furnishings_compile(struct asb_policy *policy, struct asb_error *error)
{
    const struct asb_setting *of = policy->settings->of;
    struct asb_furnishings *made = policy->furnishings = calloc(1, sizeof *made);

    if (!made)
        return asb_fail_system(error, ENOMEM, "cannot compile the policy");
    int result = add_all(&made->environment, &of[ASB_KEY_ENVIRONMENT], error);
    if (result == 0)
        result = add_all(&made->files, &of[ASB_KEY_HOME_FILES], error);
    for (size_t i = 0; result == 0 && i < of[ASB_KEY_KEPT_HOMES].count; i++) {
        if (asb_array_grow(&made->homes, i, sizeof *made->homes) < 0)
            return asb_fail_system(error, ENOMEM, "cannot compile kept_homes");
        result =
            read_home(&of[ASB_KEY_KEPT_HOMES].entries[i], &made->homes[made->home_count++], error);
    }
    return result;
}

void asb_furnishings_free(struct asb_furnishings **furnishings)
{
    struct asb_furnishings *old = *furnishings;

    if (!old)
        return;
    release_list(&old->environment);
    release_list(&old->files);
    for (size_t i = 0; i < old->home_count; i++)
        release_home(&old->homes[i]);
    free(old->homes);
    free(old);
    *furnishings = NULL;
}

static const char *find_value(char *const *variables, const char *name, size_t length)
{
    static const char *const unfit[] = {"", "*[\"\\\\[:cntrl:]]*", NULL};

    for (; variables && *variables; variables++)
        if (strncmp(*variables, name, length) == 0 && (*variables)[length] == '=')
            return asb_text_among(*variables + length + 1, unfit) ? NULL : *variables + length + 1;
    return NULL;
}

bool asb_expand_variables(struct asb_buffer *out, const char *text, char *const *variables)
{
    for (const char *start; (start = strstr(text, "${")) && strchr(start, '}');) {
        size_t length = strcspn(start + 2, "}");
        const char *value = find_value(variables, start + 2, length);

        if (!value)
            return false;
        asb_buffer_add(out, text, (size_t)(start - text));
        asb_buffer_add_text(out, value);
        text = start + length + strlen("${}");
    }
    asb_buffer_add_text(out, text);
    return true;
}
