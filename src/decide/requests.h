/* Which entries of network.rules bear on a connection or a request. */
#pragma once

#include "decide/decide.h"
#include "policy/network.h"

struct asb_web_request {
    struct asb_endpoint endpoint;
    bool secure;
    const char *method;
    const char *path; /* NULL for a connection */
};

struct asb_rules_found {
    const struct asb_request_rule *first;     /* for the host, on any port */
    const struct asb_request_rule *admitting; /* if it can be, one that reads no request */
};

struct asb_rules_found asb_request_rules_find(const struct asb_network *network,
                                              const struct asb_action *action,
                                              const struct asb_web_request *to);

/* Whether the rule asks about methods or paths, and so must see each request. */
bool asb_request_rule_reads(const struct asb_request_rule *rule);
