/* Choosing the issuer's key for a token, and checking its signature. */
#include "oidc/check.h"

#include <errno.h>
#include <jose/jws.h>
#include <string.h>

struct algorithm {
    const char *name;
    const char *type;
    const char *curve;
    const char *members[2]; /* that hold the public key */
};

/* Never "none", and no HMAC, for which a public key would serve as the secret. */
static const struct algorithm algorithms[] = {
    {"RS256", "RSA", "", {"n", "e"}},     {"RS384", "RSA", "", {"n", "e"}},
    {"RS512", "RSA", "", {"n", "e"}},     {"PS256", "RSA", "", {"n", "e"}},
    {"PS384", "RSA", "", {"n", "e"}},     {"PS512", "RSA", "", {"n", "e"}},
    {"ES256", "EC", "P-256", {"x", "y"}}, {"ES384", "EC", "P-384", {"x", "y"}},
    {"ES512", "EC", "P-521", {"x", "y"}}, {"EdDSA", "OKP", "Ed25519", {"x"}},
};

static const struct algorithm *find_algorithm(const char *name)
{
    for (size_t i = 0; i < ASB_COUNT(algorithms); i++)
        if (strcmp(algorithms[i].name, name) == 0)
            return &algorithms[i];
    return NULL;
}

static bool absent_or(json_t *key, const char *name, const char *wanted)
{
    return !json_object_get(key, name) || strcmp(text_of(key, name), wanted) == 0;
}

static bool may_verify(json_t *key)
{
    json_t *operations = json_object_get(key, "key_ops");

    for (size_t i = 0; i < json_array_size(operations); i++) {
        const char *operation = json_string_value(json_array_get(operations, i));

        if (operation && strcmp(operation, "verify") == 0)
            return true;
    }
    return !operations;
}

/* libjose does not hold a key to its curve, nor always to its `alg`. */
static bool suits(json_t *key, const struct algorithm *algorithm, json_t *id)
{
    return (!id || json_equal(id, json_object_get(key, "kid"))) &&
           strcmp(text_of(key, "kty"), algorithm->type) == 0 &&
           strcmp(text_of(key, "crv"), algorithm->curve) == 0 &&
           absent_or(key, "alg", algorithm->name) && absent_or(key, "use", "sig") &&
           may_verify(key);
}

static void keep_quiet(void *context, const char *file, int line, uint64_t code, const char *format,
                       va_list arguments)
{
    (void)context, (void)file, (void)line, (void)code, (void)format, (void)arguments;
}

static bool jose_verifies(const struct asb_jws *jws, const char *token, json_t *key)
{
    const char *payload = strchr(token, '.') + 1;
    const char *signature = token + jws->signed_length + 1;
    json_auto_t *parts =
        json_pack("{ss% ss% ss}", "protected", token, (size_t)(payload - 1 - token), "payload",
                  payload, (size_t)(signature - 1 - payload), "signature", signature);
    jose_cfg_auto_t *settings = jose_cfg();

    if (!parts || !settings)
        return false;
    jose_cfg_set_err_func(settings, keep_quiet, NULL);
    return jose_jws_ver(settings, parts, parts, key, true);
}

static bool verifies(const struct asb_jws *jws, const char *token, json_t *key,
                     const struct algorithm *algorithm)
{
    json_auto_t *bare = json_pack("{ss}", "kty", algorithm->type);
    struct asb_public_key edwards;

    if (algorithm->curve[0])
        json_object_set_new(bare, "crv", json_string(algorithm->curve));
    for (size_t i = 0; i < ASB_COUNT(algorithm->members) && algorithm->members[i]; i++)
        json_object_set(bare, algorithm->members[i], json_object_get(key, algorithm->members[i]));
    /* libjose has no EdDSA. */
    if (asb_jwk_read(bare, &edwards))
        return asb_jws_signed_by(jws, token, &edwards);
    return bare && jose_verifies(jws, token, bare);
}

int check_signature(const struct asb_jws *jws, const char *token, json_t *keys,
                    struct asb_error *error)
{
    const struct algorithm *algorithm = find_algorithm(text_of(jws->header, "alg"));
    json_t *id = json_object_get(jws->header, "kid");
    json_t *chosen = NULL;

    if (!algorithm)
        return asb_fail(error, EKEYREJECTED, "its algorithm '%.40s' is not accepted",
                        text_of(jws->header, "alg"));
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *key = json_array_get(keys, i);

        if (!suits(key, algorithm, id))
            continue;
        if (chosen)
            return asb_fail(error, EKEYREJECTED, "it does not say which of several keys signed it");
        chosen = key;
    }
    if (!chosen)
        return asb_fail(error, EKEYREJECTED, "the key set has no %s key with its kid '%.80s'",
                        algorithm->name, text_of(jws->header, "kid"));
    if (!verifies(jws, token, chosen, algorithm))
        return asb_fail(error, EKEYREJECTED, "its signature is wrong, or the key is too weak");
    return 0;
}
