#include "authority/keyring.h"
#include "cli/verbs.h"

#include "cli/grant_files.h"

enum {
    KEY,
    PRINCIPAL,
    AGENT,
    SCOPE,
    OUTPUT,
    TTL,
    DEPLOYER,
    PURPOSE
};

static const struct asb_option options[] = {
    [KEY] = {"key", "FILE", "the issuer's private key, from 'key new'"},
    [PRINCIPAL] = {"principal", "NAME", "the person for whom the agent will act"},
    [AGENT] = {"agent", "NAME", "the agent that will hold the grant"},
    [SCOPE] = {"scope", "FILE", "what it may do: lists read, write, commands, hosts and tools"},
    [OUTPUT] = {"output", "FILE", "where the grant goes, with its holder's private key"},
    [TTL] = {"ttl", "TIME", "how long it lasts, such as 15m or 30d; else 1h"},
    [DEPLOYER] = {"deployer", "NAME", "who deployed the agent"},
    [PURPOSE] = {"purpose", "TEXT", "what the grant is for"},
    {0},
};

/* Whoever trusts the key may have other lines in their copy, so this is only a warning. */
static void warn_if_unvouched(const char *key_file, const struct asb_grant *grant)
{
    ASB_AUTO(asb_keyring_release) struct asb_keyring ring = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer file = {0};
    struct asb_error error;

    asb_buffer_format(&file, "%s.pub", key_file);
    if (asb_keyring_add(&ring, asb_buffer_text(&file), &error) == 0 &&
        asb_keyring_vouch(&ring, grant, &error) < 0)
        asb_cli_say("a run that trusts %s will refuse this grant: %s", file.data, error.message);
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_grant_context_release) struct asb_grant_context context;
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    const char *const *given = arguments->options;
    struct asb_terms terms = {.agent = given[AGENT]};
    const struct asb_identity names = {{
        [ASB_ROLE_PRINCIPAL] = {given[PRINCIPAL]},
        [ASB_ROLE_DEPLOYER] = {given[DEPLOYER]},
        [ASB_ROLE_PURPOSE] = {given[PURPOSE]},
    }};
    struct asb_error error;
    int result = asb_grant_context_open(&context, &error);

    if (!asb_options_given(options, arguments, OUTPUT + 1))
        return ASB_EXIT_USAGE;
    if (result == 0)
        result = asb_key_read(given[KEY], &key, &error);
    if (result == 0)
        result = asb_grant_context_draft(&context, given[SCOPE], given[TTL] ? given[TTL] : "1h",
                                         &terms, &error);
    if (result == 0)
        result = asb_grant_issue(&names, key, &terms, &context.site, &context.made.grant, &error);
    if (result < 0)
        return asb_grant_fail(result, &error);
    warn_if_unvouched(given[KEY], context.made.grant);
    return asb_grant_context_save(&context, given[OUTPUT]);
}

const struct asb_verb asb_verb_grant_issue = {
    .name = "grant issue",
    .summary = "let an agent act for a person, within a scope and for a time",
    .options = options,
    .run = run,
};
