#include "decide/requests.h"

#include "policy/glob.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

static bool admits_program(const struct asb_request_rule *rule, const struct asb_action *action)
{
    for (size_t i = 0; i < rule->binary_count; i++) {
        const struct asb_binary *binary = &rule->binaries[i];

        if ((!binary->place ||
             (action->program && asb_glob_match_path(binary->place, action->program))) &&
            (!binary->sha256 ||
             (action->program_sha256 && strcasecmp(binary->sha256, action->program_sha256) == 0)))
            return true;
    }
    return rule->binary_count == 0 || action->facts & ASB_FACT_FORESEEN;
}

static bool fold(const char *text, char folded[PATH_MAX])
{
    size_t length = strlen(text);

    for (size_t i = 0; length < PATH_MAX && i <= length; i++)
        folded[i] = (char)tolower((unsigned char)text[i]);
    return length < PATH_MAX;
}

/* Many servers route without regard to case, so an exception is read that way too. */
static bool is_excepted(const char *glob, const char *path)
{
    char folded[2][PATH_MAX];

    return asb_glob_match_path(glob, path) || !fold(glob, folded[0]) || !fold(path, folded[1]) ||
           asb_glob_match_path(folded[0], folded[1]);
}

static bool admits_request(const struct asb_request_rule *rule,
                           const struct asb_web_request *request)
{
    bool admitted = rule->methods.count == 0;

    for (size_t i = 0; !admitted && i < rule->methods.count; i++)
        admitted = rule->methods.items[i][0] == '*' ||
                   strcasecmp(rule->methods.items[i], request->method) == 0;
    for (size_t i = rule->paths.count; admitted && i-- > 0;) {
        const char *glob = rule->paths.items[i];

        if (glob[0] == '!' ? is_excepted(glob + 1, request->path)
                           : asb_glob_match_path(glob, request->path))
            return glob[0] != '!';
    }
    return admitted && rule->paths.count == 0;
}

bool asb_request_rule_reads(const struct asb_request_rule *rule)
{
    return rule->methods.count > 0 || rule->paths.count > 0;
}

struct asb_rules_found asb_request_rules_find(const struct asb_network *network,
                                              const struct asb_action *action,
                                              const struct asb_web_request *to)
{
    const struct asb_endpoint *endpoint = &to->endpoint;
    struct asb_rules_found found = {0};

    for (size_t i = 0; i < network->rule_count; i++) {
        const struct asb_request_rule *rule = &network->rules[i];
        struct asb_host_pattern any_port = rule->host;

        any_port.port = 0;
        if (!asb_host_pattern_matches(&any_port, endpoint))
            continue;
        found.first = found.first ? found.first : rule;
        if (asb_host_pattern_matches(&rule->host, endpoint) && admits_program(rule, action) &&
            (!to->path || admits_request(rule, to)) &&
            (!found.admitting || !asb_request_rule_reads(rule)))
            found.admitting = rule;
    }
    return found;
}
