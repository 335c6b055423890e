#include "ledger/event.h"

#include <string.h>

static const char *const names[] = {
    [ASB_EVENT_RUN_START] = "run.start",
    [ASB_EVENT_RUN_END] = "run.end",
    [ASB_EVENT_COMMAND_START] = "command.start",
    [ASB_EVENT_COMMAND_END] = "command.end",
    [ASB_EVENT_PROCESS_START] = "process.start",
    [ASB_EVENT_PROCESS_EXEC] = "process.exec",
    [ASB_EVENT_FILE_READ] = "file.read",
    [ASB_EVENT_FILE_WRITE] = "file.write",
    [ASB_EVENT_NET_CONNECT] = "net.connect",
    [ASB_EVENT_HOST_CONTROL] = "host.control",
    [ASB_EVENT_LIMIT] = "limit",
    [ASB_EVENT_NET_LOOKUP] = "net.lookup",
    [ASB_EVENT_HTTP_REQUEST] = "http.request",
    [ASB_EVENT_NET_CLOSE] = "net.close",
    [ASB_EVENT_NET_NOTICE] = "net.notice",
    [ASB_EVENT_POLICY_RELOAD] = "policy.reload",
    [ASB_EVENT_TOOL_CALL] = "tool.call",
    [ASB_EVENT_APP_CALL] = "app.call",
    [ASB_EVENT_APPROVAL] = "approval",
    [ASB_EVENT_CONTAINMENT] = "containment",
    [ASB_EVENT_ANOMALY] = "anomaly",
    [ASB_EVENT_DRIFT] = "drift",
    [ASB_EVENT_GRANT_REFUSED] = "grant.refused",
    [ASB_EVENT_CHILD_START] = "child.start",
    [ASB_EVENT_CHILD_END] = "child.end",
    [ASB_EVENT_SCAN_SIGNAL] = "scan.signal",
    [ASB_EVENT_READS_MODE] = "reads.mode",
};

const char *asb_event_type_name(enum asb_event_type type)
{
    return (size_t)type < ASB_COUNT(names) ? names[type] : NULL;
}

bool asb_event_is(const struct asb_event *event, enum asb_event_type type, const char *operation)
{
    return event->type == type && event->operation && strcmp(event->operation, operation) == 0;
}

static const enum asb_event_type action_types[] = {
    [ASB_ACTION_FILE_READ] = ASB_EVENT_FILE_READ,
    [ASB_ACTION_FILE_WRITE] = ASB_EVENT_FILE_WRITE,
    [ASB_ACTION_PROCESS_EXEC] = ASB_EVENT_PROCESS_EXEC,
    [ASB_ACTION_NET_CONNECT] = ASB_EVENT_NET_CONNECT,
    [ASB_ACTION_HOST_CONTROL] = ASB_EVENT_HOST_CONTROL,
    [ASB_ACTION_NET_LOOKUP] = ASB_EVENT_NET_LOOKUP,
    [ASB_ACTION_HTTP_REQUEST] = ASB_EVENT_HTTP_REQUEST,
    [ASB_ACTION_TOOL_CALL] = ASB_EVENT_TOOL_CALL,
    [ASB_ACTION_APP_CALL] = ASB_EVENT_APP_CALL,
    [ASB_ACTION_SCAN_SIGNAL] = ASB_EVENT_SCAN_SIGNAL,
};

_Static_assert(ASB_COUNT(action_types) == ASB_ACTION_KIND_COUNT, "every action needs an event");

enum asb_event_type asb_event_type_of(enum asb_action_kind kind)
{
    return action_types[kind];
}

bool asb_event_is_action(enum asb_event_type type, enum asb_action_kind *kind)
{
    for (*kind = 0; *kind < ASB_ACTION_KIND_COUNT; (*kind)++)
        if (action_types[*kind] == type)
            return true;
    return false;
}

bool asb_event_names_file(enum asb_event_type type)
{
    return type == ASB_EVENT_FILE_READ || type == ASB_EVENT_FILE_WRITE ||
           type == ASB_EVENT_PROCESS_EXEC;
}

const char *const *asb_event_arguments(const struct asb_event *event)
{
    static const char *const none[] = {NULL};
    const char *const *words = event->argv ? event->argv : none;

    for (int32_t i = 0; i <= event->skipped && *words; i++)
        words++;
    return words;
}
