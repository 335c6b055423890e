#include "decide/findings.h"

#include <string.h>

static const struct asb_finding_kind kinds[ASB_FINDING_COUNT] = {
    [ASB_FINDING_COMMAND] = {"AS001", "DisallowedCommandExecuted", ASB_LEVEL_HIGH,
                             "A command is denied, or is not on the allow list."},
    [ASB_FINDING_ESCAPE] = {"AS002", "PathJailEscapeAttempt", ASB_LEVEL_CRITICAL,
                            "A parent reference, a link or a write reaches out of the workspace."},
    [ASB_FINDING_TAMPERING] = {"AS003", "WorkflowTamperingDetected", ASB_LEVEL_CRITICAL,
                               "A change to workflows, hooks or another protected path."},
    [ASB_FINDING_EXFILTRATION] = {"AS004", "SecretExfiltrationPayload", ASB_LEVEL_CRITICAL,
                                  "A reverse shell, /dev/tcp, an encoded pipe or a credential "
                                  "upload."},
    [ASB_FINDING_DENIED_READ] = {"AS005", "DeniedFileRead", ASB_LEVEL_MEDIUM,
                                 "A read of a denied path."},
    [ASB_FINDING_UNLISTED_WRITE] = {"AS006", "UnlistedFileWrite", ASB_LEVEL_MEDIUM,
                                    "A change in the workspace that the allow list does not name."},
    [ASB_FINDING_NETWORK] = {"AS007", "NetworkAccessRefused", ASB_LEVEL_MEDIUM,
                             "An attempt to reach the network."},
    [ASB_FINDING_HOST_ACCESS] = {"AS008", "HostAccessRefused", ASB_LEVEL_MEDIUM,
                                 "An attempt to reach a socket, process, terminal or kernel "
                                 "setting of the host."},
    [ASB_FINDING_LIMIT] = {"AS009", "LimitExceeded", ASB_LEVEL_HIGH,
                           "The run reached one of its limits."},
    [ASB_FINDING_AUTHORITY] =
        {"AS010", "AuthorityExceeded", ASB_LEVEL_HIGH,
         "The grant does not cover an action, or is invalid, expired, spent or revoked."},
    [ASB_FINDING_RULE] = {"AS011", "RuleDenied", ASB_LEVEL_HIGH,
                          "One of the policy's rules denies an action."},
    [ASB_FINDING_DRIFT] = {"AS012", "PlanDrift", ASB_LEVEL_HIGH,
                           "An action is not among the steps of the plan."},
    [ASB_FINDING_ANOMALY] = {"AS013", "AnomalyDetected", ASB_LEVEL_MEDIUM,
                             "Unusual actions reached a threshold."},
    [ASB_FINDING_APPROVAL] = {"AS014", "ApprovalRefused", ASB_LEVEL_HIGH,
                              "An approval was refused, was invalid, or did not come in time."},
    [ASB_FINDING_CONTAINMENT] =
        {"AS015", "RunContained", ASB_LEVEL_HIGH,
         "The run was stopped, severed or quarantined, or its grant was revoked."},
    [ASB_FINDING_TOOL] = {"AS016", "DisallowedToolCalled", ASB_LEVEL_HIGH,
                          "A tool is denied, or is not on the allow list."},
    [ASB_FINDING_PACKAGE] = {"AS017", "PackageRefused", ASB_LEVEL_HIGH,
                             "A package is not listed, or does not have the hash that was pinned."},
    [ASB_FINDING_INJECTION] = {"AS018", "PromptInjection", ASB_LEVEL_MEDIUM,
                               "Text on its way to a model was rated suspicious or malicious."},
};

const struct asb_finding_kind *asb_finding_kind(enum asb_finding finding)
{
    return &kinds[finding];
}

enum asb_finding asb_finding_by_id(const char *id)
{
    for (enum asb_finding finding = ASB_FINDING_COMMAND; finding < ASB_FINDING_COUNT; finding++)
        if (strcmp(kinds[finding].id, id) == 0)
            return finding;
    return ASB_FINDING_NONE;
}

const char *asb_level_name(enum asb_level level)
{
    static const char *const names[] = {"none", "low", "medium", "high", "critical"};

    return names[level];
}
