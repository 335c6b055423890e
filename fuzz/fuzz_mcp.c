/*
 * Lines go to the two sides in turn. Whatever they hold, all that the filter sends is JSON, no
 * denied call reaches the server, and no request outlives the server.
 */
#include "mcp/filter.h"
#include "mcp/json.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static bool says(const json_t *object, const char *name, const char *text)
{
    const char *value = json_string_value(json_object_get(object, name));

    return value && strcmp(value, text) == 0;
}

static void send_line(void *owner, enum asb_mcp_side to, const char *bytes, size_t length)
{
    ASB_AUTO(asb_parsed_release) struct asb_parsed parsed = {0};
    json_auto_t *message = json_loadb(bytes, length, 0, NULL);
    struct asb_error error;

    (void)owner;
    while (length > 0 && strchr(" \t\r", bytes[length - 1]))
        length--;
    if (asb_parsed_parse(&parsed, bytes, length, ASB_JSON_LENIENT, &error) < 0 ||
        (to == ASB_MCP_SERVER && says(message, "method", "tools/call") &&
         says(json_object_get(message, "params"), "name", "bad")))
        abort();
}

static void judge(void *owner, const struct asb_mcp_call *call, struct asb_mcp_answer *answer)
{
    answer->hold = owner;
    answer->course = strcmp(call->name, "bad") == 0          ? ASB_COURSE_REFUSE
                     : call->name[0] == 'h' && !call->single ? ASB_COURSE_HOLD
                                                             : ASB_COURSE_PROCEED;
}

static void withdraw(void *owner, void *hold, struct asb_mcp_answer *expired)
{
    (void)expired;
    if (hold != owner)
        abort();
}

static bool offers_root(void *owner, const char *uri)
{
    (void)owner;
    return strlen(uri) % 2 == 0;
}

static bool lists_tool(void *owner, const char *name, const char *sha256, const char *description)
{
    (void)sha256;
    (void)description;
    return offers_root(owner, name);
}

/* Every other time, it makes the filter wait. */
static bool screen(void *owner, const char *source, const char *text, size_t length,
                   struct asb_delivery *delivery)
{
    bool *waited = owner;

    (void)source;
    *delivery =
        (struct asb_delivery){(enum asb_treatment)(text[0] & 3), "notice", text, length / 2};
    *waited = !*waited;
    return !*waited;
}

static void report(void *owner, enum asb_mcp_incident incident, const char *text)
{
    (void)owner;
    (void)incident;
    (void)text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct asb_mcp_host host = {send_line,  judge,  withdraw, offers_root,
                                             lists_tool, screen, report};
    static struct asb_scrubber *scrubber;
    ASB_AUTO(asb_mcp_close) struct asb_mcp_filter *filter = NULL;
    const char *end = (const char *)data + size;
    enum asb_mcp_side from = ASB_MCP_CLIENT;
    struct asb_error error;
    bool waited = false;
    int64_t now = 0;

    if ((!scrubber && asb_scrubber_new(NULL, NULL, &scrubber, &error) < 0) ||
        asb_mcp_open(&(struct asb_mcp_settings){&host, &waited, scrubber, 30000, 2000}, &filter) <
            0)
        abort();
    for (const char *at = (const char *)data; at < end; from = !from) {
        const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;

        asb_mcp_advance(filter, now += 10000);
        bool done = asb_mcp_take(filter, from, at, (size_t)(stop - at));
        while (!done)
            done = asb_mcp_resume(filter);
        if (now % 30000 == 0)
            asb_mcp_resolve(filter, &waited, &(struct asb_mcp_answer){ASB_COURSE_PROCEED}, now);
        at = stop + (stop < end);
    }
    asb_mcp_hang_up(filter, ASB_MCP_SERVER, "gone");
    if (asb_mcp_is_busy(filter))
        abort();
    return 0;
}
