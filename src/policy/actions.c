#include "policy/actions.h"

#include "base/attributes.h"

#include <errno.h>
#include <strings.h>

static const char *const actions[ASB_ACTION_KIND_COUNT] = {
    [ASB_ACTION_FILE_READ] = "file.read",       [ASB_ACTION_FILE_WRITE] = "file.write",
    [ASB_ACTION_PROCESS_EXEC] = "process.exec", [ASB_ACTION_NET_CONNECT] = "net.connect",
    [ASB_ACTION_HOST_CONTROL] = "host.control", [ASB_ACTION_NET_LOOKUP] = "net.lookup",
    [ASB_ACTION_HTTP_REQUEST] = "http.request", [ASB_ACTION_TOOL_CALL] = "tool.call",
    [ASB_ACTION_APP_CALL] = "app.call",         [ASB_ACTION_SCAN_SIGNAL] = "scan.signal",
};

static const char *const dangers[ASB_DANGER_COUNT] = {"safe", "suspicious", "malicious"};

static const char *const responses[] = {
    [ASB_RESPOND_REPORT] = "report", [ASB_RESPOND_STOP] = "stop",
    [ASB_RESPOND_SEVER] = "sever",   [ASB_RESPOND_QUARANTINE] = "quarantine",
    [ASB_RESPOND_REVOKE] = "revoke",
};

static int find(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(names[i], name) == 0)
            return (int)i;
    return -1;
}

const char *asb_action_name(enum asb_action_kind kind)
{
    return actions[kind];
}

bool asb_action_by_name(const char *name, enum asb_action_kind *kind)
{
    int found = find(actions, ASB_ACTION_SCAN_SIGNAL, name);

    if (found >= 0)
        *kind = (enum asb_action_kind)found;
    return found >= 0;
}

int asb_action_parse(const char *name, enum asb_action_kind *kind, struct asb_error *error)
{
    if (asb_action_by_name(name, kind) && *kind != ASB_ACTION_HOST_CONTROL)
        return 0;
    if (asb_action_is_signal(name))
        return asb_fail(error, EINVAL,
                        "scan.signal is never asked for; name it alone, as the action of an after");
    return asb_fail(error, EINVAL,
                    "'%.60s' is not an action; write file.read, file.write, process.exec, "
                    "net.lookup, net.connect, http.request, tool.call or app.call",
                    name);
}

bool asb_action_is_signal(const char *name)
{
    return name && strcasecmp(name, actions[ASB_ACTION_SCAN_SIGNAL]) == 0;
}

const char *asb_danger_name(enum asb_danger danger)
{
    return dangers[danger];
}

enum asb_danger asb_danger_by_name(const char *name)
{
    int found = find(dangers, ASB_COUNT(dangers), name);

    return found < 0 ? ASB_DANGER_SAFE : (enum asb_danger)found;
}

const char *asb_response_name(enum asb_response response)
{
    return responses[response];
}

bool asb_response_by_name(const char *name, enum asb_response *response)
{
    int found = find(responses, ASB_COUNT(responses), name);

    if (found >= 0)
        *response = (enum asb_response)found;
    return found >= 0;
}
