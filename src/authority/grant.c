#include "authority/grant.h"

#include "authority/lifetime.h"
#include "authority/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const struct asb_link *asb_grant_refuser(const struct asb_grant *grant,
                                         const struct asb_scope_use *use)
{
    /* Narrowing says that the last would do. Asking all makes a wrong proof of that harmless. */
    for (size_t i = 0; i < grant->count; i++)
        if (!asb_scope_allows(&grant->links[i].scope, use))
            return &grant->links[i];
    return NULL;
}

bool asb_is_link_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == ASB_LINK_ID_SIZE - 1 && !text[ASB_LINK_ID_SIZE - 1];
}

int asb_grant_check_time(const struct asb_grant *grant, int64_t now, struct asb_error *error)
{
    for (size_t i = 0; i < grant->count; i++) {
        const struct asb_link *link = &grant->links[i];

        if (asb_lifetime_holds(link->issued, link->expires, now, error) < 0)
            return asb_fail_within(error, -EKEYEXPIRED, "link %zu", i + 1);
    }
    return 0;
}

int asb_grant_verify(const char *const *tokens, size_t count, const struct asb_site *site,
                     struct asb_grant **grant, struct asb_error *error)
{
    size_t size = 0;

    *grant = NULL;
    for (size_t i = 0; i < count; i++)
        size += strlen(tokens[i]);
    if (count == 0)
        return asb_fail(error, EBADMSG, "the chain has no link");
    if (size > ASB_CHAIN_LIMIT)
        return asb_fail(error, EBADMSG, "the chain has more than %d bytes", ASB_CHAIN_LIMIT);
    *grant = calloc(1, sizeof **grant);
    if (!*grant)
        return asb_fail_system(error, ENOMEM, "cannot keep the chain");
    for (size_t i = 0; i < count; i++) {
        int result = asb_link_accept(*grant, tokens[i], site, error);

        if (result < 0) {
            asb_grant_free(grant);
            return asb_fail_within(error, result, "link %zu", i + 1);
        }
    }
    return 0;
}

/* The link borrows from the terms, and takes what they leave open from its parent. */
static struct asb_link draft_link(const struct asb_grant *parent, const struct asb_terms *terms)
{
    const struct asb_link *last = parent->count > 0 ? asb_grant_leaf(parent) : NULL;
    struct asb_link link = {.agent = (char *)terms->agent, .scope = *terms->scope};

    link.holder = *terms->holder;
    link.issued = last && last->issued > terms->now ? last->issued : terms->now;
    link.expires = last && terms->lifetime == 0 ? last->expires : link.issued + terms->lifetime;
    if (last && link.scope.max_actions == ASB_UNSET)
        link.scope.max_actions = last->scope.max_actions;
    if (link.scope.max_depth == ASB_UNSET)
        link.scope.max_depth = last ? last->scope.max_depth : ASB_DEPTH_DEFAULT;
    if (link.scope.max_depth < (int64_t)parent->count)
        link.scope.max_depth = (int64_t)parent->count;
    return link;
}

static int extend(const struct asb_grant *parent, const struct asb_key *signer,
                  const struct asb_terms *terms, const struct asb_site *site,
                  struct asb_grant **grant, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
    struct asb_link link = draft_link(parent, terms);
    const char *tokens[ASB_LINKS_MAX + 1];
    int result = asb_name_check(ASB_ROLE_AGENT, terms->agent, error);

    if (result == 0 && parent->count > 0)
        result = asb_link_narrows(&link, parent, error);
    if (result < 0)
        return result;
    result = asb_link_sign(&token, &link, parent, signer);
    if (result < 0)
        return asb_fail_system(error, result, "cannot sign the link");
    for (size_t i = 0; i < parent->count; i++)
        tokens[i] = parent->links[i].token;
    tokens[parent->count] = token.data;
    return asb_grant_verify(tokens, parent->count + 1, site, grant, error);
}

int asb_grant_issue(const struct asb_identity *names, const struct asb_key *signer,
                    const struct asb_terms *terms, const struct asb_site *site,
                    struct asb_grant **grant, struct asb_error *error)
{
    const struct asb_grant empty = {
        .principal = (char *)names->names[ASB_ROLE_PRINCIPAL].text,
        .deployer = (char *)names->names[ASB_ROLE_DEPLOYER].text,
        .purpose = (char *)names->names[ASB_ROLE_PURPOSE].text,
    };

    *grant = NULL;
    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++)
        if (names->names[role].text && asb_name_check(role, names->names[role].text, error) < 0)
            return -EINVAL;
    return extend(&empty, signer, terms, site, grant, error);
}

int asb_grant_delegate(const struct asb_grant *parent, const struct asb_key *signer,
                       const struct asb_terms *terms, const struct asb_site *site,
                       struct asb_grant **grant, struct asb_error *error)
{
    *grant = NULL;
    if (asb_grant_check_time(parent, terms->now, error) < 0)
        return -EPERM;
    return extend(parent, signer, terms, site, grant, error);
}

void asb_grant_free(struct asb_grant **grant)
{
    if (!*grant)
        return;
    for (size_t i = 0; i < (*grant)->count; i++)
        asb_link_release(&(*grant)->links[i]);
    free((*grant)->principal);
    free((*grant)->deployer);
    free((*grant)->purpose);
    free(*grant);
    *grant = NULL;
}
