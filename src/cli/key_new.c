#include "cli/verbs.h"

#include "authority/keyring.h"
#include "cli/grant_files.h"

#include <unistd.h>

enum {
    OUTPUT,
    PRINCIPAL
};

static const struct asb_option options[] = {
    [OUTPUT] = {"output", "FILE", "where the private key goes; the public one goes to FILE.pub"},
    [PRINCIPAL] = {"principal", "GLOB", "whose key it is; it then speaks for nobody else",
                   ASB_OPTION_REPEATED},
    {0},
};

static int write_pair(const char *file, const struct asb_key *key,
                      const struct asb_list *principals, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer private = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer public = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer public_file = {0};

    asb_key_write(&private, key);
    asb_known_key_write(&public, asb_key_public(key), principals);
    asb_buffer_format(&public_file, "%s.pub", file);
    int result = asb_create_new(file, &private, 0600, error);
    if (result < 0)
        return result;
    result = asb_create_new(asb_buffer_text(&public_file), &public, 0644, error);
    if (result < 0)
        unlink(file);
    return result;
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    const struct asb_list *principals = &arguments->repeated[PRINCIPAL];
    const char *file = arguments->options[OUTPUT];
    char id[ASB_KEY_ID_SIZE];
    struct asb_error error;
    int result = 0;

    if (!asb_options_given(options, arguments, OUTPUT + 1))
        return ASB_EXIT_USAGE;
    for (size_t i = 0; result == 0 && i < principals->count; i++)
        result = asb_principal_pattern_check(principals->items[i], &error);
    if (result == 0)
        result = asb_key_generate(&key, &error);
    if (result == 0)
        result = write_pair(file, key, principals, &error);
    if (result < 0)
        return asb_grant_fail(result, &error);
    asb_public_key_id(asb_key_public(key), id);
    asb_cli_say("wrote %s and %s.pub: key %s", file, file, id);
    asb_warn_of_name(file, ".key");
    return ASB_EXIT_OK;
}

const struct asb_verb asb_verb_key_new = {
    .name = "key new",
    .summary = "make an Ed25519 key, to issue grants, approve or sign receipts",
    .options = options,
    .run = run,
};
