#include "cli/pending.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "run/approval.h"
#include "run/control_client.h"

#include <string.h>

enum {
    JSON
};

static const struct asb_option options[] = {
    [JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

/* NULL if the run, or the action, has gone in the meantime. */
static json_t *ask(const struct asb_state *state, const char *run, const char *name, const char *id)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer request = {0};
    struct asb_error error;
    json_t *reply;

    asb_json_raw(&request, NULL, "{");
    asb_json_text(&request, "request", name);
    asb_json_text(&request, "id", id);
    asb_buffer_add_byte(&request, '}');
    int result = asb_control_ask(state, run, &request, &reply, &error);
    if (result < 0 && result != -ESRCH && !id)
        asb_cli_say("%s", error.message);
    return reply;
}

int asb_pending_gather(const struct asb_state *state, const char *wanted, json_t *held,
                       struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list runs = {0};
    int result = asb_control_list(state, &runs, error);

    for (size_t i = 0; result == 0 && i < runs.count; i++) {
        json_auto_t *reply = ask(state, runs.items[i], "pending", NULL);
        const json_t *ids = json_object_get(reply, "held");

        for (size_t at = 0; result == 0 && at < json_array_size(ids); at++) {
            const char *id = json_string_value(json_array_get(ids, at));
            json_t *action = id && (!wanted || strcasecmp(id, wanted) == 0)
                                 ? ask(state, runs.items[i], "describe", id)
                                 : NULL;

            if (action && json_array_append_new(held, action) < 0)
                result = asb_fail_system(error, ENOMEM, "cannot list the held actions");
        }
    }
    return result;
}

int asb_pending_words(const json_t *action, struct asb_list *words)
{
    const json_t *particulars = json_object_get(action, "particulars");

    for (size_t i = 0; i <= json_array_size(particulars); i++) {
        const char *word = i == 0 ? asb_pending_text(action, "target")
                                  : json_string_value(json_array_get(particulars, i - 1));

        if (!word || asb_list_add(words, word) < 0)
            return -EBADMSG;
        asb_text_restore(words->items[i]);
    }
    return asb_pending_text(action, "action") ? 0 : -EBADMSG;
}

static void add_text(struct asb_buffer *out, const char *before, const json_t *action,
                     const char *name)
{
    if (!asb_pending_text(action, name))
        return;
    asb_buffer_add_text(out, before);
    asb_text_printable(out, asb_pending_text(action, name));
}

void asb_pending_describe(struct asb_buffer *out, const json_t *action)
{
    ASB_AUTO(asb_list_release) struct asb_list words = {0};
    json_int_t needed = json_integer_value(json_object_get(action, "approvals_needed"));

    add_text(out, "", action, "id");
    asb_buffer_add_text(out, "  ");
    if (asb_pending_words(action, &words) < 0)
        out->status = -EBADMSG;
    else
        asb_approval_spell(out, asb_pending_text(action, "action"), words.items[0],
                           (const char *const *)words.items + 1);
    add_text(out, "\n    run ", action, "run");
    add_text(out, ", agent ", action, "agent");
    add_text(out, ", for ", action, "principal");
    add_text(out, "\n    rule ", action, "rule");
    asb_buffer_format(out, "; needs %lld %sapproval%s within %lld s\n", needed,
                      json_is_true(json_object_get(action, "needs_key")) ? "signed " : "",
                      needed == 1 ? "" : "s",
                      json_integer_value(json_object_get(action, "seconds_left")));
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    json_auto_t *held = json_array();
    struct asb_error error;

    if (asb_state_open(&state, &error) < 0 || asb_pending_gather(&state, NULL, held, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (arguments->options[JSON]) {
        ASB_AUTO_FREE char *list = json_dumps(held, JSON_COMPACT | JSON_ENSURE_ASCII);

        text.status = list ? 0 : -ENOMEM;
        asb_buffer_format(&text, "{\"pending\":%s}\n", list ? list : "");
        return asb_cli_print(&text, ASB_EXIT_OK);
    }
    for (size_t i = 0; i < json_array_size(held); i++)
        asb_pending_describe(&text, json_array_get(held, i));
    if (json_array_size(held) == 0)
        asb_cli_say("no action is waiting for approval");
    return asb_cli_print(&text, ASB_EXIT_OK);
}

const struct asb_verb asb_verb_pending = {
    .name = "pending",
    .summary = "list the actions that are waiting for approval",
    .options = options,
    .run = run,
};
