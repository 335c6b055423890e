#include "cli/verbs.h"

#include "cli/grant_files.h"

enum {
    PARENT,
    AGENT,
    SCOPE,
    OUTPUT,
    TTL
};

static const struct asb_option options[] = {
    [PARENT] = {"parent", "FILE", "the grant to pass part of on"},
    [AGENT] = {"agent", "NAME", "the agent that will hold the new grant"},
    [SCOPE] = {"scope", "FILE", "what it may do, which is at most what the parent may"},
    [OUTPUT] = {"output", "FILE", "where the grant goes, with its holder's private key"},
    [TTL] = {"ttl", "TIME", "how long it lasts, such as 15m; else as long as the parent"},
    {0},
};

static int read_parent(struct asb_grant_context *context, const char *file, struct asb_error *error)
{
    int result = asb_grant_context_read(context, file, error);

    if (result == 0)
        result = asb_grant_file_check_held(&context->given, file, error);
    if (result < 0)
        return result;
    result = asb_account_check(context->account, error);
    return result < 0 ? asb_fail_within(error, result, "%s", file) : 0;
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_grant_context_release) struct asb_grant_context context;
    const char *const *given = arguments->options;
    struct asb_terms terms = {.agent = given[AGENT]};
    struct asb_error error;
    int result = asb_grant_context_open(&context, &error);

    if (!asb_options_given(options, arguments, OUTPUT + 1))
        return ASB_EXIT_USAGE;
    if (result == 0)
        result = read_parent(&context, given[PARENT], &error);
    if (result == 0)
        result = asb_grant_context_draft(&context, given[SCOPE], given[TTL], &terms, &error);
    if (result == 0)
        result = asb_grant_delegate(context.given.grant, context.given.holder, &terms,
                                    &context.site, &context.made.grant, &error);
    return result < 0 ? asb_grant_fail(result, &error)
                      : asb_grant_context_save(&context, given[OUTPUT]);
}

const struct asb_verb asb_verb_grant_delegate = {
    .name = "grant delegate",
    .summary = "pass part of a grant on to another agent",
    .options = options,
    .run = run,
};
