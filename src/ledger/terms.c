#include "ledger/terms.h"

#include "base/text.h"
#include "decide/rules.h"
#include "policy/archive.h"
#include "policy/plan.h"

#include <errno.h>
#include <string.h>

/* Takes the text out of `text`. */
static int keep(struct asb_facts_storage *storage, struct asb_buffer *text, const char **kept)
{
    char *copy = text->status == 0 ? asb_facts_allocate(storage, text->length + 1, 1) : NULL;

    if (copy)
        stpcpy(copy, asb_buffer_text(text));
    asb_buffer_truncate(text, 0);
    *kept = copy;
    return copy ? 0 : -ENOMEM;
}

static int capture(const struct asb_context *context, struct asb_run_terms *terms,
                   struct asb_facts_storage *storage)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const struct asb_grant *grant = context->grant;

    terms->policy_hash = context->policy->hash;
    if (context->identity)
        terms->identity = *context->identity;
    if (grant) {
        const char **tokens = asb_facts_allocate(storage, grant->count + 1, sizeof *tokens);

        if (!tokens)
            return -ENOMEM;
        for (size_t i = 0; i < grant->count; i++)
            tokens[i] = grant->links[i].token;
        terms->grant = tokens;
    }
    asb_policy_to_json(context->policy, &text);
    int result = keep(storage, &text, &terms->policy);
    if (result < 0 || !context->plan)
        return result;
    asb_plan_render(&text, context->plan);
    return keep(storage, &text, &terms->plan);
}

int asb_terms_capture(const struct asb_context *context, struct asb_run_facts *facts,
                      struct asb_facts_storage *storage)
{
    int result = capture(context, &facts->terms, storage);

    facts->builtin_rules = ASB_RULES_VERSION;
    facts->layout = context->layout;
    if (result < 0 || !context->parent)
        return result;
    struct asb_run_terms *rows = asb_facts_allocate(storage, ASB_ANCESTORS_MAX + 1, sizeof *rows);
    if (!rows)
        return -ENOMEM;
    facts->ancestors = rows;
    for (size_t i = 0; result == 0 && i < ASB_ANCESTORS_MAX && (context = context->parent); i++)
        result = capture(context, &rows[i], storage);
    return result;
}

static bool has_lineage(const struct asb_grant *grant, const char *rest)
{
    for (size_t i = 0; rest && i < grant->count; i++) {
        size_t length = strlen(grant->links[i].agent);

        if (strncmp(rest, grant->links[i].agent, length) != 0 ||
            rest[length] != (i + 1 < grant->count ? '/' : '\0'))
            return false;
        rest += length + 1;
    }
    return rest != NULL;
}

/* Whatever is said to be proven by the grant must be what the grant says. */
static int check_names(const struct asb_identity *identity, const struct asb_grant *grant,
                       struct asb_error *error)
{
    const char *signed_names[ASB_ROLE_COUNT] = {
        [ASB_ROLE_PRINCIPAL] = grant ? grant->principal : NULL,
        [ASB_ROLE_AGENT] =
            grant && has_lineage(grant, identity->lineage) ? asb_grant_leaf(grant)->agent : NULL,
        [ASB_ROLE_DEPLOYER] = grant ? grant->deployer : NULL,
        [ASB_ROLE_PURPOSE] = grant ? grant->purpose : NULL,
    };
    char root[ASB_KEY_ID_SIZE];

    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++)
        if (identity->names[role].proof == ASB_PROOF_GRANT &&
            !asb_text_same(identity->names[role].text, signed_names[role]))
            return asb_fail(error, EBADMSG, "its grant does not prove the %s that it names",
                            asb_role_name(role));
    if (!grant || identity->names[ASB_ROLE_PRINCIPAL].proof != ASB_PROOF_GRANT)
        return 0;
    asb_public_key_id(&grant->root, root);
    if (!asb_text_same(identity->voucher, root))
        return asb_fail(error, EBADMSG, "its grant is not from the key that it names");
    return 0;
}

/* What cannot be loaded for any reason but memory was not written by a keeper. */
static int blame(int result, const char *what, struct asb_error *error)
{
    return asb_fail_within(error, result == -ENOMEM ? result : -EBADMSG, "its %s", what);
}

int asb_terms_check_grant(const struct asb_run_terms *terms, const struct asb_layout *layout,
                          struct asb_grant **grant, struct asb_error *error)
{
    size_t count = 0;

    *grant = NULL;
    while (terms->grant && terms->grant[count])
        count++;
    if (count > 0 && !layout)
        return asb_fail(error, EBADMSG, "it has a grant, but no layout");
    int result = count == 0 ? 0
                            : asb_grant_verify(terms->grant, count,
                                               &(struct asb_site){layout->workspace, layout->home},
                                               grant, error);
    result =
        result < 0 ? blame(result, "grant", error) : check_names(&terms->identity, *grant, error);
    if (result < 0)
        asb_grant_free(grant);
    return result;
}

int asb_terms_load_policy(const char *text, const char *hash, struct asb_policy **policy,
                          struct asb_error *error)
{
    int result = asb_policy_from_json(text ? text : "", text ? strlen(text) : 0, policy, error);

    if (result < 0)
        return blame(result, "policy", error);
    if (asb_text_same((*policy)->hash, hash))
        return 0;
    asb_policy_free(policy);
    return asb_fail(error, EBADMSG, "its policy does not have the recorded hash");
}

int asb_terms_load(const struct asb_run_terms *terms, const struct asb_layout *layout,
                   struct asb_loaded_terms *loaded, struct asb_context *context,
                   struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer plan = {0};
    struct asb_policy_request place = {.workspace = layout->workspace, .home = layout->home};
    int result = asb_terms_load_policy(terms->policy, terms->policy_hash, &loaded->policy, error);

    if (result == 0)
        result = asb_terms_check_grant(terms, layout, &loaded->grant, error);
    if (result == 0 && terms->plan) {
        asb_buffer_add_text(&plan, terms->plan);
        result = asb_plan_parse(&plan, "plan", &place, &loaded->plan, error);
        result = result < 0 ? blame(result, "plan", error) : 0;
    }
    *context =
        (struct asb_context){loaded->policy, layout, &terms->identity, loaded->grant, loaded->plan};
    return result;
}

void asb_terms_release(struct asb_loaded_terms *loaded)
{
    asb_plan_free(&loaded->plan);
    asb_grant_free(&loaded->grant);
    asb_policy_free(&loaded->policy);
}
