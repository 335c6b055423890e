#include "ledger/event.h"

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
};

const char *asb_event_type_name(enum asb_event_type type)
{
    return (size_t)type < ASB_COUNT(names) ? names[type] : NULL;
}
