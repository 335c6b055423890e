/* The table of shapes, and the matchers for tokens that announce themselves with a prefix. */
#include "scan/shapes.h"

#include "base/attributes.h"
#include "scan/words.h"

enum {
    /* A shorter prefix turns up by chance inside encoded data, so it must start a word. */
    DISTINCTIVE_PREFIX = 6,
    ENCODED_LEAST = 20,
    JWT_HEADER_LEAST = 12,
    JWT_HEADER_MOST = 4096,
};

/* Whether `at` starts a word, and not merely follows one of the symbols in a stretch of base64. */
static bool stands_apart(const struct asb_window *window, size_t at)
{
    int before = asb_behind(window, at, 1);
    enum asb_alphabet alphabet =
        asb_is(ASB_ALPHABET_WORD, before) ? ASB_ALPHABET_WORD : ASB_ALPHABET_BASE64;

    if (asb_is(ASB_ALPHABET_ALNUM, before))
        return asb_starts_word(window, at, ASB_ALPHABET_ALNUM);
    for (size_t distance = 1; distance <= ENCODED_LEAST; distance++)
        if (before == '=' || !asb_is(alphabet, asb_behind(window, at, distance)))
            return true;
    return !asb_looks_random((const char *)window->bytes + at - ENCODED_LEAST, ENCODED_LEAST);
}

/* The prefix is public and stays, so nothing need be held while someone types it. */
static void match_token(const struct asb_shape *shape, struct asb_window *window, size_t at,
                        struct asb_claim *claim)
{
    size_t body = at;

    if (!asb_skip(window, &body, shape->prefix) ||
        (body - at < DISTINCTIVE_PREFIX && !stands_apart(window, at)))
        return;
    asb_claim_from(claim, body);
    if (asb_span(window, body, shape->alphabet, shape->least) == shape->least) {
        claim->end = body + shape->least;
        claim->tail = shape->alphabet;
    }
}

/* For a prefix of plain letters, which only an exact length tells from base64. */
static void match_exact_token(const struct asb_shape *shape, struct asb_window *window, size_t at,
                              struct asb_claim *claim)
{
    match_token(shape, window, at, claim);
    if (claim->end && asb_is(ASB_ALPHABET_ALNUM, asb_peek(window, claim->end)))
        claim->end = 0;
}

/* Any JSON in base64 starts as a JWT does, a source map for one. Only a JWT goes on with a dot. */
static void match_jwt(const struct asb_shape *shape, struct asb_window *window, size_t at,
                      struct asb_claim *claim)
{
    if (!asb_starts_word(window, at, ASB_ALPHABET_WORD) || !asb_skip(window, &at, shape->prefix))
        return;
    asb_claim_from(claim, at);
    size_t header = asb_span(window, at, ASB_ALPHABET_WORD, JWT_HEADER_MOST);

    at += header;
    if (header >= JWT_HEADER_LEAST && asb_skip(window, &at, ".") &&
        asb_span(window, at, shape->alphabet, shape->least) == shape->least) {
        claim->end = at + shape->least;
        claim->tail = shape->alphabet;
    }
}

/* clang-format off */
#define TOKEN(prefix, alphabet, least) {prefix, match_token, ASB_ALPHABET_##alphabet, least}
#define EXACT(prefix, alphabet, length) {prefix, match_exact_token, ASB_ALPHABET_##alphabet, length}
#define NAMED(word) {word, asb_match_named_value}

/* Least lengths are at or below the providers' own, which tend to grow. */
const struct asb_shape asb_shapes[] = {
    /* GitHub */
    TOKEN("ghp_", ALNUM, 30), TOKEN("gho_", ALNUM, 30), TOKEN("ghu_", ALNUM, 30),
    TOKEN("ghr_", ALNUM, 30), TOKEN("ghs_", DOTTED, 30), TOKEN("github_pat_", WORD, 40),
    /* GitLab */
    TOKEN("glpat-", DOTTED, 20), TOKEN("gldt-", DOTTED, 20), TOKEN("glrt-", DOTTED, 20),
    TOKEN("glcbt-", DOTTED, 20), TOKEN("glptt-", DOTTED, 20), TOKEN("gloas-", DOTTED, 20),
    TOKEN("glsoat-", DOTTED, 20), TOKEN("glagent-", DOTTED, 40), TOKEN("GR1348941", WORD, 20),
    /* OpenAI, Anthropic, OpenRouter, Hugging Face, Perplexity, Groq, xAI */
    TOKEN("sk-", ALNUM, 32), TOKEN("sk-proj-", WORD, 20), TOKEN("sk-svcacct-", WORD, 20),
    TOKEN("sk-admin-", WORD, 32), TOKEN("sk-ant-", WORD, 20), TOKEN("sk-or-v1-", ALNUM, 32),
    TOKEN("hf_", ALNUM, 30), TOKEN("api_org_", ALNUM, 30), TOKEN("pplx-", ALNUM, 40),
    TOKEN("gsk_", ALNUM, 48), TOKEN("xai-", ALNUM, 60),
    /* AWS */
    EXACT("AKIA", CAPITALS, 16), EXACT("ASIA", CAPITALS, 16), TOKEN("ABSKQmVk", BASE64, 80),
    TOKEN("bedrock-api-key-", BASE64, 28),
    /* Google */
    EXACT("AIza", WORD, 35), TOKEN("ya29.", DOTTED, 30), TOKEN("GOCSPX-", WORD, 24),
    /* Slack */
    TOKEN("xoxb-", WORD, 20), TOKEN("xoxp-", WORD, 20), TOKEN("xoxa-", WORD, 20),
    TOKEN("xoxr-", WORD, 20), TOKEN("xoxs-", WORD, 20), TOKEN("xoxe-", WORD, 20),
    TOKEN("xapp-1-", WORD, 20),
    /* Stripe, Shopify, Square */
    TOKEN("sk_live_", ALNUM, 16), TOKEN("sk_test_", ALNUM, 16), TOKEN("rk_live_", ALNUM, 16),
    TOKEN("rk_test_", ALNUM, 16), TOKEN("whsec_", BASE64, 24), TOKEN("shpat_", HEX, 32),
    TOKEN("shpss_", HEX, 32), TOKEN("shpca_", HEX, 32), TOKEN("sq0atp-", WORD, 22),
    /* npm, PyPI, RubyGems, Docker Hub, Artifactory */
    TOKEN("npm_", ALNUM, 32), TOKEN("pypi-AgE", WORD, 40), TOKEN("rubygems_", HEX, 48),
    TOKEN("dckr_pat_", WORD, 24), EXACT("AKCp", ALNUM, 69),
    /* Vault, 1Password, Doppler, age */
    TOKEN("hvs.", WORD, 80), TOKEN("hvb.", WORD, 80), TOKEN("ops_eyJ", BASE64, 80),
    TOKEN("dp.pt.", ALNUM, 40), TOKEN("AGE-SECRET-KEY-1", CAPITALS, 58),
    /* DigitalOcean, Heroku, Databricks, Pulumi, PlanetScale */
    TOKEN("dop_v1_", HEX, 64), TOKEN("doo_v1_", HEX, 64), TOKEN("HRKU-", WORD, 36),
    TOKEN("dapi", HEX, 32), TOKEN("pul-", HEX, 40), TOKEN("pscale_tkn_", DOTTED, 32),
    TOKEN("pscale_pw_", DOTTED, 32),
    /* SendGrid, Grafana, Sentry, Linear, Notion, Postman */
    EXACT("SG.", DOTTED, 66), TOKEN("glsa_", WORD, 41), TOKEN("glc_eyJ", BASE64, 32),
    TOKEN("sntryu_", HEX, 64), TOKEN("sntrys_", BARE, 60), TOKEN("lin_api_", ALNUM, 40),
    TOKEN("ntn_", ALNUM, 40), TOKEN("PMAK-", WORD, 59),
    /* Webhooks, whose path is the credential */
    TOKEN("hooks.slack.com/services/", PATH, 24), TOKEN("hooks.slack.com/workflows/", PATH, 24),
    TOKEN("hooks.slack.com/triggers/", PATH, 24), TOKEN("discord.com/api/webhooks/", PATH, 40),
    TOKEN("discordapp.com/api/webhooks/", PATH, 40),
    TOKEN("webhook.office.com/webhookb2/", PATH, 40),

    {"eyJ", match_jwt, ASB_ALPHABET_DOTTED, 16},
    {"BEGIN ", asb_match_key_header},
    {"://", asb_match_url_password},
    {"://", asb_match_url_token},
    {" -u ", asb_match_curl_password},
    {" --user ", asb_match_curl_password},
    {"bearer ", asb_match_bearer},
    /* Any part of a name will do, and a rare part stops the prefilter less often. */
    NAMED("secret"), NAMED("token"), NAMED("ssword"), NAMED("sswd"), NAMED("ssphrase"),
    NAMED("_pass"), NAMED("pwd"), NAMED("key"), NAMED("creden"), NAMED("auth"),
};
/* clang-format on */

const size_t asb_shape_count = ASB_COUNT(asb_shapes);
