#include "hook/hook.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "hook/skim.h"
#include "run/control_client.h"
#include "run/tool_result.h"

#include <string.h>
#include <sys/mman.h>

enum {
    /* A keeper that is just sealing its run hangs up, and the next try starts another. */
    TRIES = 3,
};

static int connect_keeper(const struct asb_hook *hook, struct asb_error *error)
{
    return hook->inside ? asb_inner_connect(error)
                        : asb_conversation_connect(&hook->conversation, hook->deadline, error);
}

/*
 * A keeper that died may have left its cleaned result there, in which the next would find nothing
 * to change: the agent would then keep the original.
 */
static int fill(int attachment, const struct asb_buffer *json)
{
    if (ftruncate(attachment, 0) < 0 || lseek(attachment, 0, SEEK_SET) < 0)
        return -errno;
    return asb_write_all(attachment, json->data, json->length);
}

/* The event's JSON goes along in `attachment`, unless that is -1. */
static int ask(const struct asb_hook *hook, const char *name, int attachment, json_t **reply,
               struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer request = {.limit = ASB_REQUEST_BYTES};
    const struct asb_hook_event *event = hook->conversation.event;
    int result = -EPIPE;

    asb_json_raw(&request, NULL, "{");
    asb_json_text(&request, "request", name);
    asb_json_text(&request, "tool", event->tool);
    asb_json_text(&request, "id", event->id);
    asb_json_text(&request, "folder", event->folder);
    asb_json_flag(&request, "asks", event->asks);
    asb_json_integer(&request, "wait", hook->wait_ms);
    asb_buffer_add_byte(&request, '}');
    if (request.status < 0)
        return asb_fail(error, EINVAL, "the event's names are too long");
    for (int try = 0; try < TRIES && result == -EPIPE; try++) {
        result = attachment < 0 ? 0 : fill(attachment, &event->json);
        if (result < 0)
            return asb_fail_system(error, result, "cannot hand it to the keeper");
        ASB_AUTO_CLOSE int connection = connect_keeper(hook, error);
        int64_t left = hook->deadline - asb_clock_ms(CLOCK_MONOTONIC);

        if (connection < 0)
            return connection;
        result = asb_packet_send(connection, request.data, request.length, &attachment,
                                 attachment >= 0, 0);
        if (result < 0 && result != -EPIPE && result != -ECONNRESET)
            return asb_fail_system(error, result, "cannot reach the keeper");
        result = asb_reply_await(connection, left < 0 ? 0 : (int)left, reply, NULL, error);
    }
    return result;
}

/* Returns the memfd that took the event's JSON along. */
static int ask_about_tool(const struct asb_hook *hook, const char *name, json_t **reply,
                          struct asb_error *error)
{
    const struct asb_buffer *json = &hook->conversation.event->json;

    if (json->length >= ASB_TOOL_REQUEST_BYTES_MAX)
        return asb_fail(error, EFBIG, "it is larger than %zu MiB",
                        ASB_TOOL_REQUEST_BYTES_MAX >> 20);
    ASB_AUTO_CLOSE int attachment = memfd_create("tool", MFD_CLOEXEC);

    if (attachment < 0)
        return asb_fail_system(error, errno, "cannot hand it to the keeper");
    int result = ask(hook, name, attachment, reply, error);
    return result < 0 ? result : asb_take_fd(&attachment);
}

static const char *member(const json_t *reply, const char *name)
{
    const char *text = json_string_value(json_object_get(reply, name));

    return text ? text : "";
}

static int answer_before(const struct asb_hook *hook, struct asb_buffer *out,
                         struct asb_error *error)
{
    json_auto_t *reply = NULL;
    ASB_AUTO_CLOSE int attachment = ask_about_tool(hook, ASB_TOOL_BEFORE, &reply, error);
    const char *decision = member(reply, "decision");

    if (attachment < 0)
        return attachment;
    if (strcmp(decision, "allow") == 0)
        asb_hook_say_nothing(hook->conversation.event, out);
    else
        asb_hook_say_stop(hook->conversation.event, strcmp(decision, "ask") == 0,
                          member(reply, "reason"), out);
    return 0;
}

static int answer_after(const struct asb_hook *hook, struct asb_buffer *out,
                        struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer result = {0};
    json_auto_t *reply = NULL;
    ASB_AUTO_CLOSE int attachment = ask_about_tool(hook, ASB_TOOL_AFTER, &reply, error);
    bool changed = json_is_true(json_object_get(reply, "changed"));

    if (attachment < 0)
        return attachment;
    if (changed && (lseek(attachment, 0, SEEK_SET) < 0 || asb_read_all(attachment, &result) < 0))
        return asb_fail(error, EIO, "cannot take it back from the keeper");
    asb_hook_say_result(hook->conversation.event, changed ? &result : NULL,
                        json_is_true(json_object_get(reply, "blocked")), member(reply, "notice"),
                        out);
    return 0;
}

/* An exit code would not keep a result from every agent's model. */
static void withhold(const struct asb_hook_event *event, const struct asb_error *error,
                     struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer result = {0};
    struct asb_error notice;

    asb_fail(&notice, 0,
             "[agent-sandbox: the tool ran, but its result could not be checked: %.800s]",
             error->message);
    asb_tool_result_withhold(asb_buffer_text(&event->json), event->json.length, notice.message,
                             &result);
    asb_hook_say_result(event, result.length > 0 ? &result : NULL, true, notice.message, out);
}

static bool is_after(const struct asb_hook_event *event)
{
    return event->moment == ASB_MOMENT_AFTER || event->moment == ASB_MOMENT_FAILED;
}

/*
 * A server chooses what its result holds, and so can make the event too long, or one that does not
 * parse. The names at the top are the agent's alone, and tell whether there is a result. Cursor
 * puts them after it.
 */
bool asb_hook_withhold(const struct asb_agent *agent, const struct asb_buffer *input,
                       const struct asb_error *error, struct asb_buffer *out)
{
    ASB_AUTO(asb_hook_event_release) struct asb_hook_event event = {0};
    struct asb_skim skim = {0};
    struct asb_error ignored;

    asb_skim_add(&skim, input->data, input->length);
    int result = asb_hook_event_read(&event, agent, &skim.text, &ignored);

    asb_buffer_release(&skim.text);
    if (result < 0 || !is_after(&event))
        return false;
    withhold(&event, error, out);
    return out->status == 0;
}

static int mark_moment(const struct asb_hook *hook, struct asb_buffer *out, struct asb_error *error)
{
    const struct asb_hook_event *event = hook->conversation.event;
    json_auto_t *reply = NULL;

    asb_hook_say_nothing(event, out);
    if (hook->inside)
        return 0;
    if (event->moment == ASB_MOMENT_START) {
        ASB_AUTO_CLOSE int connection = connect_keeper(hook, error);

        return connection < 0 ? connection : 0;
    }
    int result = ask(hook, ASB_CONVERSATION_END, -1, &reply, error);
    if (result == 0)
        asb_conversation_await_end(&hook->conversation, hook->deadline);
    return result == -ESRCH ? 0 : result;
}

int asb_hook_answer(struct asb_hook *hook, const struct asb_buffer *input, struct asb_buffer *out,
                    struct asb_error *error)
{
    ASB_AUTO(asb_hook_event_release) struct asb_hook_event event = {0};
    int result = asb_hook_event_read(&event, hook->agent, input, error);

    if (result < 0)
        return asb_hook_withhold(hook->agent, input, error, out) ? 0 : result;
    if (event.moment == ASB_MOMENT_COUNT) {
        asb_hook_say_nothing(&event, out);
        return 0;
    }
    bool after = is_after(&event);

    hook->conversation.event = &event;
    if (!hook->inside)
        result = asb_conversation_open(&hook->conversation, error);
    if (result == 0)
        result = event.moment == ASB_MOMENT_BEFORE ? answer_before(hook, out, error)
                 : after                           ? answer_after(hook, out, error)
                                                   : mark_moment(hook, out, error);
    if (!hook->inside)
        asb_conversation_release(&hook->conversation);
    hook->conversation.event = NULL;
    if (result < 0 && after)
        withhold(&event, error, out);
    else if (result < 0 && event.moment == ASB_MOMENT_BEFORE)
        return asb_fail_within(error, result, "the call is refused, since it cannot be judged");
    else if (result < 0)
        return result;
    return out->status < 0 ? asb_fail_system(error, out->status, "cannot answer") : 0;
}
