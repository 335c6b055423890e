#include "learn/unused.h"

#include "base/map.h"
#include "base/text.h"
#include "learn/network.h"
#include "learn/variant.h"
#include "policy/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct exception {
    enum asb_list_id list;
    size_t grant;
    struct asb_variant alone; /* holds only this, without its "!" */
};

struct survey {
    const struct asb_policy *policy;
    const struct asb_policy_request *request;
    struct asb_policy_grants *grants;
    struct asb_map by_text; /* from the address of an entry's text to the number of its grant */
    struct exception *exceptions;
    size_t exception_count;
    /*
     * What an exception could lift. The merged lists without exceptions are not enough, since an
     * exception takes out an inherited entry that is spelled the same.
     */
    struct asb_variant strict;
    struct asb_policy **ancestors;
    size_t ancestor_count;
};

static void release_survey(struct survey *survey)
{
    asb_map_release(&survey->by_text);
    for (size_t i = 0; i < survey->exception_count; i++)
        asb_variant_release(&survey->exceptions[i].alone);
    free(survey->exceptions);
    asb_variant_release(&survey->strict);
    for (size_t i = 0; i < survey->ancestor_count; i++)
        asb_policy_free(&survey->ancestors[i]);
    free(survey->ancestors);
}

static bool is_authors(struct asb_origin origin)
{
    return origin.file && strcmp(origin.file, ASB_DEFAULT_PROFILE) != 0;
}

static bool is_no_exception(const void *context, const char *text, struct asb_origin origin)
{
    (void)context;
    return text[0] != '!' || !is_authors(origin);
}

static bool is_this(const void *wanted, const char *text, struct asb_origin origin)
{
    (void)origin;
    return text == wanted;
}

/* Merging follows an exception for a folder with one for its contents, which nobody wrote. */
static bool is_spelled_out(const struct asb_entry *entry, const struct asb_entry *before)
{
    const char *body = entry->text + 1;
    const char *named = before->text + 1;
    size_t length = strlen(named) - asb_text_ends(named, "/");

    if (before->text[0] != '!' || entry->origin.line != before->origin.line)
        return false;
    if (asb_text_starts(body, "**/") && !asb_text_starts(before->text, "!**/"))
        body += strlen("**/");
    return strlen(body) == length + strlen("/**") && asb_text_ends(body, "/**") &&
           memcmp(body, named, length) == 0;
}

static int add_grant(struct asb_policy_grants *grants, enum asb_key_id key,
                     const struct asb_entry *entry, enum asb_grant_use use)
{
    if (asb_array_grow(&grants->items, grants->count, sizeof *grants->items) < 0)
        return -ENOMEM;
    /* A credential's command might hold a secret. */
    const char *text = asb_key(key)->withheld ? asb_entry_name(asb_key(key), entry) : entry->text;
    grants->items[grants->count++] =
        (struct asb_policy_grant){asb_key(key)->name, text, entry->origin, use};
    return 0;
}

/* Both make an entry stand for the last grant. */
static int watch_entry(struct survey *survey, const char *text)
{
    size_t *grant = asb_map_insert(&survey->by_text, &text, sizeof text);

    if (!grant)
        return -ENOMEM;
    *grant = survey->grants->count - 1;
    return 0;
}

static int watch_exception(struct survey *survey, enum asb_list_id list, const char *text)
{
    if (asb_array_grow(&survey->exceptions, survey->exception_count, sizeof *survey->exceptions) <
        0)
        return -ENOMEM;
    struct exception *exception = &survey->exceptions[survey->exception_count++];
    exception->list = list;
    exception->grant = survey->grants->count - 1;
    int result = asb_variant_open(&exception->alone, survey->policy, survey->request);
    if (result < 0)
        return result;
    return asb_variant_inherit(&exception->alone, survey->policy, list, is_this, text, true);
}

static int list_grants(struct survey *survey, enum asb_list_id list)
{
    const struct asb_setting *setting = &survey->policy->settings->of[asb_list_key(list)];
    bool forbids = asb_list_forbids(list);
    int result = 0;

    for (size_t i = 0; result == 0 && i < setting->count; i++) {
        const struct asb_entry *entry = &setting->entries[i];

        if (!is_authors(entry->origin) || (entry->text[0] == '!') != forbids)
            continue;
        if (!forbids || i == 0 || !is_authors(entry[-1].origin) ||
            !is_spelled_out(entry, entry - 1))
            result = add_grant(survey->grants, asb_list_key(list), entry, ASB_GRANT_UNUSED);
        if (result == 0)
            result = forbids ? watch_exception(survey, list, entry->text)
                             : watch_entry(survey, entry->text);
    }
    if (result < 0 || !forbids)
        return result;
    return asb_variant_inherit(&survey->strict, survey->policy, list, is_no_exception, NULL, false);
}

static int list_network_grants(struct survey *survey)
{
    static const enum asb_key_id keys[] = {
        ASB_KEY_ALLOWED_DOMAINS,
        ASB_KEY_DENIED_DOMAINS,
        ASB_KEY_ALLOWED_ADDRESSES,
        ASB_KEY_PRIVATE_ADDRESSES,
        ASB_KEY_DENIED_ADDRESSES,
        ASB_KEY_ALLOWED_PORTS,
        ASB_KEY_REQUEST_RULES,
        ASB_KEY_CREDENTIALS,
        ASB_KEY_HOST_PORTS,
        ASB_KEY_HOST_SOCKETS,
        ASB_KEY_NPM,
        ASB_KEY_PYPI,
    };
    int result = 0;

    for (size_t i = 0; i < ASB_COUNT(keys); i++) {
        const struct asb_setting *setting = &survey->policy->settings->of[keys[i]];

        for (size_t j = 0; result == 0 && j < setting->count; j++) {
            const struct asb_entry *entry = &setting->entries[j];

            if (!is_authors(entry->origin) || (entry->text[0] == '!') != asb_key(keys[i])->excepts)
                continue;
            result = add_grant(survey->grants, keys[i], entry, ASB_GRANT_UNUSED);
            if (result == 0)
                result = watch_entry(survey, entry->text);
        }
    }
    return result;
}

static int list_all_grants(struct survey *survey)
{
    const struct asb_setting *variables = &survey->policy->settings->of[ASB_KEY_ALLOWED_ENV];
    int result = asb_variant_open(&survey->strict, survey->policy, survey->request);

    for (enum asb_list_id list = 0; result == 0 && list < ASB_LIST_COUNT; list++)
        result = list_grants(survey, list);
    if (result == 0)
        result = list_network_grants(survey);
    for (size_t i = 0; result == 0 && i < variables->count; i++)
        result = add_grant(survey->grants, ASB_KEY_ALLOWED_ENV, &variables->entries[i],
                           ASB_GRANT_UNKNOWN);
    return result;
}

static int load_ancestors(struct survey *survey, struct asb_error *error)
{
    const struct asb_list *files = &survey->policy->files;
    struct asb_policy_request request = *survey->request;
    int result = 0;

    survey->ancestors = calloc(files->count + 1, sizeof(struct asb_policy *));
    if (!survey->ancestors)
        return asb_fail_system(error, ENOMEM, "cannot list the grants");
    /* The first file is the workspace's own, which is not read. The default takes its place. */
    for (size_t i = 0; result == 0 && i < survey->policy->source_count; i++) {
        request.file = i > 0 ? files->items[i] : NULL;
        request.workspace = i > 0 ? survey->request->workspace : ASB_NO_WORKSPACE;
        result = asb_policy_load(&request, &survey->ancestors[survey->ancestor_count++], error);
    }
    return result;
}

static bool matches(const struct asb_policy *policy, enum asb_list_id list,
                    const struct asb_need *need)
{
    struct asb_path path = {need->path, need->relative, need->facts & ASB_FACT_FOLDER};

    if (need->path)
        return (list != ASB_LIST_PROTECTED || need->kind == ASB_ACTION_FILE_WRITE) &&
               asb_paths_forbid(asb_list_paths(policy, list), &path);
    const struct asb_commands *commands =
        list == ASB_LIST_COMMANDS ? policy->allowed_commands : policy->denied_commands;
    return asb_commands_match(commands, need->argv[0], need->argv + 1) ||
           (need->real && asb_commands_match(commands, need->real, need->argv + 1));
}

static bool is_lifted(const struct survey *survey, enum asb_list_id list,
                      const struct asb_need *need)
{
    for (size_t i = 0; i < survey->ancestor_count; i++)
        if (matches(survey->ancestors[i], list, need))
            return true;
    return matches(&survey->strict.policy, list, need);
}

static void credit_exceptions(const struct survey *survey, const struct asb_need *need)
{
    for (size_t i = 0; i < survey->exception_count; i++) {
        const struct exception *exception = &survey->exceptions[i];
        struct asb_policy_grant *grant = &survey->grants->items[exception->grant];
        bool of_commands = exception->list == ASB_LIST_DENIED_COMMANDS;

        if (grant->use == ASB_GRANT_UNUSED && of_commands == (need->argv != NULL) &&
            matches(&exception->alone.policy, of_commands ? ASB_LIST_COMMANDS : exception->list,
                    need) &&
            is_lifted(survey, exception->list, need))
            grant->use = ASB_GRANT_USED;
    }
}

static void credit_entry(void *context, const char *text)
{
    const struct survey *survey = context;
    const size_t *grant = asb_map_find(&survey->by_text, &text, sizeof text);

    if (grant)
        survey->grants->items[*grant].use = ASB_GRANT_USED;
}

static int credit(void *context, const struct asb_need *need)
{
    const struct survey *survey = context;
    struct asb_need known = *need;

    if (asb_need_is_network(need))
        asb_network_credit(survey->policy, need, credit_entry, context);
    if (need->whole || (!need->path && !need->argv))
        return 0;
    if (need->path && !need->refusal && asb_text_ends(need->path, ".git/config"))
        known.facts |= ASB_FACT_HARMLESS;
    struct asb_decision decision = asb_need_decide(survey->policy, &known);
    if (decision.verdict == ASB_VERDICT_DENY)
        return 0;
    credit_entry(context, decision.pattern);
    credit_exceptions(survey, need);
    return 0;
}

int asb_policy_grants_survey(const struct asb_policy *policy,
                             const struct asb_policy_request *request, struct asb_record *runs,
                             size_t run_count, struct asb_policy_grants *grants,
                             struct asb_error *error)
{
    ASB_AUTO(release_survey)
    struct survey survey = {policy, request, grants, .by_text.value_size = sizeof(size_t)};
    int result = list_all_grants(&survey);

    if (result < 0)
        return asb_fail_system(error, result, "cannot list the grants");
    if (survey.exception_count > 0)
        result = load_ancestors(&survey, error);
    for (size_t i = 0; result == 0 && i < run_count; i++)
        result = asb_needs_each(&runs[i], request->home, credit, &survey, error);
    return result;
}

void asb_policy_grants_release(struct asb_policy_grants *grants)
{
    free(grants->items);
    *grants = (struct asb_policy_grants){0};
}
