#include "decide/query.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/rules.h"
#include "policy/hosts.h"
#include "wire/url.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static int spell_file(struct asb_query *query, const struct asb_wording *wording,
                      struct asb_error *error)
{
    const char *text = wording->target;
    bool from_home = text[0] == '~' && (text[1] == '/' || text[1] == '\0');

    if (asb_path_join(query->target, from_home ? wording->home : wording->folder,
                      from_home ? text + 1 + strspn(text + 1, "/") : text) < 0)
        return asb_fail(error, EINVAL, "the path is longer than %d bytes", PATH_MAX - 1);
    asb_path_normalise(query->target);
    if (asb_text_ends(text, "/") || strcmp(text, ".") == 0)
        query->action.facts |= ASB_FACT_FOLDER;
    return 0;
}

/* Takes one word off *text. */
static int take_word(const char **text, struct asb_buffer *word, struct asb_error *error)
{
    const char *at = *text;
    char quote = '\0';

    for (; *at && (quote || !strchr(" \t", *at)); at++) {
        bool escapes = *at == '\\' && quote != '\'' && at[1] && (!quote || strchr("\"\\$`", at[1]));

        if (escapes)
            asb_buffer_add_byte(word, *++at);
        else if (quote ? *at == quote : *at == '\'' || *at == '"')
            quote = (char)(quote ? '\0' : *at);
        else if (quote != '\'' && strchr(quote ? "$`" : "$`;&|<>()\n", *at))
            return asb_fail(error, EINVAL,
                            "the target is one plain command; quote that '%c', or judge shell "
                            "text with 'agent-sandbox inspect'",
                            *at);
        else
            asb_buffer_add_byte(word, *at);
    }
    *text = at;
    return quote ? asb_fail(error, EINVAL, "a quote in the command is never closed") : 0;
}

static int spell_command(struct asb_query *query, const char *text, struct asb_error *error)
{
    while (*(text += strspn(text, " \t"))) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer word = {0};

        if (take_word(&text, &word, error) < 0)
            return -EINVAL;
        if (word.status < 0 || asb_list_add(&query->argv, asb_buffer_text(&word)) < 0)
            return asb_fail_system(error, ENOMEM, "cannot keep the command");
    }
    if (query->argv.count == 0)
        return asb_fail(error, EINVAL, "the target names no command");
    query->action.target = query->argv.items[0];
    query->action.arguments = (const char *const *)query->argv.items + 1;
    query->action.facts |= ASB_FACT_ENTRY;
    return 0;
}

static int spell_endpoint(struct asb_query *query, const struct asb_wording *wording,
                          struct asb_error *error)
{
    bool lookup = wording->kind == ASB_ACTION_NET_LOOKUP;
    struct asb_endpoint endpoint;

    if (!lookup && strchr("/@", wording->target[0]))
        return 0;
    if (!asb_endpoint_parse(wording->target, strlen(wording->target), &endpoint) ||
        (lookup && endpoint.port))
        return asb_fail(error, EINVAL, "'%.200s' is not a host; write one such as example.com%s",
                        wording->target, lookup ? "" : ":443");
    if (!lookup && !endpoint.port)
        endpoint.port = wording->port ? wording->port : HTTPS_PORT;
    asb_endpoint_format(&endpoint, query->target);
    return 0;
}

static int spell_request(struct asb_query *query, const struct asb_wording *wording,
                         struct asb_error *error)
{
    ASB_AUTO(asb_url_release) struct asb_url url = {0};
    const char *method = wording->method ? wording->method : "GET";
    char authority[ASB_AUTHORITY_SIZE];

    for (size_t i = 0; method[i]; i++) {
        if (i == sizeof query->method - 1 ||
            !(isalpha((unsigned char)method[i]) || method[i] == '-'))
            return asb_fail(error, EINVAL, "'%.60s' is not a method; write one such as GET",
                            method);
        query->method[i] = (char)toupper((unsigned char)method[i]);
    }
    query->action.method = query->method;
    if (asb_url_parse(&url, wording->target, error) < 0)
        return asb_fail_within(error, -EINVAL, "write a URL such as https://example.com/v1");

    const char *scheme = url.secure ? "https" : "http";
    asb_authority_format(authority, &url.host,
                         url.port == (url.secure ? HTTPS_PORT : HTTP_PORT) ? 0 : url.port);
    snprintf(query->target, sizeof query->target, "%s://%s%s", scheme, authority, url.path);
    if (url.alias) {
        snprintf(query->alias, sizeof query->alias, "%s://%s%s", scheme, authority, url.alias);
        query->aliases[0] = query->alias;
        query->action.aliases = query->aliases;
    }
    return 0;
}

static int spell_call(struct asb_query *query, const struct asb_wording *wording,
                      struct asb_error *error)
{
    for (const char *at = wording->target; *at; at++)
        if (!isgraph((unsigned char)*at))
            return asb_fail(error, EINVAL, "a tool's name is printable ASCII with no spaces");
    if (!wording->args)
        return 0;
    int result = asb_args_parse(&query->args, wording->args, strlen(wording->args), error);

    query->action.args = query->args.value;
    query->action.args_sha256 = query->args.sha256;
    return result;
}

int asb_query_make(struct asb_query *query, const struct asb_wording *wording,
                   struct asb_error *error)
{
    unsigned kind = 1U << wording->kind;
    size_t length = strlen(wording->target);

    query->action = (struct asb_action){wording->kind, query->target, .program = wording->program};
    if (length == 0 || length >= sizeof query->target)
        return asb_fail(error, EINVAL, "a target has from 1 to %d bytes", PATH_MAX - 1);
    if (wording->args && !(kind & ASB_KINDS_CALL))
        return asb_fail(error, EINVAL,
                        "only tool.call and app.call have args; a command's arguments go in its "
                        "target");
    if (wording->method && kind != ASB_KIND(HTTP_REQUEST))
        return asb_fail(error, EINVAL, "only http.request has a method");
    memcpy(query->target, wording->target, length + 1);

    if (kind & ASB_KINDS_FILE)
        return spell_file(query, wording, error);
    if (kind & ASB_KINDS_HOST)
        return spell_endpoint(query, wording, error);
    if (kind == ASB_KIND(PROCESS_EXEC))
        return spell_command(query, wording->target, error);
    if (kind == ASB_KIND(HTTP_REQUEST))
        return spell_request(query, wording, error);
    if (kind == ASB_KIND(SCAN_SIGNAL) && asb_danger_by_name(query->target) == ASB_DANGER_SAFE)
        return asb_fail(error, EINVAL, "a signal's target is suspicious or malicious");
    return spell_call(query, wording, error);
}

void asb_query_release(struct asb_query *query)
{
    asb_list_release(&query->argv);
    asb_args_release(&query->args);
    memset(query, 0, sizeof *query);
}

static void explain_rule(struct asb_buffer *out, const struct asb_decision *decision)
{
    const char *outcome = "denies it";

    if (decision->verdict == ASB_VERDICT_ALLOW)
        outcome =
            decision->facts & ASB_FACT_APPROVED ? "held it, and it was approved" : "allows it";
    else if (decision->verdict == ASB_VERDICT_APPROVE)
        outcome = "wants a person to approve it";
    else if (decision->finding == ASB_FINDING_APPROVAL)
        outcome = "held it, and it was not approved";
    asb_buffer_format(out, "the rule %s %s", decision->pattern, outcome);
}

void asb_decision_explain(struct asb_buffer *out, const struct asb_decision *decision)
{
    bool allowed = decision->verdict == ASB_VERDICT_ALLOW;
    const char *explanation = allowed ? NULL : asb_rule_explanation(decision->rule);

    if (decision->ancestor > 0)
        asb_buffer_add_text(out, "in a run above this one, ");
    if (decision->link > 0)
        asb_buffer_format(out, "at link %u, ", decision->link);
    if (explanation)
        asb_buffer_add_text(out, explanation);
    else if (strcmp(decision->rule, ASB_RULE_RULES) == 0 && decision->pattern)
        explain_rule(out, decision);
    else if (decision->pattern)
        asb_buffer_format(out, "it matches \"%s\" in %s", decision->pattern, decision->rule);
    else
        asb_buffer_format(out, allowed ? "%s allows it" : "%s does not allow it", decision->rule);
    if (decision->origin.file && decision->origin.line)
        asb_buffer_format(out, " (%s:%u)", decision->origin.file, decision->origin.line);
    else if (decision->origin.file)
        asb_buffer_format(out, " (%s)", decision->origin.file);
}
