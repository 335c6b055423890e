#include "authority/link.h"

#include "authority/identity.h"
#include "authority/lifetime.h"
#include "base/format.h"
#include "base/json.h"
#include "base/text.h"
#include "crypto/canonical.h"
#include "crypto/jws.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LINK_TYPE "agent-sandbox-grant+jwt"

/* The claims of a link. They point into its JSON. */
struct claims {
    json_int_t version, issued, expires, depth, max_depth;
    const char *id, *issuer, *audience, *principal, *deployer, *purpose, *parent_hash;
    json_t *actor, *holder, *scope;
};

/* Derived, so that no signer can take another's id and spend its budget or get it revoked. */
static void derive_id(const struct asb_grant *grant, const struct asb_public_key *signer,
                      const struct asb_public_key *holder, char id[ASB_LINK_ID_SIZE])
{
    char hex[ASB_SHA256_HEX_SIZE];
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    if (grant->count > 0)
        asb_sha256_add(&hash, asb_grant_leaf(grant)->hash, ASB_SHA256_SIZE);
    asb_sha256_add(&hash, signer->bytes, sizeof signer->bytes);
    asb_sha256_add(&hash, holder->bytes, sizeof holder->bytes);
    asb_sha256_finish_hex(&hash, hex);
    *(char *)mempcpy(id, hex, ASB_LINK_ID_SIZE - 1) = '\0';
}

static void write_actors(struct asb_buffer *out, const char *agent, const struct asb_grant *grant)
{
    for (size_t i = grant->count + 1; i-- > 0;) {
        asb_json_raw(out, "act", "{");
        asb_json_text(out, "sub", i == grant->count ? agent : grant->links[i].agent);
    }
    for (size_t i = 0; i <= grant->count; i++)
        asb_buffer_add_byte(out, '}');
}

static void write_scope(struct asb_buffer *out, const struct asb_scope *scope)
{
    asb_json_raw(out, "authorization_details", "[{");
    asb_json_text(out, "type", ASB_SCOPE_FORMAT);
    asb_scope_write(out, scope);
    asb_buffer_add_text(out, "}]");
}

int asb_link_sign(struct asb_buffer *out, const struct asb_link *link,
                  const struct asb_grant *grant, const struct asb_key *signer)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer claims = {0};
    char text[ASB_THUMBPRINT_SIZE];

    asb_buffer_add_byte(&claims, '{');
    asb_json_integer(&claims, "ver", ASB_TOKEN_VERSION);
    derive_id(grant, asb_key_public(signer), &link->holder, text);
    asb_json_text(&claims, "jti", text);
    asb_jwk_thumbprint(asb_key_public(signer), text);
    asb_json_text(&claims, "iss", text);
    asb_json_text(&claims, "aud", ASB_TOKEN_AUDIENCE);
    asb_json_text(&claims, "sub", grant->principal);
    write_actors(&claims, link->agent, grant);
    asb_json_text(&claims, "deployer", grant->deployer);
    asb_json_text(&claims, "purpose", grant->purpose);
    asb_json_integer(&claims, "iat", link->issued);
    asb_json_integer(&claims, "exp", link->expires);
    asb_json_raw(&claims, "cnf", "{");
    asb_jwk_write(&claims, "jwk", &link->holder);
    asb_buffer_add_byte(&claims, '}');
    asb_json_integer(&claims, "del_depth", (int64_t)grant->count);
    asb_json_integer(&claims, "del_max_depth", link->scope.max_depth);
    if (grant->count > 0) {
        asb_base64url_32(asb_grant_leaf(grant)->hash, text);
        asb_json_text(&claims, "par_hash", text);
    }
    write_scope(&claims, &link->scope);
    asb_buffer_add_byte(&claims, '}');
    return asb_jwt_sign(out, LINK_TYPE, &claims, signer);
}

static int unpack(json_t *json, struct claims *claims, struct asb_error *error)
{
    json_error_t fault;

    if (asb_version_refuse_later(json_integer_value(json_object_get(json, "ver")),
                                 ASB_TOKEN_VERSION, error) < 0)
        return -EBADMSG;
    if (json_unpack_ex(json, &fault, JSON_STRICT,
                       "{sI ss ss ss ss so s?s s?s sI sI s{so} sI sI s?s s[o]}", "ver",
                       &claims->version, "jti", &claims->id, "iss", &claims->issuer, "aud",
                       &claims->audience, "sub", &claims->principal, "act", &claims->actor,
                       "deployer", &claims->deployer, "purpose", &claims->purpose, "iat",
                       &claims->issued, "exp", &claims->expires, "cnf", "jwk", &claims->holder,
                       "del_depth", &claims->depth, "del_max_depth", &claims->max_depth, "par_hash",
                       &claims->parent_hash, "authorization_details", &claims->scope) < 0)
        return asb_fail(error, EBADMSG, "its claims are not those of a link: %s", fault.text);
    if (claims->version != ASB_TOKEN_VERSION)
        return asb_fail(error, EBADMSG, "it is not of version %d", ASB_TOKEN_VERSION);
    if (strcmp(claims->audience, ASB_TOKEN_AUDIENCE) != 0)
        return asb_fail(error, EBADMSG, "its audience is '%.80s'", claims->audience);
    if (claims->max_depth < claims->depth || claims->max_depth > ASB_DEPTH_MAX)
        return asb_fail(error, EBADMSG, "its max_depth is below its own depth, or above %d",
                        ASB_DEPTH_MAX);
    return asb_lifetime_check(claims->issued, claims->expires, error);
}

static int check_place(const struct claims *claims, const struct asb_public_key *signer,
                       const struct asb_grant *grant, struct asb_error *error)
{
    char text[ASB_THUMBPRINT_SIZE];

    if (claims->depth != (json_int_t)grant->count)
        return asb_fail(error, EBADMSG,
                        "its depth is %lld, not %zu: the chain is cut or out of order",
                        (long long)claims->depth, grant->count);
    asb_jwk_thumbprint(signer, text);
    if (strcmp(claims->issuer, text) != 0)
        return asb_fail(error, EBADMSG, "its issuer is not its signer");
    if (grant->count == 0)
        return claims->parent_hash ? asb_fail(error, EBADMSG, "it names a parent, and has none")
                                   : 0;

    const struct asb_link *parent = asb_grant_leaf(grant);
    if (!asb_public_key_equal(signer, &parent->holder))
        return asb_fail(error, EBADMSG,
                        "it is not signed by the holder of the link before: it is foreign to this "
                        "chain");
    asb_base64url_32(parent->hash, text);
    if (!asb_text_same(claims->parent_hash, text))
        return asb_fail(error, EBADMSG, "it names another parent: it is foreign to this chain");
    if (!asb_text_same(claims->principal, grant->principal) ||
        !asb_text_same(claims->deployer, grant->deployer) ||
        !asb_text_same(claims->purpose, grant->purpose))
        return asb_fail(error, EBADMSG, "it changes the principal, deployer or purpose");
    return 0;
}

/* `text` may be NULL. */
static int keep_name(char **name, enum asb_role role, const char *text, struct asb_error *error)
{
    if (!text)
        return 0;
    if (asb_name_check(role, text, error) < 0)
        return -EBADMSG;
    *name = strdup(text);
    return *name ? 0 : asb_fail_system(error, ENOMEM, "cannot keep it");
}

static int keep_root(struct asb_grant *grant, const struct claims *claims,
                     const struct asb_public_key *signer, struct asb_error *error)
{
    int result = keep_name(&grant->principal, ASB_ROLE_PRINCIPAL, claims->principal, error);

    if (result == 0)
        result = keep_name(&grant->deployer, ASB_ROLE_DEPLOYER, claims->deployer, error);
    if (result == 0)
        result = keep_name(&grant->purpose, ASB_ROLE_PURPOSE, claims->purpose, error);
    grant->root = *signer;
    return result;
}

/* `act` proves nothing by itself, but other tools read it, so it must tell the chain's story. */
static int read_actors(struct asb_link *link, json_t *actor, const struct asb_grant *grant,
                       struct asb_error *error)
{
    const char *agent = json_string_value(json_object_get(actor, "sub"));

    for (size_t i = grant->count + 1; i-- > 0;) {
        json_t *earlier = NULL;
        const char *name;

        if (json_unpack(actor, "{ss s?o !}", "sub", &name, "act", &earlier) < 0 ||
            json_object_size(actor) != (i > 0 ? 2U : 1U) ||
            (i < grant->count && strcmp(name, grant->links[i].agent) != 0))
            return asb_fail(error, EBADMSG, "its 'act' does not list the agents of the chain");
        actor = earlier;
    }
    return keep_name(&link->agent, ASB_ROLE_AGENT, agent, error);
}

static int read_list(struct asb_scope *scope, enum asb_right right, json_t *list,
                     const struct asb_site *site, struct asb_error *error)
{
    const char *name = asb_right_name(right);

    if (!json_is_array(list))
        return asb_fail(error, EBADMSG, "its scope has no list '%s'", name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));

        if (!text)
            return asb_fail(error, EBADMSG, "an entry of %s is not text", name);
        if (asb_scope_add(scope, right, text, (struct asb_origin){0}, site, error) < 0)
            return asb_fail_within(error, -EBADMSG, "%s: \"%.80s\"", name, text);
        if (strcmp(scope->lists[right].entries[i].text, text) != 0)
            return asb_fail(error, EBADMSG, "%s: \"%.80s\" is not in normal form", name, text);
    }
    return 0;
}

static int read_scope(struct asb_scope *scope, json_t *json, const struct asb_site *site,
                      struct asb_error *error)
{
    json_t *budget = json_object_get(json, "max_actions");
    int result = 0;

    if (!asb_text_same(json_string_value(json_object_get(json, "type")), ASB_SCOPE_FORMAT) ||
        json_object_size(json) != 1U + ASB_RIGHT_COUNT + (budget != NULL))
        return asb_fail(error, EBADMSG, "its scope is not just an " ASB_SCOPE_FORMAT);
    scope->max_actions = budget ? json_integer_value(budget) : ASB_UNSET;
    if (budget && (!json_is_integer(budget) || scope->max_actions < 0 ||
                   scope->max_actions > ASB_JSON_MAX_INTEGER))
        return asb_fail(error, EBADMSG, "its max_actions is not a count");
    for (enum asb_right right = 0; result == 0 && right < ASB_RIGHT_COUNT; right++)
        result = read_list(scope, right, json_object_get(json, asb_right_name(right)), site, error);
    return result;
}

int asb_link_narrows(const struct asb_link *link, const struct asb_grant *grant,
                     struct asb_error *error)
{
    const struct asb_link *parent = asb_grant_leaf(grant);
    char moment[ASB_MOMENT_SIZE];

    if ((int64_t)grant->count > parent->scope.max_depth)
        return asb_fail(error, EPERM,
                        "the parent's max_depth of %" PRId64 " allows no further delegation",
                        parent->scope.max_depth);
    if (link->expires > parent->expires || link->issued < parent->issued)
        return asb_fail(error, EPERM, "the lifetime would widen the parent's, which ends at %s",
                        asb_moment_text(parent->expires, moment));
    return asb_scope_within(&link->scope, &parent->scope, error);
}

static int read_link(struct asb_link *link, const struct asb_jwt *jwt, struct asb_grant *grant,
                     const struct asb_site *site, struct asb_error *error)
{
    struct claims claims = {0};

    if (unpack(jwt->claims, &claims, error) < 0 ||
        check_place(&claims, &jwt->signer, grant, error) < 0)
        return -EBADMSG;
    if (!asb_jwk_read(claims.holder, &link->holder))
        return asb_fail(error, EBADMSG, "its holder is not an Ed25519 public key");
    derive_id(grant, &jwt->signer, &link->holder, link->id);
    if (strcmp(claims.id, link->id) != 0)
        return asb_fail(error, EBADMSG, "its id is not the one that its keys give");
    memcpy(link->hash, jwt->hash, sizeof link->hash);
    link->issued = claims.issued;
    link->expires = claims.expires;
    link->scope.max_depth = claims.max_depth;

    int result = read_actors(link, claims.actor, grant, error);
    if (result == 0)
        result = read_scope(&link->scope, claims.scope, site, error);
    if (result < 0)
        return result;
    if (grant->count == 0)
        return keep_root(grant, &claims, &jwt->signer, error);
    return asb_link_narrows(link, grant, error) < 0 ? -EBADMSG : 0;
}

int asb_link_accept(struct asb_grant *grant, const char *token, const struct asb_site *site,
                    struct asb_error *error)
{
    ASB_AUTO(asb_jwt_release) struct asb_jwt jwt = {0};
    ASB_AUTO(asb_link_release) struct asb_link link = {0};

    if (grant->count == ASB_LINKS_MAX)
        return asb_fail(error, EBADMSG, "a chain has at most %d links", ASB_LINKS_MAX);
    if (strlen(token) > ASB_LINK_LIMIT)
        return asb_fail(error, EBADMSG, "it has more than %d bytes", ASB_LINK_LIMIT);
    int result = asb_jwt_open(&jwt, token, LINK_TYPE, error);
    if (result == 0)
        result = read_link(&link, &jwt, grant, site, error);
    if (result < 0)
        return result;
    link.token = strdup(token);
    if (!link.token)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    grant->links[grant->count++] = link;
    link = (struct asb_link){0};
    return 0;
}

void asb_link_release(struct asb_link *link)
{
    free(link->agent);
    free(link->token);
    asb_scope_release(&link->scope);
}
