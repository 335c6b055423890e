/* A libFuzzer target for a hook's event, and for the call or result in it. It runs none of them. */
#include "decide/tool_call.h"
#include "hook/dialect.h"
#include "hook/skim.h"
#include "run/tool_result.h"

#include <jansson.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_call(const struct asb_hook_event *event)
{
    static const struct asb_layout layout = {"/nonexistent/home/project", "/nonexistent/home"};
    static struct asb_policy *policy;
    ASB_AUTO(asb_tool_call_release) struct asb_tool_call call = {0};
    struct asb_policy_request request = {.workspace = layout.workspace, .home = layout.home};
    struct asb_tool_use use = {event->tool, event->json.data, event->json.length, event->folder};
    struct asb_error error;

    if (!policy && asb_policy_load(&request, &policy, &error) < 0)
        abort();
    if (asb_tool_call_read(&call, &(struct asb_context){policy, &layout}, &use, &error) < 0)
        return;
    for (size_t i = 0; i < call.count; i++)
        if (call.deeds[i].kind < ASB_DEED_CONNECT && call.deeds[i].target[0] != '/')
            abort();
}

/* An agent takes an answer that is not JSON for a yes. */
static void withhold_result(const struct asb_hook_event *event, bool blocked)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer result = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

    asb_tool_result_withhold(event->json.data, event->json.length, "withheld", &result);
    asb_hook_say_result(event, &result, blocked, "notice", &out);
    json_auto_t *answer =
        json_loadb(out.data, out.length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (!answer)
        abort();
}

/* A result could not be withheld if its event's skim did not parse. */
static void check_skim(const struct asb_buffer *input)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer plain = {0};
    struct asb_skim skim = {0};
    struct asb_piece root;
    struct asb_error error;

    asb_skim_add(&skim, input->data, input->length);
    /* Names that are too long to keep would be taken for repeats. */
    if (input->length <= 4096 && asb_outline_check(input, false, &plain, &root, &error) == 0 &&
        asb_outline_check(&skim.text, false, &plain, &root, &error) < 0)
        abort();
    asb_buffer_release(&skim.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer input = {0};
    struct asb_error error;

    asb_buffer_add(&input, data, size);
    check_skim(&input);
    for (enum asb_agent_id id = 0; id < ASB_AGENT_COUNT; id++) {
        ASB_AUTO(asb_hook_event_release) struct asb_hook_event event = {0};

        if (asb_hook_event_read(&event, asb_agent(id), &input, &error) < 0 || !event.json.length)
            continue;
        if (event.moment == ASB_MOMENT_BEFORE)
            read_call(&event);
        else
            withhold_result(&event, size % 2);
    }
    return 0;
}
