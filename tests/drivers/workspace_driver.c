/*
 * Exposes src/workspace and src/git to the black-box tests. Answers are JSON on stdout. A failure
 * is a message on stderr and exit code 1.
 */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "git/config.h"
#include "git/home.h"
#include "git/parse.h"
#include "workspace/locate.h"
#include "workspace/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

struct call {
    char **words; /* after the command's name */
    struct asb_buffer out;
    struct asb_error error;
};

static void add_member(struct asb_buffer *out, const char *name, const char *value)
{
    asb_buffer_format(out, "\"%s\":", name);
    asb_text_json(out, value, strlen(value));
    asb_buffer_add_byte(out, ',');
}

/* locate [ROOT] */
static int locate(struct call *call)
{
    ASB_AUTO(asb_list_release) struct asb_list hooks = {0};
    struct asb_place place;
    int result = asb_workspace_locate(call->words[0], &place, &call->error);

    if (result == 0)
        result = asb_workspace_hooks(&place, &hooks, &call->error);
    if (result < 0)
        return result;
    asb_buffer_add_byte(&call->out, '{');
    add_member(&call->out, "workspace", place.workspace);
    add_member(&call->out, "common", place.git_common);
    add_member(&call->out, "own", place.git_own);
    asb_buffer_add_text(&call->out, "\"hooks\":");
    asb_json_words(&call->out, NULL, (const char *const *)hooks.items);
    asb_buffer_add_byte(&call->out, '}');
    return 0;
}

/* Sends the answer so far, and waits for a line. */
static int pause_for_test(struct call *call)
{
    printf("%s\n", asb_buffer_text(&call->out));
    fflush(stdout);
    asb_buffer_truncate(&call->out, 0);
    return getchar() == '\n' ? 0 : asb_fail(&call->error, EPIPE, "no second snapshot was wanted");
}

/* snapshot once|twice [EXCLUDED]... */
static int snapshot(struct call *call)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *before = NULL;
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *after = NULL;
    ASB_AUTO(asb_changes_release) struct asb_changes changes = {0};
    struct asb_list excluded = {.items = call->words + 1};
    struct asb_place place;
    struct asb_snapshot_scope scope = {place.workspace, place.home, &state, &excluded};

    while (excluded.items[excluded.count])
        excluded.count++;
    if (asb_workspace_locate(".", &place, &call->error) < 0 ||
        asb_state_open(&state, &call->error) < 0 ||
        asb_snapshot_take(&scope, NULL, &before, &call->error) < 0)
        return -1;
    asb_buffer_format(&call->out, "\"%s\"", asb_snapshot_hash(before));
    if (strcmp(call->words[0], "once") == 0)
        return 0;
    if (pause_for_test(call) < 0 || asb_snapshot_take(&scope, before, &after, &call->error) < 0 ||
        asb_snapshot_compare(before, after, &changes) < 0)
        return -1;
    asb_buffer_format(&call->out, "[\"%s\",", asb_snapshot_hash(after));
    asb_changes_encode(&call->out, &changes);
    asb_buffer_add_byte(&call->out, ']');
    return 0;
}

static int load(struct call *call, int word, struct asb_buffer *text)
{
    int result = asb_read_file(AT_FDCWD, call->words[word], text);

    return result < 0 ? asb_fail_system(&call->error, result, "%s", call->words[word]) : 0;
}

static int list_item(void *out, const struct asb_git_item *item)
{
    if (!item->name)
        return 0;
    if (item->section[0] || item->subsection)
        asb_buffer_format(out, "%s.", item->section);
    if (item->subsection)
        asb_buffer_format(out, "%s.", item->subsection);
    asb_buffer_format(out, "%s%s%s", item->name, item->value ? "\n" : "",
                      item->value ? item->value : "");
    asb_buffer_add_byte(out, '\0');
    return 0;
}

/* list FILE: as `git config --list -z` prints it. */
static int list(struct call *call)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    return load(call, 0, &text) < 0 ? -1
                                    : asb_git_parse(&text, list_item, &call->out, &call->error);
}

/* view FILE: prints text. */
static int view(struct call *call)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    return load(call, 0, &text) < 0 ? -1 : asb_git_config_view(&text, &call->out, &call->error);
}

/* stand-in FILE: prints text. */
static int stand_in(struct call *call)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    return load(call, 0, &text) < 0 ? -1 : asb_git_config_stand_in(&text, &call->out, &call->error);
}

/* merge WRITTEN [REAL SERVED]: prints text. */
static int merge(struct call *call)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer written = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer real = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer served = {0};
    bool exists = call->words[1] != NULL;

    if (load(call, 0, &written) < 0 ||
        (exists && (load(call, 1, &real) < 0 || load(call, 2, &served) < 0)))
        return -1;
    return asb_git_config_merge(exists ? &real : NULL, exists ? &served : NULL, &written, false,
                                &call->out, &call->error);
}

/* install SCRATCH_HOME */
static int install(struct call *call)
{
    ASB_AUTO_CLOSE int folder = open(call->words[0], O_PATH | O_CLOEXEC);

    return asb_git_home_install(getenv("HOME"), folder, call->words[0], &call->error);
}

static const struct {
    const char *name;
    int (*run)(struct call *call);
} commands[] = {
    {"locate", locate},     {"snapshot", snapshot}, {"list", list},       {"view", view},
    {"stand-in", stand_in}, {"merge", merge},       {"install", install},
};

int main(int count, char **words)
{
    struct call call = {.words = words + 2, .error = {"no such command"}};
    int result = -1;

    for (size_t i = 0; count > 1 && i < ASB_COUNT(commands); i++)
        if (strcmp(words[1], commands[i].name) == 0)
            result = commands[i].run(&call);
    if (result < 0)
        fprintf(stderr, "%s\n", call.error.message);
    else
        fwrite(asb_buffer_text(&call.out), 1, call.out.length, stdout);
    asb_buffer_release(&call.out);
    return result < 0;
}
