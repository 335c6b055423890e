#include "report/advice.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/firewall_rules.h"
#include "decide/rules.h"
#include "report/remedies.h"
#include "report/wording.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* What would allow a refused action. */
enum remedy {
    ADD_PATH,
    ADD_PROGRAM,
    EXCEPT_PATH,
    EXCEPT_ENTRY,
};

static const struct {
    const char *key;
    enum remedy remedy;
} remedies[] = {
    {"allowed_paths_read", ADD_PATH},  {"allowed_paths_write", ADD_PATH},
    {"denied_paths", EXCEPT_PATH},     {"protected_paths", EXCEPT_PATH},
    {"allowed_commands", ADD_PROGRAM}, {"denied_commands", EXCEPT_ENTRY},
};

/* The size of the character at `text` if it is printed as it is, or else 0. */
static size_t plain_size(const char *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer printed = {0};
    char character[5];
    uint32_t code = 0;
    size_t size = asb_text_decode(text, strlen(text), &code);

    *(char *)mempcpy(character, text, size) = '\0';
    asb_text_printable(&printed, character);
    return printed.length == size && code != 0xfffd ? size : 0;
}

/*
 * The sandbox chose the name, so only its `wildcards` may act as such. What a policy cannot spell,
 * or would take for the end of a program's name, is left to a "?".
 */
static void add_literal(struct asb_buffer *out, const char *name, const char *wildcards,
                        bool is_program)
{
    for (const char *at = name; *at;) {
        size_t size = plain_size(at);

        if (size == 0 || (is_program && *at == ' '))
            asb_buffer_add_byte(out, '?');
        else if ((strchr("*?[{$", *at) && !strchr(wildcards, *at)) || strcmp(at, " ") == 0)
            asb_buffer_format(out, "[%c]", *at);
        else if (*at == '\\' || (at == name && strchr("!#~", *at)))
            asb_buffer_format(out, "\\%c", *at);
        else
            asb_buffer_add(out, at, size);
        at += size > 0 ? size : 1;
    }
}

/* As in git, a path cannot be excepted if the pattern covers one of its folders. */
static bool covers_a_folder_of(const char *pattern, const char *path)
{
    char glob[PATH_MAX];
    char folder[PATH_MAX];

    snprintf(glob, sizeof glob, "%s", pattern);
    snprintf(folder, sizeof folder, "%s", path);
    if (asb_text_ends(glob, "/"))
        return true;
    /* Only the last names are compared, which errs towards the exception that always works. */
    bool contents = asb_text_ends(glob, "/**");
    if (contents)
        glob[strlen(glob) - strlen("/**")] = '\0';
    char *slash = strrchr(folder, '/');
    for (int above = 0; slash; slash = strrchr(folder, '/'), above++) {
        *slash = '\0';
        if (above >= contents && fnmatch(asb_path_name(glob), asb_path_name(folder), 0) == 0)
            return true;
    }
    return false;
}

/* Says what else it takes, where the entry alone would not do or would do harm. */
static const char *caveat(enum remedy remedy, const struct asb_decision *decision,
                          const char *cause)
{
    if (remedy == ADD_PATH || remedy == ADD_PROGRAM)
        return asb_wording_is_built_in(&decision->origin)
                   ? ", with the inherited entries that 'agent-sandbox policy show' lists"
                   : "";
    return cause[0] == '/' && strcmp(decision->rule, "denied_commands") != 0
               ? ", and see that an allow list covers it"
               : "";
}

static void add_remedy(struct asb_buffer *out, enum remedy remedy, const struct asb_refusals *group,
                       const char *cause)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer entry = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer quoted = {0};
    const struct asb_decision *decision = &group->decision;
    const char *pattern = decision->pattern ? decision->pattern : "";
    /* In shell text, a path may stand for all that it matches. */
    const char *wildcards = group->type == ASB_EVENT_COMMAND_START ? "*?" : "";

    if (remedy == EXCEPT_PATH && (covers_a_folder_of(pattern, cause) || strpbrk(cause, wildcards)))
        remedy = EXCEPT_ENTRY;
    if (remedy == EXCEPT_ENTRY && !decision->pattern)
        return;
    asb_buffer_add_text(&entry, remedy == EXCEPT_PATH || remedy == EXCEPT_ENTRY ? "!" : "");
    if (remedy == EXCEPT_ENTRY)
        asb_buffer_add_text(&entry, pattern);
    else if (remedy == ADD_PROGRAM)
        add_literal(&entry, asb_path_name(cause), "", true);
    else
        add_literal(&entry, cause, wildcards, false);
    asb_buffer_add_text(&entry, remedy == ADD_PROGRAM ? "*" : "");

    asb_text_json(&quoted, entry.data, entry.length);
    asb_buffer_format(out, "to allow %s, add ",
                      remedy == EXCEPT_ENTRY ? "all that it covers" : "it");
    asb_wording_text(out, asb_buffer_text(&quoted), quoted.length);
    asb_buffer_format(out, " to %s%s", decision->rule, caveat(remedy, decision, cause));
}

void asb_advice_add(struct asb_buffer *out, const struct asb_refusals *group,
                    const struct asb_refused_target *target, const struct asb_run_facts *run)
{
    const char *rule = group->decision.rule;
    size_t count = target ? 1 : group->target_count;
    size_t start = out->length;

    target = target ? target : group->targets;
    /* The detail of these says all there is to say. */
    if (group->type == ASB_EVENT_GRANT_REFUSED || group->type == ASB_EVENT_CONTAINMENT)
        return;
    asb_remedies_add(out, group, target, count);
    if (out->length > start)
        return;
    /* The refusal of a command has given the explanation already. */
    if (group->type == ASB_EVENT_COMMAND_START && strcmp(rule, ASB_RULE_GRANT) == 0)
        asb_buffer_add_text(out, "'agent-sandbox grant show' lists what each link covers");
    else if (asb_rule_explanation(rule))
        asb_buffer_add_text(out, asb_rule_explanation(rule));
    else if (group->type == ASB_EVENT_DRIFT)
        asb_buffer_add_text(out, "if those actions are meant, add steps for them to the plan");
    else if (group->type == ASB_EVENT_SCAN_SIGNAL)
        asb_buffer_add_text(out, "check what the agent did next; the policy's scan section can "
                                 "withhold such text, or tighten the run");
    else if (group->type == ASB_EVENT_LIMIT)
        asb_buffer_add_text(out, "to allow more, raise it in the policy");
    for (size_t i = 0; i < ASB_COUNT(remedies); i++) {
        char cause[PATH_MAX];

        if (strcmp(remedies[i].key, rule) != 0)
            continue;
        snprintf(cause, sizeof cause, "%s", asb_wording_path(target->cause, run));
        if (strstr(rule, "_paths") && cause[0] == '/' && run->layout &&
            asb_firewall_is_secret(run->layout, cause)) {
            asb_buffer_add_text(out, "credentials are kept there, and are best left out of reach; "
                                     "docs/recipes.md shows how to work without them");
            return;
        }
        /* The firewall's target is a whole command out of the shell text. */
        if (remedies[i].remedy == ADD_PROGRAM && group->type == ASB_EVENT_COMMAND_START)
            cause[strcspn(cause, " ")] = '\0';
        add_remedy(out, remedies[i].remedy, group, cause);
    }
}

void asb_advice_add_with_rule(struct asb_buffer *out, const struct asb_refusals *group,
                              const struct asb_refused_target *target,
                              const struct asb_run_facts *run)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer advice = {0};

    asb_wording_rule(out, &group->decision, run);
    asb_advice_add(&advice, group, target, run);
    if (advice.length > 0)
        asb_buffer_format(out, "%s%s", group->decision.rule[0] ? "; " : "", advice.data);
}
