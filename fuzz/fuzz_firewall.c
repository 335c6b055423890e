/* A libFuzzer target for the shell parser and the firewall. It runs none of its input. */
#include "decide/firewall.h"
#include "policy/commands.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORDS_MAX = 32
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct asb_policy *load_policy(const struct asb_layout *layout)
{
    static const char *const denied[] = {"curl*", "git push*", "chmod *777*", "/bin/r? -[rf] /*"};
    struct asb_policy_request request = {.workspace = layout->workspace, .home = layout->home};
    struct asb_policy *policy = NULL;
    struct asb_error error;

    if (asb_policy_load(&request, &policy, &error) < 0)
        abort();
    for (size_t i = 0; i < ASB_COUNT(denied); i++)
        if (asb_commands_add(policy->denied_commands, denied[i], (struct asb_origin){0}, &error) <
            0)
            abort();
    return policy;
}

static void check(const struct asb_firewall_answer *answer, const char *text, size_t length)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    bool denied = answer->decision.verdict == ASB_VERDICT_DENY;

    if (answer->start > answer->end || answer->end > length || (!answer->parsed && !denied) ||
        denied != (answer->reason[0] != '\0'))
        abort();
    asb_firewall_point(&out, "", text, length, answer);
    if (strpbrk(asb_buffer_text(&out), "\033\r\a"))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct asb_layout layout = {"/nonexistent/home/project", "/nonexistent/home"};
    static struct asb_policy *policy;
    const char *text = (const char *)data;
    struct asb_firewall_answer answer;

    if (!policy)
        policy = load_policy(&layout);

    struct asb_context context = {policy, &layout};
    asb_firewall_text(&context, layout.workspace, text, size, &answer);
    check(&answer, text, size);

    char *copy = strndup(text, size);
    const char *argv[WORDS_MAX + 1] = {0};
    char *rest = copy;
    for (size_t i = 0; rest && i < WORDS_MAX; i++)
        argv[i] = strsep(&rest, " ");
    asb_firewall_argv(&context, layout.workspace, argv, &answer);
    check(&answer, text, size);
    free(copy);
    return 0;
}
