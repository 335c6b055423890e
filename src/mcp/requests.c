/* The requests that await an answer, and their clocks. */
#include "mcp/filter_parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Some servers answer a cancelled request, and some clients wait for that. */
#define CANCELLED_MS 60000

bool asb_mcp_read_id(const struct asb_parsed *json, const struct asb_value *id,
                     struct asb_mcp_request *request)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    size_t length = id ? id->end - id->start : 0;

    if (length == 0 || length > ASB_MCP_ID_MAX)
        return false;
    *(char *)mempcpy(request->id, json->text + id->start, length) = '\0';
    if (request->id[0] == '"')
        stpcpy(stpcpy(request->key, "\""), asb_parsed_decode(json, id, &text));
    else if (strspn(request->id, "-0123456789") == length)
        stpcpy(request->key, request->id);
    else
        request->id[0] = '\0';
    if (strlen(asb_buffer_text(&text)) != text.length)
        request->id[0] = '\0';
    return request->id[0] != '\0';
}

struct asb_mcp_request *asb_mcp_find(const struct asb_mcp_requests *requests, const char *key)
{
    for (size_t i = 0; i < requests->count; i++)
        if (strcmp(requests->items[i]->key, key) == 0)
            return requests->items[i];
    return NULL;
}

void asb_mcp_forget(struct asb_mcp_filter *filter, enum asb_mcp_side from,
                    struct asb_mcp_request *request)
{
    struct asb_mcp_requests *requests = &filter->requests[from];

    for (size_t i = 0; i < requests->count; i++)
        if (requests->items[i] == request)
            requests->items[i] = requests->items[--requests->count];
    if (request->hold)
        filter->with.host->withdraw(filter->with.owner, request->hold, NULL);
    asb_buffer_release(&request->message);
    free(request);
}

struct asb_mcp_request *asb_mcp_track(struct asb_mcp_filter *filter, enum asb_mcp_side from)
{
    struct asb_mcp_requests *requests = &filter->requests[from];
    const struct asb_mcp_request *made = &filter->messages[from].request;
    struct asb_mcp_request *kept = NULL;
    const char *why = filter->gone[!from];

    for (size_t i = 0; requests->count == ASB_MCP_PENDING_MAX && i < requests->count; i++)
        if (requests->items[i]->cancelled)
            asb_mcp_forget(filter, from, requests->items[i]);
    if (asb_mcp_find(requests, made->key)) {
        asb_mcp_fail(filter, from, made, ASB_MCP_INVALID_REQUEST, "that id is still in use");
        return NULL;
    }
    if (why || requests->count == ASB_MCP_PENDING_MAX || !(kept = malloc(sizeof *kept))) {
        asb_mcp_fail(filter, from, made, ASB_MCP_INTERNAL_ERROR,
                     why ? why : "too many requests await an answer");
        return NULL;
    }
    *kept = *made;
    kept->since = filter->now;
    return requests->items[requests->count++] = kept;
}

void asb_mcp_cancel(struct asb_mcp_filter *filter, enum asb_mcp_side from)
{
    const struct asb_mcp_message *message = &filter->messages[from];
    const struct asb_value *id = asb_parsed_get(&message->json, message->body, "requestId");
    struct asb_mcp_request named;
    struct asb_mcp_request *request = asb_mcp_read_id(&message->json, id, &named)
                                          ? asb_mcp_find(&filter->requests[from], named.key)
                                          : NULL;

    if (request && request->hold) {
        asb_mcp_forget(filter, from, request);
    } else if (request) {
        request->cancelled = true;
        request->since = filter->now;
    }
}

static int64_t deadline_of(const struct asb_mcp_filter *filter,
                           const struct asb_mcp_request *request)
{
    if (request->hold || request->cancelled)
        return request->since + (request->hold ? ASB_MCP_HOLD_MS : CANCELLED_MS);
    if (request->traits & ASB_MCP_UNTIMED)
        return INT64_MAX;
    /* The handshake's time includes the server's start, which is no call. */
    if (filter->with.call_ms > 0 &&
        (filter->heard > 0 || (request->traits & ASB_MCP_YIELDS_OUTPUT)))
        return request->since + filter->with.call_ms;
    return (request->since > filter->heard ? request->since : filter->heard) + ASB_MCP_SILENCE_MS;
}

int64_t asb_mcp_deadline(const struct asb_mcp_filter *filter)
{
    const struct asb_mcp_requests *requests = &filter->requests[ASB_MCP_CLIENT];
    int64_t first = INT64_MAX;

    for (size_t i = 0; i < requests->count; i++) {
        int64_t deadline = deadline_of(filter, requests->items[i]);

        first = deadline < first ? deadline : first;
    }
    return first == INT64_MAX ? 0 : first;
}

static void expire(struct asb_mcp_filter *filter, struct asb_mcp_request *request)
{
    const struct asb_mcp_settings *with = &filter->with;
    struct asb_mcp_answer answer = {.rule = "max_execution_time_seconds"};

    if (request->hold) {
        with->host->withdraw(with->owner, request->hold, &answer);
        request->hold = NULL;
    } else {
        snprintf(answer.reason, sizeof answer.reason,
                 "agent-sandbox cancelled %s, which had no answer within %" PRId64 " s",
                 request->source, (deadline_of(filter, request) - request->since) / 1000);
        with->host->report(with->owner, ASB_MCP_TOO_SLOW, answer.reason);
        asb_mcp_send_cancellation(filter, request, "it took too long");
    }
    asb_mcp_refuse(filter, request, answer.rule, answer.reason);
}

void asb_mcp_advance(struct asb_mcp_filter *filter, int64_t now)
{
    struct asb_mcp_requests *requests = &filter->requests[ASB_MCP_CLIENT];

    filter->now = now;
    for (size_t i = requests->count; i-- > 0;) {
        struct asb_mcp_request *request = requests->items[i];

        if (deadline_of(filter, request) > now)
            continue;
        if (!request->cancelled)
            expire(filter, request);
        asb_mcp_forget(filter, ASB_MCP_CLIENT, request);
    }
}

void asb_mcp_hang_up(struct asb_mcp_filter *filter, enum asb_mcp_side side, const char *why)
{
    filter->gone[side] = why;
    for (enum asb_mcp_side from = ASB_MCP_CLIENT; from <= ASB_MCP_SERVER; from++) {
        for (size_t i = filter->requests[from].count; i-- > 0;) {
            struct asb_mcp_request *request = filter->requests[from].items[i];

            if (from == side && !request->hold)
                continue;
            if (!request->cancelled)
                asb_mcp_fail(filter, from, request, ASB_MCP_INTERNAL_ERROR, why);
            asb_mcp_forget(filter, from, request);
        }
    }
}

bool asb_mcp_is_busy(const struct asb_mcp_filter *filter)
{
    const struct asb_mcp_requests *requests = &filter->requests[ASB_MCP_CLIENT];

    for (size_t i = 0; i < requests->count; i++)
        if (!requests->items[i]->cancelled && !(requests->items[i]->traits & ASB_MCP_UNTIMED))
            return true;
    return false;
}
