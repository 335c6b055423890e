#include "cli/verbs.h"

#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct asb_verb *const verbs[] = {
    /* clang-format off */
    &asb_verb_init,
    &asb_verb_doctor,
    &asb_verb_exec,
    &asb_verb_hook,
    &asb_verb_mcp,
    &asb_verb_verify,
    &asb_verb_inspect,
    &asb_verb_redact,
    &asb_verb_scan,
    &asb_verb_runs,
    &asb_verb_show,
    &asb_verb_diff,
    &asb_verb_undo,
    &asb_verb_policy_check,
    &asb_verb_policy_show,
    &asb_verb_policy_trust,
    &asb_verb_policy_learn,
    &asb_verb_policy_unused,
    &asb_verb_profile_list,
    &asb_verb_profile_clear,
    &asb_verb_key_new,
    &asb_verb_grant_issue,
    &asb_verb_grant_delegate,
    &asb_verb_grant_show,
    &asb_verb_grant_revoke,
    &asb_verb_approve,
    &asb_verb_pending,
    &asb_verb_stop,
    &asb_verb_sever,
    &asb_verb_quarantine,
    &asb_verb_release,
    &asb_verb_authorize,
    &asb_verb_policy_import,
    /* clang-format on */
};

/* Whether the verb's name starts with the whole word `first`. */
static bool in_family(const struct asb_verb *verb, const char *first)
{
    return asb_text_starts(verb->name, first) && strcspn(verb->name, " ") == strlen(first);
}

/* Lists the verbs of one family, or all if it is NULL. */
static int print_verbs(const char *family)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    asb_buffer_add_text(&text, "usage: agent-sandbox VERB [OPTION]... [ARGUMENT]...\n\n");
    for (size_t i = 0; i < ASB_COUNT(verbs); i++)
        if (!family || in_family(verbs[i], family))
            asb_buffer_format(&text, "  %-14s %s\n", verbs[i]->name, verbs[i]->summary);
    asb_buffer_add_text(&text, "\nEvery verb takes --help. --version prints the version.\n");
    return asb_cli_print(&text, ASB_EXIT_OK);
}

static int print_version(void)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    asb_buffer_add_text(&text, "agent-sandbox " ASB_VERSION "\n");
    return asb_cli_print(&text, ASB_EXIT_OK);
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

/* Were a standard descriptor closed, the next file opened would take its place. */
static bool fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int count, char **words)
{
    bool family = false;

    if (!fill_standard_descriptors())
        return ASB_EXIT_USAGE;
    if (count < 2) {
        asb_cli_say("name a verb; see 'agent-sandbox --help'");
        return ASB_EXIT_USAGE;
    }
    if (asks_for_help(words[1]))
        return print_verbs(NULL);
    if (strcmp(words[1], "--version") == 0)
        return print_version();

    for (size_t i = 0; i < ASB_COUNT(verbs); i++) {
        if (!in_family(verbs[i], words[1]))
            continue;
        const char *second = strchr(verbs[i]->name, ' ');
        if (!second)
            return asb_cli_dispatch(verbs[i], count - 1, words + 1);
        if (count > 2 && strcmp(second + 1, words[2]) == 0)
            return asb_cli_dispatch(verbs[i], count - 2, words + 2);
        family = true;
    }
    if (family && count > 2 && asks_for_help(words[2]))
        return print_verbs(words[1]);
    if (family)
        asb_cli_say("'%s' needs one of the words in 'agent-sandbox %s --help'", words[1], words[1]);
    else
        asb_cli_say("unknown verb '%s'; see 'agent-sandbox --help'", words[1]);
    return ASB_EXIT_USAGE;
}
