/*
 * policy_match POLICY WORKSPACE HOME
 *
 * Reads questions on stdin, one a line with tabs between fields, and prints for each the pattern
 * that answers it, or an empty line. A relative path is in the workspace, and a final slash makes
 * it a folder.
 *
 *     KEY forbid|permit|below|through PATH
 *     KEY within PATH ROOT
 *     KEY match PROGRAM ARGUMENT...
 *     KEY all
 */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/policy.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const struct asb_pattern *(*ask)(const struct asb_paths *, const struct asb_path *);
} questions[] = {
    {"forbid", asb_paths_forbid},
    {"permit", asb_paths_permit},
    {"below", asb_paths_permit_below},
    {"through", asb_paths_lead_through},
};

static const struct asb_paths *list_named(const struct asb_policy *policy, const char *key)
{
    if (strcmp(key, "denied_paths") == 0)
        return policy->denied_paths;
    if (strcmp(key, "protected_paths") == 0)
        return policy->protected_paths;
    return asb_text_ends(key, "read") ? policy->allowed_paths_read : policy->allowed_paths_write;
}

static const char *ask_paths(const struct asb_policy *policy, const char *workspace, char **fields)
{
    const struct asb_paths *paths = list_named(policy, fields[0]);
    const struct asb_pattern *pattern = NULL;
    char absolute[PATH_MAX];

    if (asb_path_join(absolute, workspace, fields[2]) < 0)
        abort();
    asb_path_normalise(absolute);
    struct asb_path path = {absolute, asb_path_below(absolute, workspace),
                            asb_text_ends(fields[2], "/")};
    if (strcmp(fields[1], "within") == 0)
        pattern = asb_paths_forbid_within(paths, &path, fields[3]);
    for (size_t i = 0; i < ASB_COUNT(questions); i++)
        if (strcmp(fields[1], questions[i].name) == 0)
            pattern = questions[i].ask(paths, &path);
    return pattern ? pattern->text : "";
}

static const char *ask_commands(const struct asb_policy *policy, char **fields)
{
    const struct asb_commands *commands =
        fields[0][0] == 'd' ? policy->denied_commands : policy->allowed_commands;

    if (strcmp(fields[1], "all") == 0)
        return asb_commands_match_all(commands) ? "all" : "";
    const struct asb_command_pattern *pattern =
        asb_commands_match(commands, fields[2], (const char *const *)fields + 3);
    return pattern ? pattern->text : "";
}

static void answer(const struct asb_policy *policy, const char *workspace, char *line)
{
    ASB_AUTO(asb_list_release) struct asb_list fields = {0};

    line[strcspn(line, "\n")] = '\0';
    do {
        if (asb_list_add(&fields, strsep(&line, "\t")) < 0)
            abort();
    } while (line);
    puts(asb_text_ends(fields.items[0], "commands") ? ask_commands(policy, fields.items)
                                                    : ask_paths(policy, workspace, fields.items));
}

int main(int count, char **words)
{
    ASB_AUTO(asb_policy_free) struct asb_policy *policy = NULL;
    ASB_AUTO_FREE char *line = NULL;
    struct asb_error error;
    size_t size = 0;

    if (count != 4)
        return 2;
    struct asb_policy_request request = {words[1], .workspace = words[2], .home = words[3]};
    if (asb_policy_load(&request, &policy, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    while (getline(&line, &size, stdin) > 0)
        answer(policy, request.workspace, line);
    return 0;
}
