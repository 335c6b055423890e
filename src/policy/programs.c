#include "policy/programs.h"

#include "base/attributes.h"
#include "policy/glob.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

/*
 * Lists are separated by spaces. Leaving an option out is safe: deny lists then try it with and
 * without a value, and allow lists do not see past it. So the options that swap in other code,
 * such as make's -f and git's --exec-path, are left out on purpose.
 */
struct asb_program {
    const char *name; /* a glob */
    const char *switches;
    const char *valued;
    const char *counted; /* options that take the next word only if it is a number */
    const char *marked;  /* a glob for other words that act as options */
};

#define PIP_SWITCHES                                                                               \
    "-q -qq -v -vv -vvv --quiet --verbose --isolated --debug --require-virtualenv --no-input "     \
    "--no-cache-dir --no-color --disable-pip-version-check"
#define PIP_VALUED                                                                                 \
    "--log --proxy --retries --timeout --exists-action --trusted-host --cert --client-cert "       \
    "--cache-dir --use-feature --use-deprecated --keyring-provider"

static const struct asb_program programs[] = {
    {"git",
     "-p -P --paginate --no-pager --bare --no-replace-objects --no-lazy-fetch --no-advice "
     "--no-optional-locks --literal-pathspecs --glob-pathspecs --noglob-pathspecs "
     "--icase-pathspecs",
     "-C -c --git-dir --work-tree --namespace --super-prefix --config-env --attr-source"},
    {"npm",
     "-g -s -q -d -y -f --global --silent --quiet --verbose --yes --force --json --offline "
     "--prefer-offline --workspaces --if-present --ignore-scripts --no-audit --no-fund "
     "--no-color --no-progress",
     "-C -w --prefix --workspace --registry --loglevel --cache --userconfig --globalconfig"},
    {"pnpm", "-r -w -g -s --recursive --workspace-root --global --silent --stream --parallel",
     "-C -F --dir --filter --filter-prod --loglevel --reporter --workspace-concurrency"},
    {"yarn", "-s --silent --verbose --offline --json --non-interactive --no-progress",
     "--cwd --cache-folder --modules-folder --registry --network-timeout --mutex"},
    {"bun", "--silent --bun", "--cwd --filter"},
    {"cargo", "-q -v -vv --quiet --verbose --frozen --locked --offline", "-C -Z --color --config",
     .marked = "+*"},
    {"rustup", "-q -v --quiet --verbose", .marked = "+*"},
    {"pip", PIP_SWITCHES, PIP_VALUED},
    {"pip[0-9]*", PIP_SWITCHES, PIP_VALUED},
    {"uv", "-q -v -n --quiet --verbose --offline --no-cache --no-progress --no-config",
     "--directory --project --cache-dir --config-file --color"},
    {"poetry", "-q -n -v -vv -vvv --quiet --verbose --no-interaction --ansi --no-ansi --no-cache",
     "-C -P --directory --project"},
    {"docker", "-D --debug --tls --tlsverify",
     "-c -H -l --config --context --host --log-level --tlscacert --tlscert --tlskey"},
    {"podman", "-r --remote --syslog", "-c --connection --url --root --runroot --log-level"},
    {"kubectl", "--insecure-skip-tls-verify --warnings-as-errors",
     "-n -s -v --namespace --context --cluster --user --kubeconfig --server --token --as "
     "--as-group --request-timeout --cache-dir --certificate-authority"},
    {"helm", "--debug", "-n --namespace --kube-context --kubeconfig"},
    {"go", .valued = "-C"},
    {"gh", .valued = "-R --repo"},
    {"aws", "--debug --no-cli-pager --no-paginate --no-sign-request",
     "--profile --region --output --query --endpoint-url --color"},
    {"terraform", .marked = "-chdir=*"},
    {"make",
     "-B -i -k -n -r -R -s -w --always-make --ignore-errors --keep-going --dry-run --silent "
     "--quiet --print-directory --no-print-directory",
     "-C --directory", "-j -l --jobs --load-average", "[A-Za-z_]*=*"},
    {"ninja", "-n -v --verbose --quiet", "-C -j -k -l"},
    {"systemctl", "-q --quiet --user --system --no-pager --now", "-H -M --host --machine"},
    {"apt", "-q -qq -y --quiet --yes", "-t"},
    {"apt-get", "-q -qq -y --quiet --yes", "-t"},
};

const struct asb_program *asb_program_find(const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < ASB_COUNT(programs); i++)
        if (asb_glob_match(programs[i].name, name, length))
            return &programs[i];
    return NULL;
}

static bool listed(const char *list, const char *word, size_t length)
{
    while (list && *list) {
        size_t size = strcspn(list, " ");

        if (size == length && memcmp(list, word, length) == 0)
            return true;
        list += size + (list[size] == ' ');
    }
    return false;
}

static enum asb_word_kind known_option(const struct asb_program *program, const char *const *words)
{
    const char *word = words[0];
    size_t length = strlen(word);
    /* Without an attached value, as in "-Cdir" and "--git-dir=dir". */
    size_t name = word[1] == '-' ? strcspn(word, "=") : 2;

    if (listed(program->switches, word, length))
        return ASB_WORD_ALONE;
    if (listed(program->valued, word, length))
        return ASB_WORD_VALUED;
    if (listed(program->counted, word, length))
        return words[1] && isdigit((unsigned char)words[1][0]) ? ASB_WORD_VALUED : ASB_WORD_ALONE;
    if (listed(program->valued, word, name) || listed(program->counted, word, name))
        return ASB_WORD_ALONE;
    return ASB_WORD_UNKNOWN;
}

enum asb_word_kind asb_program_word(const struct asb_program *program, const char *const *words)
{
    if (program && program->marked && asb_glob_match(program->marked, words[0], strlen(words[0])))
        return ASB_WORD_ALONE;
    if (words[0][0] != '-' || words[0][1] == '\0')
        return ASB_WORD_OPERAND;
    return program ? known_option(program, words) : ASB_WORD_UNKNOWN;
}
