/* agent-sandbox-oidc: checks one ID token for a keeper, and exits. */
#include "base/helper.h"
#include "base/json.h"
#include "base/packet.h"
#include "oidc/check.h"
#include "oidc/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* An issuer signs access tokens and more with the same keys. */
static int check_type(const struct asb_jws *jws, struct asb_error *error)
{
    const char *type = text_of(jws->header, "typ");

    if (!json_object_get(jws->header, "typ") || strcasecmp(type, "JWT") == 0 ||
        strcasecmp(type, "application/jwt") == 0)
        return 0;
    return asb_fail(error, EKEYREJECTED, "its type is '%.60s', which is no ID token's", type);
}

static int check_token(const struct question *question, struct asb_buffer *principal,
                       struct asb_error *error)
{
    ASB_AUTO(asb_jws_release) struct asb_jws jws = {0};
    json_auto_t *keys = NULL;

    if (asb_jws_split(&jws, question->token, error) < 0 || check_type(&jws, error) < 0)
        return -EKEYREJECTED;
    int result = load_key_set(question, &keys, error);
    if (result == 0)
        result = check_signature(&jws, question->token, keys, error);
    if (result < 0)
        return result;
    json_auto_t *claims = asb_jws_claims(&jws, error);
    return claims ? check_claims(question, claims, principal, error) : -EKEYREJECTED;
}

static int answer(const char *bytes, size_t length, struct asb_buffer *principal,
                  struct asb_error *error)
{
    json_auto_t *json = json_loadb(bytes, length, 0, NULL);
    struct question question = {0};

    if (json_unpack(json, "{ss ss ss ss so s?s s?s !}", "token", &question.token, "issuer",
                    &question.issuer, "audience", &question.audience, "claim", &question.claim,
                    "required", &question.required, "key_set", &question.key_set, "party",
                    &question.party) < 0)
        return asb_fail(error, EPROTO, "agent-sandbox-oidc is of another version");
    return check_token(&question, principal, error);
}

int main(void)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer question = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer principal = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer reply = {0};
    char *room = asb_buffer_reserve(&question, ASB_OIDC_PACKET_LIMIT);
    struct asb_error error;

    /* The token is a credential: keep it out of core dumps, and from the user's other processes. */
    if (!room || prctl(PR_SET_DUMPABLE, 0) < 0)
        return EXIT_FAILURE;
    ssize_t size = asb_packet_receive(ASB_HELPER_CHANNEL, room, ASB_OIDC_PACKET_LIMIT, NULL, 0, 0);
    if (size < 0)
        return EXIT_FAILURE;

    int result = answer(room, (size_t)size, &principal, &error);
    asb_buffer_add_byte(&reply, '{');
    if (result == 0)
        asb_json_text(&reply, "principal", asb_buffer_text(&principal));
    else
        asb_json_text(&reply, result == -EKEYREJECTED ? "refused" : "failed", error.message);
    asb_buffer_add_byte(&reply, '}');
    return asb_packet_send(ASB_HELPER_CHANNEL, reply.data, reply.length, NULL, 0, 0) < 0
               ? EXIT_FAILURE
               : EXIT_SUCCESS;
}
