/* The kinds of finding. The numbers are public: append, never reorder. */
#pragma once

#include "policy/policy.h"

enum asb_finding {
    ASB_FINDING_NONE, /* allowed, or refused as a mere probe */
    ASB_FINDING_COMMAND,
    ASB_FINDING_ESCAPE,
    ASB_FINDING_TAMPERING,
    ASB_FINDING_EXFILTRATION,
    ASB_FINDING_DENIED_READ,
    ASB_FINDING_UNLISTED_WRITE,
    ASB_FINDING_NETWORK,
    ASB_FINDING_HOST_ACCESS,
    ASB_FINDING_LIMIT,
    ASB_FINDING_AUTHORITY,
    ASB_FINDING_RULE,
    ASB_FINDING_DRIFT,
    ASB_FINDING_ANOMALY,
    ASB_FINDING_APPROVAL,
    ASB_FINDING_CONTAINMENT,
    ASB_FINDING_TOOL,
    ASB_FINDING_PACKAGE,
    ASB_FINDING_INJECTION,
    ASB_FINDING_COUNT,
};

struct asb_finding_kind {
    const char *id; /* such as "AS001"; NULL for ASB_FINDING_NONE */
    const char *name;
    enum asb_level level;
    const char *description;
};

const struct asb_finding_kind *asb_finding_kind(enum asb_finding finding);

/* ASB_FINDING_NONE if the id is unknown. */
enum asb_finding asb_finding_by_id(const char *id);

const char *asb_level_name(enum asb_level level);
